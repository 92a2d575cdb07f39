# A small k3s cluster, with its API behind a load balancer.
#
#   export K3S_TOKEN=$(openssl rand -hex 16)    # keep it: later nodes need the same one
#   invctl apply -f kubernetes --var 'image=debian-12-*' --var flavor=m1.medium --var controls=3 --var "sshKey=$(cat ~/.ssh/id_ed25519.pub)"
#   invctl get -f kubernetes -o ansible > hosts.yaml
apiVersion: invctl/v1
kind: Inventory
metadata: {name: kubernetes}
spec:
  vars:
    controls: 1
    workers: 1
    image: blank*
    flavor: m1.tiny
    external: public
    cidr: 10.50.0.0/24
    admins: [0.0.0.0/0]   # who may reach SSH
    sshKey: ""
let:
  api: ${cidrhost(var.cidr, 10)}
---
apiVersion: openstack/v1
kind: Network
metadata: {name: kubernetes}
---
apiVersion: openstack/v1
kind: Subnet
metadata: {name: kubernetes}
let:
  pool: {start: "${cidrhost(var.cidr, 200)}", end: "${cidrhost(var.cidr, 250)}"}   # the addresses below it are given by hand
spec: {network: kubernetes, cidr: "${var.cidr}", allocationPools: ["${let.pool}"], dnsServers: [9.9.9.9]}
---
apiVersion: openstack/v1
kind: Router
metadata: {name: kubernetes}
spec: {externalNetwork: "${var.external}", subnets: [kubernetes]}
---
apiVersion: openstack/v1
kind: SecurityGroup
metadata: {name: kubernetes}
spec:
  rules:
    - {protocol: tcp, ports: 22, remote: "${var.admins}"}
    - {protocol: tcp, ports: [6443, 30000-32767], remote: "${var.cidr}"}
    - {remoteGroup: kubernetes}
    - {direction: egress}
ownership: {rules: exclusive}
