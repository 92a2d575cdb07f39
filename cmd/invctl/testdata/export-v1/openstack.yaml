apiVersion: openstack/v1
kind: Network
metadata:
  name: db
  id: a66a0e67-7fd8-4b61-a358-d9833a4d131f
spec:
  enabled: true
  mtu: 1450
  portSecurity: true
---
apiVersion: openstack/v1
kind: Network
metadata:
  name: web
  id: 136bf419-3341-4d21-8421-b115b4cd3742
spec:
  enabled: true
  mtu: 1450
  portSecurity: true
---
apiVersion: openstack/v1
kind: Subnet
metadata:
  name: db
  id: 22d3b617-112b-4116-8dfa-69adc59a652e
spec:
  network: db
  cidr: 10.30.0.0/24
  gateway: 10.30.0.1
  dhcp: true
  allocationPools:
    - {start: 10.30.0.2, end: 10.30.0.254}
---
apiVersion: openstack/v1
kind: Subnet
metadata:
  name: web
  id: 4c1e6d3c-7ac3-4169-8b5a-001e5255eaea
spec:
  network: web
  cidr: 10.20.0.0/24
  gateway: 10.20.0.1
  dhcp: true
  allocationPools:
    - {start: 10.20.0.2, end: 10.20.0.254}
  dnsServers: [9.9.9.9]
  router: web
---
apiVersion: openstack/v1
kind: Router
metadata:
  name: web
  id: e0e9e0a5-5223-4096-9361-fa441b57de95
spec:
  enabled: true
  externalNetwork: public
---
apiVersion: openstack/v1
kind: SecurityGroup
metadata:
  name: db
  id: 61a79913-1d96-444b-844d-5ec4185550f9
spec:
  stateful: true
  rules:
    - {direction: ingress, ipVersion: 4, protocol: tcp, ports: "5432", remoteGroup: db-client}
    - direction: ingress
      ipVersion: 4
      protocol: tcp
      ports: "5432"
      remoteGroup: db
      description: replicas
    - {direction: egress, ipVersion: 6, protocol: any, remote: "::/0"}
    - {direction: egress, ipVersion: 4, protocol: any, remote: 0.0.0.0/0}
---
apiVersion: openstack/v1
kind: SecurityGroup
metadata:
  name: db-client
  id: d741e565-8a3f-4e1d-9cb0-bae44864f35f
spec:
  description: Servers that may reach the database
  stateful: true
  rules:
    - {direction: egress, ipVersion: 4, protocol: any, remote: 0.0.0.0/0}
    - {direction: egress, ipVersion: 6, protocol: any, remote: "::/0"}
---
apiVersion: openstack/v1
kind: SecurityGroup
metadata:
  name: default
  id: a8f12883-2838-4da0-ba22-ed065341ffbb
spec:
  description: Default security group
  stateful: true
  rules:
    - {direction: egress, ipVersion: 6, protocol: any, remote: "::/0"}
    - {direction: egress, ipVersion: 4, protocol: any, remote: 0.0.0.0/0}
    - {direction: ingress, ipVersion: 6, protocol: any, remoteGroup: default}
    - {direction: ingress, ipVersion: 4, protocol: any, remoteGroup: default}
---
apiVersion: openstack/v1
kind: SecurityGroup
metadata:
  name: web
  id: d7dae88e-28cd-4bce-8045-bc1fade9d51b
spec:
  stateful: true
  rules:
    - {direction: ingress, ipVersion: 4, protocol: tcp, ports: "8080", remote: 10.20.0.0/24}
    - {direction: ingress, ipVersion: 4, protocol: icmp, icmp: "8", remote: 0.0.0.0/0}
    - {direction: egress, ipVersion: 4, protocol: any, remote: 0.0.0.0/0}
---
apiVersion: openstack/v1
kind: Port
metadata:
  name: db
  id: ea5bcfc4-224f-4bff-967a-92c70b0ade37
