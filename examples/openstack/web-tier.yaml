# Web servers behind a load balancer with a public address.
#
#   invctl apply -f web-tier.yaml --var image=debian-12 --var flavor=m1.small
#   invctl apply -f web-tier.yaml ... --var servers=3    # one server and one member more; the others get no call
apiVersion: invctl/v1
kind: Inventory
metadata: {name: web-tier}
spec:
  vars: {servers: 2, image: blank, flavor: m1.tiny, external: public}
---
apiVersion: openstack/v1
kind: Network
metadata: {name: web}
---
apiVersion: openstack/v1
kind: Subnet
metadata: {name: web}
spec: {network: web, cidr: 10.20.0.0/24, dnsServers: [9.9.9.9]}
---
apiVersion: openstack/v1
kind: Router
metadata: {name: web}
spec:
  externalNetwork: ${var.external}
  subnets: [web]
---
apiVersion: openstack/v1
kind: SecurityGroup
metadata: {name: web}
spec:
  rules:
    - {protocol: tcp, ports: 8080, remote: 10.20.0.0/24}
    - {protocol: icmp, icmp: 8}
    - {direction: egress}
ownership: {rules: exclusive}   # also removes the IPv6 egress rule that Neutron adds
---
apiVersion: openstack/v1
kind: Server
forEach: 1..${var.servers}
metadata: {name: "web-${each}"}
spec:
  image: ${var.image}
  flavor: ${var.flavor}
  nics:
    - {network: web}
  securityGroups: [web]
  userData: |
    #cloud-config
    runcmd: [[systemd-run, python3, -m, http.server, --directory, /srv, "8080"]]
ownership: {image: initial}     # a newer image of the same name is for new servers only
---
apiVersion: openstack/v1
kind: LoadBalancer
metadata: {name: web}
spec: {subnet: web}
---
apiVersion: openstack/v1
kind: Listener
metadata: {name: http}
spec:
  loadBalancer: web
  protocol: http
  port: 80
  insertHeaders: {X-Forwarded-For: "true"}
---
apiVersion: openstack/v1
kind: Pool
metadata: {name: web}
spec: {listener: http, protocol: http, algorithm: least_connections}
ownership: {members: exclusive}
---
apiVersion: openstack/v1
kind: PoolMember
forEach: 1..${var.servers}
metadata: {name: "web-${each}"}
spec: {pool: web, server: "web-${each}", port: 8080}
---
apiVersion: openstack/v1
kind: HealthMonitor
metadata: {name: web}
spec: {pool: web, type: http, path: /, interval: 5, timeout: 3, healthyAfter: 2}
---
apiVersion: openstack/v1
kind: FloatingIP
metadata: {name: web}
spec:
  network: ${var.external}
  loadBalancer: web
