# A whole tenant: a team with its users, quotas and rights, one cluster, addresses of its own and an image to start from.
#
#   invctl sandbox opennebula -- invctl apply -f examples/opennebula/tenant.yaml --yes
apiVersion: invctl/v1
kind: Inventory
metadata: {name: research-tenant}
spec:
  vars:
    users: [research-lead, research-ci]
    campus: 10.20.0.0/16
let:
  firstAddress: ${cidrhost(var.campus, 10)}
  teamAddress: ${cidrhost(var.campus, 256)}
---
apiVersion: opennebula/v1
kind: Cluster
metadata: {name: research}
spec:
  datastores: [default, system]
ownership: {datastores: shared}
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
kind: ACL
metadata: {name: research-creates}        # without it, the team may create nothing
spec: {subject: Group/research, resources: [vm, image, template, securityGroup, vmGroup], rights: [create]}
---
apiVersion: opennebula/v1
kind: User
forEach: ${var.users}
metadata: {name: "${each}"}
spec:
  password: {file: sandbox-password.txt}  # for real accounts, {env: NAME} or a file outside the repository
  group: research
  quotas: {runningVms: 5}
---
apiVersion: opennebula/v1
kind: VirtualNetwork
metadata: {name: campus}
spec:
  driver: bridge
  bridge: br-campus
  addressRanges: [{ip: "${let.firstAddress}", size: 1000}]
---
apiVersion: opennebula/v1
kind: VirtualNetwork
metadata: {name: research}
spec:
  reservedFrom: campus
  addressRanges: [{ip: "${let.teamAddress}", size: 64}]
  clusters: [research]
  group: research
  permissions: "640"                      # the team may use it, and not change it
---
apiVersion: opennebula/v1
kind: Image
metadata: {name: campus-base}
spec: {datastore: default, type: os, size: 2GiB}   # for a real system, give a path in place of the size
---
apiVersion: opennebula/v1
kind: Image
metadata: {name: research-base}
spec: {cloneOf: campus-base, datastore: default, group: research, permissions: "660"}
