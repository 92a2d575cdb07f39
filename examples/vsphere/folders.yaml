# Two folders and a blank VM. Apply it, then apply it again with --var team=billing: the folder is renamed in place.
apiVersion: invctl/v1
kind: Inventory
metadata: {name: example-folders}
spec:
  vars: {team: payments}
---
apiVersion: vsphere/v1
kind: Folder
metadata: {name: teams}
spec: {datacenter: DC0, type: vm}
---
apiVersion: vsphere/v1
kind: Folder
metadata: {name: team}
spec: {datacenter: DC0, type: vm, name: "${var.team}", parent: teams}
---
apiVersion: vsphere/v1
kind: VirtualMachine
metadata: {name: ledger}
spec:
  datacenter: DC0
  folder: team
  cluster: DC0_C0
  datastore: LocalDS_0
  guestId: ubuntu64Guest
  firmware: efi
  cpus: 2
  cpuHotAdd: true          # so that more CPUs need no restart
  memory: 4GiB
  note: Keeps the books.
  disks:
    - {slot: "scsi0:0", size: 20GiB}
  nics:
    - {slot: 0, network: VM Network}
  cdroms:
    - {slot: "sata0:0", iso: "[LocalDS_0] iso/ubuntu.iso"}
  powerState: running
ownership: {disks: exclusive, nics: exclusive}
