# From an empty project to servers that Ansible can reach.
#
#   invctl apply -f fleet.yaml --var image=debian-12 --var flavor=m1.small --var "sshKey=$(cat ~/.ssh/id_ed25519.pub)"
#   invctl get -f fleet.yaml -o ansible > hosts.yaml
#
# A later change of flavor resizes one server at a time, and waits for its SSH before the next.
apiVersion: invctl/v1
kind: Inventory
metadata: {name: fleet}
spec:
  vars: {servers: 2, image: blank, flavor: m1.tiny, external: public, sshKey: "", sshFrom: 0.0.0.0/0}
---
apiVersion: openstack/v1
kind: Network
metadata: {name: fleet}
---
apiVersion: openstack/v1
kind: Subnet
metadata: {name: fleet}
spec: {network: fleet, cidr: 10.40.0.0/24}
---
apiVersion: openstack/v1
kind: Router
metadata: {name: fleet}
spec:
  externalNetwork: ${var.external}
  subnets: [fleet]
---
apiVersion: openstack/v1
kind: SecurityGroup
metadata: {name: fleet}
spec:
  rules:
    - {protocol: tcp, ports: 22, remote: "${var.sshFrom}"}
    - {direction: egress}
ownership: {rules: exclusive}
---
apiVersion: openstack/v1
kind: Server
forEach: 1..${var.servers}
metadata:
  name: worker-${each}
  labels: {role: worker}   # the Ansible group role_worker
waitFor: {port: 22}
let:
  keys: ${jsonencode(compact([var.sshKey]))}   # so that a quote in the key's comment stays text
spec:
  image: ${var.image}
  flavor: ${var.flavor}
  nics:
    - {network: fleet}
  securityGroups: [fleet]
  userData: |
    #cloud-config
    ssh_authorized_keys: ${let.keys}
ownership: {image: initial}
---
apiVersion: openstack/v1
kind: FloatingIP
forEach: 1..${var.servers}
metadata: {name: "worker-${each}"}
spec:
  network: ${var.external}
  server: worker-${each}
