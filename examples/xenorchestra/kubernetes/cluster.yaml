# A small Kubernetes (k3s) cluster on a VLAN of its own. `--var workers=3` adds a worker.
#   JOIN_TOKEN=example invctl sandbox xenorchestra -- invctl apply -y -f examples/xenorchestra/kubernetes
# Against the same pool, this then lists the nodes for Ansible, in the groups role_server and role_agent:
#   invctl get -f examples/xenorchestra/kubernetes -o ansible
apiVersion: invctl/v1
kind: Inventory
metadata: {name: kubernetes}
spec:
  vars:
    servers: 3
    workers: 2
    subnet: 192.0.2.0/24
    hosts: [lab-1, lab-2]
    sshKeys: [ssh-ed25519 AAAAC3Nza-replace-this-key]
---
apiVersion: xenorchestra/v1
kind: Network
metadata: {name: kubernetes}
spec: {pool: lab, interface: eth1, vlan: 140}
---
# The first server starts the cluster, and the other nodes join it once it answers.
apiVersion: invctl/v1
kind: Use
metadata: {name: server-1, labels: {role: server}}
spec: {component: node, params: {role: server, number: 11}}
---
apiVersion: invctl/v1
kind: Use
forEach: 1..${var.servers}
when: ${each > 1}
let: {number: "${10 + each}"}
metadata: {name: "server-${each}", labels: {role: server}}
after: [vm/server-1]
spec: {component: node, params: {role: server, number: "${let.number}"}}
---
apiVersion: invctl/v1
kind: Use
forEach: 1..${var.workers}
let: {number: "${100 + each}"}
metadata: {name: "worker-${each}", labels: {role: agent}}
after: ["vm/server-*"]
spec: {component: node, params: {role: agent, number: "${let.number}", cpus: 4, memory: 8GiB}}
