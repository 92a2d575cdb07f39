# A small k3s cluster: one image, three control nodes on different hosts, and workers with a data disk that outlives them.
#
#   export JOIN_TOKEN=…
#   invctl apply --yes -f examples/vsphere/kubernetes/
#   invctl get -f examples/vsphere/kubernetes/ -o ansible > hosts.yaml
#
# The template needs cloud-init and open-vm-tools. For one in a content library, give --var image=LibraryItem/NAME.
apiVersion: invctl/v1
kind: Inventory
metadata: {name: example-kubernetes}
spec:
  vars: {image: base, subnet: 203.0.113.0/24, workers: 2}
---
apiVersion: vsphere/v1
kind: Folder
metadata: {name: kubernetes}
spec: {datacenter: DC0, type: vm}
---
apiVersion: vsphere/v1
kind: Rule
metadata: {name: control-apart}
spec: {datacenter: DC0, cluster: DC0_C0, type: antiAffinity, vms: [control-1, control-2, control-3]}
---
apiVersion: invctl/v1
kind: Use
metadata: {name: control-1, labels: {role: control}}
spec: {component: node, params: {host: 11, role: server, first: true}}
---
apiVersion: invctl/v1
kind: Use
forEach: 2..3
metadata: {name: "control-${each}", labels: {role: control}}
let: {host: "${10 + each}"}
spec: {component: node, params: {host: "${let.host}", role: server}}
after: [vm/control-1]
---
apiVersion: invctl/v1
kind: Use
forEach: 1..${var.workers}
metadata: {name: "worker-${each}", labels: {role: worker}}
let: {host: "${20 + each}"}
spec:
  component: node
  params:
    host: ${let.host}
    role: agent
    memory: 8GiB
    disks:
      - {slot: "scsi0:0", size: 20GiB}
      - {slot: "scsi0:1", size: 100GiB, keep: true}
after: [vm/control-1]
