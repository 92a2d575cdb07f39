# A team with its users and quotas, and a VDC that gives it one cluster and nothing else.
#
#   invctl sandbox opennebula -- invctl apply -f examples/opennebula/tenant.yaml --yes
apiVersion: invctl/v1
kind: Inventory
metadata: {name: research-tenant}
spec:
  vars:
    users: [research-lead, research-ci]
---
apiVersion: opennebula/v1
kind: Cluster
metadata: {name: research}
---
apiVersion: opennebula/v1
kind: VDC
metadata: {name: research}
spec:
  clusters: [research]
  groups: [research]                      # so the group does not stay in VDC 0, which has every cluster
---
apiVersion: opennebula/v1
kind: Group
metadata: {name: research}
spec:
  admins: [research-lead]
  quotas: {vms: 20, cpu: 40, memory: 128GiB}
  datastoreQuotas:
    - {datastore: default, size: 500GiB, unlimited: [images]}
---
apiVersion: opennebula/v1
kind: User
forEach: ${var.users}
metadata: {name: "${each}"}
spec:
  password: {file: sandbox-password.txt}  # for real accounts, {env: NAME} or a file outside the repository
  group: research
  groups: [users]                         # the built-in group that may create VMs and images
  quotas: {runningVms: 5}
