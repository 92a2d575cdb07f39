# A datacenter from nothing: a cluster with its hosts, storage, a switch, a resource pool, and a team's rights to that pool.
apiVersion: invctl/v1
kind: Inventory
metadata: {name: example-datacenter}
spec:
  vars:
    hosts: [esx-1.example.com, esx-2.example.com]
---
apiVersion: vsphere/v1
kind: Datacenter
metadata: {name: north}
---
apiVersion: vsphere/v1
kind: Cluster
metadata: {name: general}
spec:
  datacenter: north
  drs: {enabled: true, automation: full}
  ha: {enabled: true, admissionControl: true}
---
apiVersion: vsphere/v1
kind: Host
forEach: ${var.hosts}
metadata: {name: "${each}"}
spec:
  datacenter: north
  cluster: general
  password: {file: sandbox-password.txt}
  thumbprint: 4C:3D:58:C2:80:EA:08:A0:67:53:79:A8:D5:3B:7C:77:6A:8A:40:EE
---
apiVersion: vsphere/v1
kind: Datastore
metadata: {name: filer}
spec:
  datacenter: north
  nfs: {server: nfs.example.com, path: /exports/vms}
  hosts: ${var.hosts}
ownership: {hosts: exclusive}
---
apiVersion: vsphere/v1
kind: DistributedSwitch
metadata: {name: backbone}
spec:
  datacenter: north
  mtu: 9000
  hosts: ${var.hosts}
  uplinks: [left, right]
  nics:
    - {host: esx-1.example.com, nic: vmnic1, uplink: left}
    - {host: esx-1.example.com, nic: vmnic2, uplink: right}
    - {host: esx-2.example.com, nic: vmnic1, uplink: left}
    - {host: esx-2.example.com, nic: vmnic2, uplink: right}
---
apiVersion: vsphere/v1
kind: PortGroup
forEach: {office: 10, lab: 20}
metadata: {name: "${each.key}"}
spec:
  datacenter: north
  switch: backbone
  vlan: ${each.value}
  teaming: {active: [left], standby: [right]}
---
apiVersion: vsphere/v1
kind: StandardSwitch
forEach: ${var.hosts}
metadata: {name: "dmz-${each}"}
spec: {host: "${each}", name: dmz, nics: [vmnic3]}
---
apiVersion: vsphere/v1
kind: StandardPortGroup
forEach: ${var.hosts}
metadata: {name: "public-${each}"}
spec: {host: "${each}", name: public, switch: dmz, vlan: 30}
---
apiVersion: vsphere/v1
kind: Role
metadata: {name: operator}
spec:
  privileges: [VirtualMachine.Interact.PowerOn, VirtualMachine.Interact.PowerOff]
ownership: {privileges: exclusive}
---
apiVersion: vsphere/v1
kind: ResourcePool
metadata: {name: research}
spec:
  datacenter: north
  cluster: general
  cpu: {shares: low}
  memory: {limit: 64GiB}
  permissions:
    - {principal: 'group:EXAMPLE\research', role: operator}
---
apiVersion: vsphere/v1
kind: HostGroup
metadata: {name: licensed}
spec: {datacenter: north, cluster: general, hosts: [esx-1.example.com]}
---
apiVersion: vsphere/v1
kind: VMGroup
metadata: {name: databases}
spec: {datacenter: north, cluster: general}
---
apiVersion: vsphere/v1
kind: Rule
metadata: {name: databases-on-licensed-hosts}
spec: {datacenter: north, cluster: general, type: hostAffinity, vmGroup: databases, hostGroup: licensed, mandatory: true}
