apiVersion: vsphere/v1
kind: Datacenter
metadata:
  name: DC0
  id: datacenter-1
---
apiVersion: vsphere/v1
kind: Datacenter
metadata:
  name: north
  id: datacenter-21
---
apiVersion: vsphere/v1
kind: Folder
metadata:
  name: shop
  id: group-50
spec:
  datacenter: DC0
  type: vm
---
apiVersion: vsphere/v1
kind: Folder
metadata:
  name: team
  id: group-72
spec:
  name: payments
  datacenter: DC0
  type: vm
  parent: teams
---
apiVersion: vsphere/v1
kind: Folder
metadata:
  name: teams
  id: group-71
spec:
  datacenter: DC0
  type: vm
---
apiVersion: vsphere/v1
kind: Cluster
metadata:
  name: DC0_C0
  id: domain-c6
spec:
  datacenter: DC0
  drs: {enabled: true, automation: full, vmotionRate: 3}
  ha: {enabled: false, admissionControl: true, hostMonitoring: true, vmMonitoring: disabled}
---
apiVersion: vsphere/v1
kind: Cluster
metadata:
  name: general
  id: domain-c29
spec:
  datacenter: north
  drs: {enabled: true, automation: full, vmotionRate: 3}
  ha: {enabled: true, admissionControl: true, hostMonitoring: true, vmMonitoring: disabled}
---
apiVersion: vsphere/v1
kind: Host
metadata:
  name: DC0_C0_H0
  id: host-9
spec:
  datacenter: DC0
  cluster: DC0_C0
  maintenance: false
---
apiVersion: vsphere/v1
kind: Host
metadata:
  name: DC0_C0_H1
  id: host-13
spec:
  datacenter: DC0
  cluster: DC0_C0
  maintenance: false
---
apiVersion: vsphere/v1
kind: Host
metadata:
  name: DC0_C0_H2
  id: host-15
spec:
  datacenter: DC0
  cluster: DC0_C0
  maintenance: false
---
apiVersion: vsphere/v1
kind: Host
metadata:
  name: esx-1.example.com
  id: host-37
spec:
  datacenter: north
  cluster: general
  maintenance: false
  groups: [licensed]
---
apiVersion: vsphere/v1
kind: Host
metadata:
  name: esx-2.example.com
  id: host-33
spec:
  datacenter: north
  cluster: general
  maintenance: false
---
apiVersion: vsphere/v1
kind: ResourcePool
metadata:
  name: research
  id: resgroup-40
spec:
  datacenter: north
  cluster: general
  cpu: {reservation: 0, expandable: true, shares: low}
  memory: {reservation: 0B, limit: 64GiB, expandable: true, shares: normal}
  permissions:
    - {principal: "group:EXAMPLE\\research", role: operator, propagate: true}
---
apiVersion: vsphere/v1
kind: Datastore
metadata:
  name: LocalDS_0
  id: datastore-12
spec:
  datacenter: DC0
---
apiVersion: vsphere/v1
kind: Datastore
metadata:
  name: filer
  id: datastore-39
spec:
  datacenter: north
  nfs: {server: nfs.example.com, path: /exports/vms, version: "3", readOnly: false}
  hosts: [esx-1.example.com, esx-2.example.com]
---
apiVersion: vsphere/v1
kind: DistributedSwitch
metadata:
  name: DVS0
  id: dvs-17
spec:
  datacenter: DC0
  mtu: 1500
  hosts: [DC0_C0_H0, DC0_C0_H1, DC0_C0_H2]
---
apiVersion: vsphere/v1
kind: DistributedSwitch
metadata:
  name: backbone
  id: dvs-27
spec:
  datacenter: north
  mtu: 9000
  hosts: [esx-1.example.com, esx-2.example.com]
---
apiVersion: vsphere/v1
kind: PortGroup
metadata:
  name: DC0_DVPG0
  id: dvportgroup-19
spec:
  datacenter: DC0
  switch: DVS0
  vlan: 0
  binding: static
---
apiVersion: vsphere/v1
kind: PortGroup
metadata:
  name: lab
  id: dvportgroup-46
spec:
  datacenter: north
  switch: backbone
  vlan: 20
  binding: static
---
apiVersion: vsphere/v1
kind: PortGroup
metadata:
  name: office
  id: dvportgroup-49
spec:
  datacenter: north
  switch: backbone
  vlan: 10
  binding: static
---
apiVersion: vsphere/v1
kind: VirtualMachine
metadata:
  name: base
  id: vm-20
spec:
  datacenter: DC0
  cluster: DC0_C0
  datastore: LocalDS_0
  guestId: ubuntu64Guest
  firmware: bios
  cpus: 2
  coresPerSocket: 1
  memory: 1GiB
  cpuHotAdd: false
  memoryHotAdd: false
  isTemplate: true
  disks:
    - {slot: scsi0:0, size: 1GiB, datastore: LocalDS_0, provisioning: thin}
  nics:
    - {slot: 0, network: VM Network, adapter: vmxnet3, connected: true}
  powerState: stopped
---
apiVersion: vsphere/v1
kind: VirtualMachine
metadata:
  name: ledger
  id: vm-74
