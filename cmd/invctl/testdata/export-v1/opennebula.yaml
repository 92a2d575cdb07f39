apiVersion: opennebula/v1
kind: Cluster
metadata:
  name: compute
  id: "100"
spec:
  reservedMemory: "10%"
---
apiVersion: opennebula/v1
kind: Cluster
metadata:
  name: default
  id: "0"
---
apiVersion: opennebula/v1
kind: Cluster
metadata:
  name: research
  id: "101"
---
apiVersion: opennebula/v1
kind: Host
metadata:
  name: kvm-01
  id: "0"
spec:
  driver: kvm
  monitorDriver: kvm
  reservedCpu: "-100%"
  status: enabled
  cluster: compute
  attributes: {RACK: a1}
---
apiVersion: opennebula/v1
kind: Host
metadata:
  name: kvm-02
  id: "1"
spec:
  driver: kvm
  monitorDriver: kvm
  reservedCpu: "-100%"
  status: enabled
  cluster: compute
  attributes: {RACK: a1}
---
apiVersion: opennebula/v1
kind: Host
metadata:
  name: kvm-03
  id: "2"
spec:
  driver: kvm
  monitorDriver: kvm
  reservedCpu: "-100%"
  status: enabled
  cluster: compute
  attributes: {RACK: a1}
---
apiVersion: opennebula/v1
kind: Host
metadata:
  name: web-host
  id: "3"
spec:
  driver: kvm
  monitorDriver: kvm
  status: enabled
  cluster: default
---
apiVersion: opennebula/v1
kind: Datastore
metadata:
  name: compute-system
  id: "100"
spec:
  transferDriver: shared
  type: system
  enabled: true
  clusters: [compute]
  owner: oneadmin
  group: oneadmin
  permissions: "640"
---
apiVersion: opennebula/v1
kind: Datastore
metadata:
  name: default
  id: "1"
spec:
  driver: fs
  transferDriver: local
  type: image
  clusters: [compute, default]
  owner: oneadmin
  group: oneadmin
  permissions: "640"
---
apiVersion: opennebula/v1
kind: Datastore
metadata:
  name: files
  id: "2"
spec:
  driver: fs
  transferDriver: local
  type: file
  clusters: [default]
  owner: oneadmin
  group: oneadmin
  permissions: "640"
---
apiVersion: opennebula/v1
kind: Datastore
metadata:
  name: system
  id: "0"
spec:
  transferDriver: local
  type: system
  enabled: true
  clusters: [default]
  owner: oneadmin
  group: oneadmin
  permissions: "640"
---
apiVersion: opennebula/v1
kind: VirtualNetwork
metadata:
  name: compute-vlan
  id: "0"
spec:
  driver: 802.1Q
  bridge: onebr.120
  physicalDevice: bond0
  vlanId: 120
  gateway: 192.0.2.1
  addressRanges:
    - {type: IP4, ip: 192.0.2.10, mac: 02:00:c0:00:02:0a, size: 200}
  securityGroups: [default]
  clusters: [compute]
  owner: oneadmin
  group: oneadmin
  permissions: "600"
---
apiVersion: opennebula/v1
kind: VirtualNetwork
metadata:
  name: web
  id: "1"
spec:
  driver: fw
  bridge: br-web
  gateway: 198.51.100.1
  dns: 198.51.100.2
  addressRanges:
    - {type: IP4, ip: 198.51.100.10, mac: 02:00:c6:33:64:0a, size: 50}
  securityGroups: [web]
  clusters: [default]
  owner: oneadmin
  group: oneadmin
  permissions: "600"
---
apiVersion: opennebula/v1
kind: SecurityGroup
metadata:
  name: default
  id: "0"
spec:
  description: The default security group is added to every network. Use it to add default filter rules for your networks. You may remove this security group from any network by updating its properties.
  rules:
    - {direction: inbound, protocol: all}
    - {direction: outbound, protocol: all}
  owner: oneadmin
  group: oneadmin
  permissions: "744"
---
apiVersion: opennebula/v1
kind: SecurityGroup
metadata:
  name: web
  id: "100"
spec:
  rules:
    - {direction: inbound, protocol: tcp, ports: "22", network: web}
    - {direction: inbound, protocol: tcp, ports: "80,443"}
    - {direction: outbound, protocol: all}
  owner: oneadmin
  group: oneadmin
  permissions: "600"
---
apiVersion: opennebula/v1
kind: Image
metadata:
  name: web-root
  id: "0"
