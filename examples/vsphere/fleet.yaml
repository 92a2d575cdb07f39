# Tagged clones with static addresses, kept on different hosts. --var count=4 adds one; --var count=2 --prune removes one.
apiVersion: invctl/v1
kind: Inventory
metadata: {name: example-fleet}
spec:
  vars: {count: 3, subnet: 192.0.2.0/24}
---
apiVersion: vsphere/v1
kind: Folder
metadata: {name: shop}
spec: {datacenter: DC0, type: vm}
---
apiVersion: vsphere/v1
kind: TagCategory
metadata: {name: tier}
spec: {cardinality: single, associableTypes: [VirtualMachine]}
---
apiVersion: vsphere/v1
kind: Tag
metadata: {name: front-end}
spec: {category: tier, description: Serves customers.}
---
apiVersion: vsphere/v1
kind: Rule
metadata: {name: shop-apart}
spec: {datacenter: DC0, cluster: DC0_C0, type: antiAffinity}
---
apiVersion: vsphere/v1
kind: VirtualMachine
forEach: 1..${var.count}
metadata: {name: "shop-${each}"}
let:
  address: ${cidrhost(var.subnet, 10 + each)}/${split("/", var.subnet)[1]}
  gateway: ${cidrhost(var.subnet, 1)}
spec:
  datacenter: DC0
  folder: shop
  cluster: DC0_C0
  template: base
  memory: 2GiB
  disks:
    - {slot: "scsi0:0", size: 10GiB}     # the template's own disk, grown
    - {slot: "scsi0:1", size: 50GiB}
  nics:
    - {slot: 0, network: DC0_DVPG0}
  customization:
    linux: {domain: example.com}
    nics:
      - {slot: 0, address: "${let.address}"}
    gateway: ${let.gateway}
    dnsServers: [192.0.2.53]
  customAttributes: {costCentre: "4711"}
  tags: [front-end]
  rules: [shop-apart]
  powerState: running
ownership: {powerState: initial}
---
apiVersion: vsphere/v1
kind: VirtualMachine
metadata: {name: shop-cache}
spec:
  datacenter: DC0
  folder: shop
  cluster: DC0_C0
  template: base
  cloudInit:                             # in place of customization
    metaData: "local-hostname: shop-cache"
    userData: |
      #cloud-config
      packages: [redis]
  powerState: running
