# An appliance from an OVA, with its networks mapped and its properties set.
# gateway.ova has no real disk, so only the sandbox takes it. For one on a web server, write url in place of file.
apiVersion: invctl/v1
kind: Inventory
metadata: {name: example-appliance}
---
apiVersion: vsphere/v1
kind: VirtualMachine
metadata: {name: gateway}
spec:
  datacenter: DC0
  cluster: DC0_C0
  datastore: LocalDS_0
  ovf:
    file: gateway.ova
    configuration: large
    networks: {Outside: VM Network, Inside: DC0_DVPG0}
  vAppProperties:
    hostname: gateway.example.com
    ssh: "true"
    login: {file: sandbox-password.txt}
  powerState: running
ownership: {vAppProperties: initial}     # the appliance reads them only at its first start
waitFor: address
