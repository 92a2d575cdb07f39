# A k3s cluster: a control plane that is spread over the hosts and shares one address, and workers with a data disk each.
#
#   JOIN_TOKEN=example invctl sandbox opennebula -- invctl apply -f examples/opennebula/kubernetes --yes
#   invctl get -f examples/opennebula/kubernetes -o ansible > hosts.yaml
apiVersion: invctl/v1
kind: Inventory
metadata: {name: k8s}
spec:
  vars:
    subnet: 203.0.113.0/24
    servers: 3
    workers: 2
    hosts: [k8s-host-1, k8s-host-2, k8s-host-3, k8s-host-4]   # one to spare, for --replace
    imageUrl: https://images.example.com/debian-12-cloud.qcow2
let:
  apiAddress: ${cidrhost(var.subnet, 10)}
  firstServer: ${cidrhost(var.subnet, 11)}
---
apiVersion: opennebula/v1
kind: Host
forEach: ${var.hosts}
metadata: {name: "${each}"}
spec: {driver: kvm}
---
apiVersion: opennebula/v1
kind: Image
metadata: {name: k8s-base}
spec: {datastore: default, path: "${var.imageUrl}"}
---
apiVersion: opennebula/v1
kind: VirtualNetwork
metadata: {name: k8s}
let: {gateway: "${cidrhost(var.subnet, 1)}", mask: "${cidrnetmask(var.subnet)}"}
spec:
  driver: bridge
  bridge: br-k8s
  gateway: ${let.gateway}
  networkMask: ${let.mask}
  addressRanges: [{ip: "${let.apiAddress}", size: 100}]
  heldAddresses: ["${let.apiAddress}"]      # for kube-vip or keepalived, so that no VM leases it
---
apiVersion: opennebula/v1
kind: VMGroup
metadata: {name: k8s}
spec:
  roles: [{name: server, policy: anti-affined}, {name: agent}]
---
apiVersion: invctl/v1
kind: Use
forEach: 1..${var.servers}
after: [host/*]
metadata: {name: "k8s-server-${each}", labels: {role: server}}
let: {number: "${10 + each}"}
spec: {component: node, params: {role: server, number: "${let.number}"}}
---
apiVersion: invctl/v1
kind: Use
forEach: 1..${var.workers}
after: [vm/k8s-server-*]
metadata: {name: "k8s-worker-${each}", labels: {role: worker}}
let: {number: "${50 + each}"}
spec: {component: node, params: {role: agent, number: "${let.number}", memory: 8GiB, dataSize: 50GiB}}
