# A resource pool, and a VM in it for each name in the list.
apiVersion: invctl/v1
kind: Inventory
metadata: {name: demo}
spec:
  vars: {members: [web-b, web-c, web-d]}
---
apiVersion: vsphere/v1
kind: ResourcePool
metadata: {name: web}
spec: {datacenter: DC0, cluster: DC0_C0}
---
apiVersion: vsphere/v1
kind: VirtualMachine
forEach: ${var.members}
metadata: {name: "${each}"}
spec: {datacenter: DC0, resourcePool: web, template: base, powerState: running}
