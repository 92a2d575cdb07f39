# A server whose address and disks outlive it.
#
#   invctl apply -f database.yaml --var image=debian-12 --var flavor=m1.small
#   invctl apply -f database.yaml ... --var dataSize=40GiB    # grows the volume in place
apiVersion: invctl/v1
kind: Inventory
metadata: {name: database}
spec:
  vars: {image: blank, flavor: m1.tiny, dataSize: 20GiB}
---
apiVersion: openstack/v1
kind: Network
metadata: {name: db}
---
apiVersion: openstack/v1
kind: Subnet
metadata: {name: db}
spec: {network: db, cidr: 10.30.0.0/24}
---
apiVersion: openstack/v1
kind: SecurityGroup
metadata: {name: db-client}
spec: {description: Servers that may reach the database}
---
apiVersion: openstack/v1
kind: SecurityGroup
metadata: {name: db}
spec:
  rules:
    - {protocol: tcp, ports: 5432, remoteGroup: db-client}
    - {protocol: tcp, ports: 5432, remoteGroup: db, description: replicas}
    - {direction: egress}
    - {direction: egress, ipVersion: 6}
ownership: {rules: exclusive}   # a rule that is narrowed or removed here is removed from the group
---
apiVersion: openstack/v1
kind: Port
metadata: {name: db}
spec:
  network: db
  addresses:
    - {address: 10.30.0.10}
  securityGroups: [db]
---
apiVersion: openstack/v1
kind: Volume
metadata: {name: db-root}
spec:
  size: 10GiB
  image: ${var.image}
---
apiVersion: openstack/v1
kind: Volume
metadata: {name: db-data}
spec:
  size: ${var.dataSize}
  metadata: {backup: nightly}
---
apiVersion: openstack/v1
kind: Server
metadata: {name: db}
spec:
  bootVolume: db-root
  flavor: ${var.flavor}
  nics:
    - {port: db}
  volumes: [db-data]
  metadata: {role: primary}
