# Web servers from a template, with all that they need: a host, storage, an image, a network and a firewall.
#
#   invctl sandbox opennebula -- invctl apply -f examples/opennebula/web.yaml --var servers=3 --yes
#
# Once the guests are up, this prints them as an Ansible inventory:
#
#   invctl get -f examples/opennebula/web.yaml --var servers=3 -o ansible
apiVersion: invctl/v1
kind: Inventory
metadata: {name: web}
spec:
  vars: {servers: 2, memory: 2GiB}
---
apiVersion: opennebula/v1
kind: Host
metadata: {name: web-host}
spec: {driver: kvm}
---
apiVersion: opennebula/v1
kind: Image
metadata: {name: web-root}
spec: {datastore: default, type: os, size: 2GiB, format: qcow2}   # for a real system, give a path in place of the size
---
apiVersion: opennebula/v1
kind: SecurityGroup
metadata: {name: web}
spec:
  rules:
    - {direction: inbound, protocol: tcp, ports: "80,443"}
    - {direction: inbound, protocol: tcp, ports: "22", network: web}
    - {direction: outbound, protocol: all}
ownership: {rules: exclusive}
---
apiVersion: opennebula/v1
kind: VirtualNetwork
metadata: {name: web}
spec:
  driver: fw
  bridge: br-web
  gateway: 198.51.100.1
  dns: 198.51.100.2
  securityGroups: [web]                   # so it does not get the default group, which allows everything
  addressRanges:
    - {ip: 198.51.100.10, size: 50}
---
apiVersion: opennebula/v1
kind: Template
metadata: {name: web}
spec:
  cpu: 0.5
  vcpus: 2
  memory: 1GiB
  disks:
    - {name: root, image: web-root}
  nics:
    - {name: front, network: web, model: virtio}
  context:
    NETWORK: "YES"
    TOKEN: "YES"                          # these two have the guest tell OneGate when it is up
    REPORT_READY: "YES"
    SET_HOSTNAME: $NAME
    SSH_PUBLIC_KEY: $USER[SSH_PUBLIC_KEY]
  attributes:
    OS/ARCH: x86_64
    GRAPHICS/TYPE: vnc
---
apiVersion: opennebula/v1
kind: VirtualMachine
forEach: 1..${var.servers}
metadata: {name: "web-${each}", labels: {tier: web}}
waitFor: guest
spec:
  template: web
  host: web-host                          # leave it out to let the scheduler choose
  systemDatastore: system
  memory: ${var.memory}                   # changing it restarts the VM, and so needs --allow-restart
  powerState: running
  disks:
    - {name: root, size: 10GiB}           # the template's disk, grown
    - {name: cache, size: 4GiB}           # one more, volatile
  attributes: {LABELS: web}
ownership: {attributes: shared}           # the others come from the template
