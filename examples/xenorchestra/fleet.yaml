# Web servers on a VLAN of their own. `--var count=4` adds one, and leaves the others alone.
#   invctl sandbox xenorchestra -- invctl apply -y -f examples/xenorchestra/fleet.yaml
# Against the same pool, this then lists them for Ansible:
#   invctl get -f examples/xenorchestra/fleet.yaml -o ansible
apiVersion: invctl/v1
kind: Inventory
metadata: {name: fleet}
spec:
  vars: {count: 3, cpus: 2}
---
apiVersion: xenorchestra/v1
kind: Network
metadata: {name: web}
spec:
  pool: lab
  description: Web tier
  interface: eth1
  vlan: 120
---
apiVersion: xenorchestra/v1
kind: VirtualMachine
forEach: 1..${var.count}
metadata: {name: "web-${each}", labels: {tier: web}}
waitFor: address
spec:
  pool: lab
  template: Ubuntu 24.04
  cpus: ${var.cpus}
  maxCpus: 8 # up to here, a change of cpus needs no restart
  memory: 4GiB
  autoPowerOn: true
  tags: [web]
  cloudConfig: |
    #cloud-config
    hostname: web-${each}
  disks:
    - {slot: 0, size: 10GiB, storage: Shared storage}
    - {slot: 1, size: 50GiB, storage: Shared storage, name: "web-${each} data"}
  nics:
    - {slot: 0, network: web}
  powerState: running
ownership: {nics: exclusive, tags: shared}
