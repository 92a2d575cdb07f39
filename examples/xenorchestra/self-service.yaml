# A team that may create its own VMs within a quota, and look at the rest of the pool.
#   invctl sandbox xenorchestra -- invctl apply -y -f examples/xenorchestra/self-service.yaml
apiVersion: invctl/v1
kind: Inventory
metadata: {name: self-service}
---
# A member would be:
#   kind: User
#   metadata: {name: dev@example.com}
#   spec: {password: {env: DEV_PASSWORD}, groups: [developers]}
apiVersion: xenorchestra/v1
kind: Group
metadata: {name: developers}
---
apiVersion: xenorchestra/v1
kind: Network
metadata: {name: playground}
spec: {pool: lab}
---
apiVersion: xenorchestra/v1
kind: ResourceSet
metadata: {name: development}
spec:
  subjects: [Group/developers]
  objects: [Template/Ubuntu 24.04, StorageRepository/Shared storage, Network/playground]
  limits: {cpus: 32, memory: 64GiB, disk: 1TiB}
  tags: [development]
ownership: {objects: exclusive, subjects: shared}
---
apiVersion: xenorchestra/v1
kind: CloudConfig
metadata: {name: development-base}
spec:
  template: |
    #cloud-config
    hostname: {name}
    package_upgrade: true
---
apiVersion: xenorchestra/v1
kind: ACL
metadata: {name: developers-view-lab}
spec: {subject: Group/developers, object: Pool/lab, action: viewer}