spec:
  datacenter: DC0
  folder: team
  cluster: DC0_C0
  datastore: LocalDS_0
  guestId: ubuntu64Guest
  firmware: efi
  cpus: 2
  coresPerSocket: 1
  memory: 4GiB
  cpuHotAdd: true
  memoryHotAdd: false
  note: Keeps the books.
  isTemplate: false
  disks:
    - {slot: scsi0:0, size: 20GiB, datastore: LocalDS_0, provisioning: thin}
  nics:
    - {slot: 0, network: VM Network, adapter: vmxnet3, connected: true}
  cdroms:
    - {slot: sata0:0, iso: "[LocalDS_0] iso/ubuntu.iso"}
  powerState: running
---
apiVersion: vsphere/v1
kind: VirtualMachine
metadata:
  name: shop-1
  id: vm-52
spec:
  datacenter: DC0
  folder: shop
  cluster: DC0_C0
  datastore: LocalDS_0
  guestId: ubuntu64Guest
  firmware: bios
  cpus: 2
  coresPerSocket: 1
  memory: 2GiB
  cpuHotAdd: false
  memoryHotAdd: false
  isTemplate: false
  disks:
    - {slot: scsi0:0, size: 10GiB, datastore: LocalDS_0, provisioning: thin}
    - {slot: scsi0:1, size: 50GiB, datastore: LocalDS_0, provisioning: thin}
  nics:
    - {slot: 0, network: DC0_DVPG0, adapter: vmxnet3, connected: true}
  powerState: running
  rules: [shop-apart]
  customAttributes: {costCentre: "4711"}
  tags: [front-end]
---
apiVersion: vsphere/v1
kind: VirtualMachine
metadata:
  name: shop-2
  id: vm-58
spec:
  datacenter: DC0
  folder: shop
  cluster: DC0_C0
  datastore: LocalDS_0
  guestId: ubuntu64Guest
  firmware: bios
  cpus: 2
  coresPerSocket: 1
  memory: 2GiB
  cpuHotAdd: false
  memoryHotAdd: false
  isTemplate: false
  disks:
    - {slot: scsi0:0, size: 10GiB, datastore: LocalDS_0, provisioning: thin}
    - {slot: scsi0:1, size: 50GiB, datastore: LocalDS_0, provisioning: thin}
  nics:
    - {slot: 0, network: DC0_DVPG0, adapter: vmxnet3, connected: true}
  powerState: running
  rules: [shop-apart]
  customAttributes: {costCentre: "4711"}
  tags: [front-end]
---
apiVersion: vsphere/v1
kind: VirtualMachine
metadata:
  name: shop-3
  id: vm-56
spec:
  datacenter: DC0
  folder: shop
  cluster: DC0_C0
  datastore: LocalDS_0
  guestId: ubuntu64Guest
  firmware: bios
  cpus: 2
  coresPerSocket: 1
  memory: 2GiB
  cpuHotAdd: false
  memoryHotAdd: false
  isTemplate: false
  disks:
    - {slot: scsi0:0, size: 10GiB, datastore: LocalDS_0, provisioning: thin}
    - {slot: scsi0:1, size: 50GiB, datastore: LocalDS_0, provisioning: thin}
  nics:
    - {slot: 0, network: DC0_DVPG0, adapter: vmxnet3, connected: true}
  powerState: running
  rules: [shop-apart]
  customAttributes: {costCentre: "4711"}
  tags: [front-end]
---
apiVersion: vsphere/v1
kind: VirtualMachine
metadata:
  name: shop-cache
  id: vm-54
spec:
  datacenter: DC0
  folder: shop
  cluster: DC0_C0
  datastore: LocalDS_0
  guestId: ubuntu64Guest
  firmware: bios
  cpus: 2
  coresPerSocket: 1
  memory: 1GiB
  cpuHotAdd: false
  memoryHotAdd: false
  isTemplate: false
  disks:
    - {slot: scsi0:0, size: 1GiB, datastore: LocalDS_0, provisioning: thin}
  nics:
    - {slot: 0, network: VM Network, adapter: vmxnet3, connected: true}
  powerState: running
---
apiVersion: vsphere/v1
kind: VMGroup
metadata:
  name: databases
  id: domain-c29:databases
spec:
  datacenter: north
  cluster: general
---
apiVersion: vsphere/v1
kind: HostGroup
metadata:
  name: licensed
  id: domain-c29:licensed
spec:
  datacenter: north
  cluster: general
---
apiVersion: vsphere/v1
kind: Rule
metadata:
  name: databases-on-licensed-hosts
  id: domain-c29:20
spec:
  datacenter: north
  cluster: general
  type: hostAffinity
  enabled: true
  mandatory: true
  vmGroup: databases
  hostGroup: licensed
---
apiVersion: vsphere/v1
kind: Rule
metadata:
  name: shop-apart
  id: domain-c6:56
spec:
  datacenter: DC0
  cluster: DC0_C0
  type: antiAffinity
  enabled: true
  mandatory: false
---
apiVersion: vsphere/v1
kind: TagCategory
metadata:
  name: tier
  id: urn:vmomi:InventoryServiceCategory:17c6bf42-2ef9-48f4-8574-affb623eceda:GLOBAL
spec:
  cardinality: single
  associableTypes: [VirtualMachine]
---
apiVersion: vsphere/v1
kind: Tag
metadata:
  name: front-end
  id: urn:vmomi:InventoryServiceTag:61b6185f-ab85-46c9-9811-e228a11e995a:GLOBAL
spec:
  category: tier
  description: Serves customers.
---
apiVersion: vsphere/v1
kind: Role
metadata:
  name: operator
  id: "11"
spec:
  privileges: [VirtualMachine.Interact.PowerOff, VirtualMachine.Interact.PowerOn]