spec:
  size: 2GiB
  datastore: default
  type: os
  persistent: false
  enabled: true
  owner: oneadmin
  group: oneadmin
  permissions: "600"
---
apiVersion: opennebula/v1
kind: Template
metadata:
  name: web
  id: "0"
spec:
  cpu: 0.5
  vcpus: 2
  memory: 1GiB
  disks:
    - {name: root, image: web-root}
  nics:
    - {name: front, network: web, model: virtio}
  context: {NETWORK: "YES", SET_HOSTNAME: "$NAME", SSH_PUBLIC_KEY: "$USER[SSH_PUBLIC_KEY]"}
  owner: oneadmin
  group: oneadmin
  permissions: "600"
  attributes: {GRAPHICS/TYPE: vnc, OS/ARCH: x86_64}
---
apiVersion: opennebula/v1
kind: VirtualMachine
metadata:
  name: web-1
  id: "1"
spec:
  cpu: 0.5
  vcpus: 2
  memory: 2GiB
  powerState: running
  disks:
    - {name: root, image: web-root, size: 10GiB, target: sda}
    - {name: cache, size: 4GiB, type: fs, format: raw, target: sdb}
  nics:
    - {name: front, network: web, ip: 198.51.100.11, model: virtio, securityGroups: [web]}
  context: {NETWORK: "YES", SET_HOSTNAME: web-1}
  owner: oneadmin
  group: oneadmin
  permissions: "600"
  attributes: {GRAPHICS/TYPE: vnc, LABELS: web, OS/ARCH: x86_64}
---
apiVersion: opennebula/v1
kind: VirtualMachine
metadata:
  name: web-2
  id: "0"
spec:
  cpu: 0.5
  vcpus: 2
  memory: 2GiB
  powerState: running
  disks:
    - {name: root, image: web-root, size: 10GiB, target: sda}
    - {name: cache, size: 4GiB, type: fs, format: raw, target: sdb}
  nics:
    - {name: front, network: web, ip: 198.51.100.10, model: virtio, securityGroups: [web]}
  context: {NETWORK: "YES", SET_HOSTNAME: web-2}
  owner: oneadmin
  group: oneadmin
  permissions: "600"
  attributes: {GRAPHICS/TYPE: vnc, LABELS: web, OS/ARCH: x86_64}
---
apiVersion: opennebula/v1
kind: Group
metadata:
  name: oneadmin
  id: "0"
---
apiVersion: opennebula/v1
kind: Group
metadata:
  name: research
  id: "100"
spec:
  admins: [research-lead]
  vdcs: [research]
  quotas: {vms: 20, cpu: 40, memory: 128GiB}
  datastoreQuotas:
    - {datastore: default, size: 500GiB, unlimited: [images]}
---
apiVersion: opennebula/v1
kind: Group
metadata:
  name: users
  id: "1"
spec:
  vdcs: [default]
  attributes:
    SUNSTONE/DEFAULT_VIEW: cloud
    SUNSTONE/GROUP_ADMIN_DEFAULT_VIEW: groupadmin
    SUNSTONE/GROUP_ADMIN_VIEWS: "groupadmin,cloud"
    SUNSTONE/VIEWS: cloud
---
apiVersion: opennebula/v1
kind: User
metadata:
  name: oneadmin
  id: "0"
spec:
  authDriver: core
  enabled: true
  group: oneadmin
  groups: [oneadmin]
---
apiVersion: opennebula/v1
kind: User
metadata:
  name: research-ci
  id: "3"
spec:
  authDriver: core
  enabled: true
  group: research
  groups: [research, users]
  quotas: {runningVms: 5}
---
apiVersion: opennebula/v1
kind: User
metadata:
  name: research-lead
  id: "2"
spec:
  authDriver: core
  enabled: true
  group: research
  groups: [research, users]
  quotas: {runningVms: 5}
---
apiVersion: opennebula/v1
kind: User
metadata:
  name: serveradmin
  id: "1"
spec:
  authDriver: server_cipher
  enabled: true
  group: oneadmin
  groups: [oneadmin]
---
apiVersion: opennebula/v1
kind: VDC
metadata:
  name: default
  id: "0"
spec:
  description: "Every new group is added to this VDC. Use it to store default access rules for your groups. NOTE: You may need to remove a group from the default VDC before assigning it to other VDC."
  allClusters: true
  allHosts: false
  allDatastores: false
  allNetworks: false
---
apiVersion: opennebula/v1
kind: VDC
metadata:
  name: research
  id: "100"
spec:
  clusters: [research]
  allClusters: false
  allHosts: false
  allDatastores: false
  allNetworks: false
