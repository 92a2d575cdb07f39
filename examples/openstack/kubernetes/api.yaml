# The port keeps the API's address, which every node is given.
apiVersion: openstack/v1
kind: Port
metadata: {name: api}
spec: {network: kubernetes, addresses: [{address: "${let.api}"}]}
---
apiVersion: openstack/v1
kind: LoadBalancer
metadata: {name: api}
spec: {port: api}
---
apiVersion: openstack/v1
kind: FloatingIP
metadata: {name: api}
spec: {network: "${var.external}", loadBalancer: api}
---
apiVersion: openstack/v1
kind: Listener
metadata: {name: api}
spec: {loadBalancer: api, protocol: tcp, port: 6443}
---
apiVersion: openstack/v1
kind: Pool
metadata: {name: api}
spec: {listener: api, protocol: tcp}
ownership: {members: exclusive}
---
apiVersion: openstack/v1
kind: HealthMonitor
metadata: {name: api}
spec: {pool: api, type: tcp, interval: 5, timeout: 3, healthyAfter: 2}
---
apiVersion: openstack/v1
kind: PoolMember
forEach: 1..${var.controls}
metadata: {name: "control-${each}"}
spec: {pool: api, server: "control-${each}", port: 6443}