spec:
  enabled: true
  network: db
  mac: fa:16:3e:e4:d2:6e
  addresses:
    - {address: 10.30.0.10, subnet: db}
  portSecurity: true
  vnicType: normal
  securityGroups: [db]
---
apiVersion: openstack/v1
kind: FloatingIP
metadata:
  name: web
  id: 2630bc62-17a0-41a0-92e1-8eedce94b6fb
spec:
  network: public
  address: 203.0.113.30
  loadBalancer: web
  fixedAddress: 10.20.0.79
---
apiVersion: openstack/v1
kind: Volume
metadata:
  name: db-data
  id: f379ffa1-41d7-49bd-a217-3984d136d8fc
spec:
  size: 20GiB
  type: __DEFAULT__
  availabilityZone: nova
  server: db
  metadata: {backup: nightly}
---
apiVersion: openstack/v1
kind: Volume
metadata:
  name: db-root
  id: a090b734-0aa6-4903-bcbf-ae30438ab46b
spec:
  size: 10GiB
  type: __DEFAULT__
  availabilityZone: nova
---
apiVersion: openstack/v1
kind: Server
metadata:
  name: db
  id: d305c461-2481-451c-970e-73e0fa551a64
spec:
  bootVolume: db-root
  flavor: m1.tiny
  availabilityZone: nova
  nics:
    - {network: db, address: 10.30.0.10, port: db}
  securityGroups: [db]
  powerState: running
  metadata: {role: primary}
---
apiVersion: openstack/v1
kind: Server
metadata:
  name: web-1
  id: b0d2ad2b-d98d-44cd-baf3-97a803d83073
spec:
  image: blank
  flavor: m1.tiny
  availabilityZone: nova
  nics:
    - {network: web, address: 10.20.0.169}
  securityGroups: [web]
  powerState: running
---
apiVersion: openstack/v1
kind: Server
metadata:
  name: web-2
  id: f93e8e1f-223a-48e3-b006-35fcc040f565
spec:
  image: blank
  flavor: m1.tiny
  availabilityZone: nova
  nics:
    - {network: web, address: 10.20.0.130}
  securityGroups: [web]
  powerState: running
---
apiVersion: openstack/v1
kind: LoadBalancer
metadata:
  name: web
  id: 643af2d4-8bf4-4a9e-b15b-c3de4339c162
spec:
  enabled: true
  subnet: web
  address: 10.20.0.79
  provider: amphora
---
apiVersion: openstack/v1
kind: Listener
metadata:
  name: http
  id: 5cc27555-8415-4f82-884a-f9e7dabedd68
spec:
  enabled: true
  loadBalancer: web
  protocol: http
  port: 80
  defaultPool: web
  connectionLimit: -1
  clientTimeout: 50000
  memberTimeout: 50000
  connectTimeout: 5000
  insertHeaders: {X-Forwarded-For: "true"}
---
apiVersion: openstack/v1
kind: Pool
metadata:
  name: web
  id: 6eb01ec8-5e6a-4db6-a311-dfdef2202156
spec:
  enabled: true
  loadBalancer: web
  protocol: http
  algorithm: least_connections
  tls: false
---
apiVersion: openstack/v1
kind: PoolMember
metadata:
  name: web-1
  id: 73b6801a-c79c-4d55-9c6a-19e71f78c111
spec:
  enabled: true
  pool: web
  address: 10.20.0.169
  port: 8080
  weight: 1
  backup: false
---
apiVersion: openstack/v1
kind: PoolMember
metadata:
  name: web-2
  id: 077180e6-af55-4851-87e6-100f42420afb
spec:
  enabled: true
  pool: web
  address: 10.20.0.130
  port: 8080
  weight: 1
  backup: false
---
apiVersion: openstack/v1
kind: HealthMonitor
metadata:
  name: web
  id: 8964a7d2-f8fd-4029-8ae2-8a51712bb4db
spec:
  enabled: true
  pool: web
  type: http
  interval: 5
  timeout: 3
  healthyAfter: 2
  unhealthyAfter: 3
  method: get
  path: /
  expectedCodes: "200"
