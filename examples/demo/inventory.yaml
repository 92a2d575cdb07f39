apiVersion: invctl/v1
kind: Inventory
metadata: {name: demo}
spec:
  vars: {folder: shop}
---
apiVersion: vsphere/v1
kind: Folder
metadata: {name: app}
spec: {datacenter: DC0, type: vm, name: "${var.folder}"}
---
apiVersion: vsphere/v1
kind: VirtualMachine
metadata: {name: web-1}
spec:
  datacenter: DC0
  folder: app
  cluster: DC0_C0
  datastore: LocalDS_0
  guestId: ubuntu64Guest
  cpus: 2
  memory: 4GiB
  disks:
    - {slot: "scsi0:0", size: 1GiB}
  nics:
    - {slot: 0, network: VM Network}
  powerState: running
