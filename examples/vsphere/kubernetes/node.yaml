apiVersion: invctl/v1
kind: Component
metadata: {name: node}
spec:
  required: [host, role]                 # its number in the subnet, and server or agent
  params:
    first: false
    memory: 4GiB
    disks: [{slot: "scsi0:0", size: 20GiB}]
  documents:
    - apiVersion: vsphere/v1
      kind: VirtualMachine
      metadata: {name: "${param.name}"}
      let:
        network:
          version: 2
          ethernets:
            nic0:
              match: {name: "e*"}
              addresses: ['${cidrhost(var.subnet, param.host)}/${split("/", var.subnet)[1]}']
              routes: [{to: default, via: "${cidrhost(var.subnet, 1)}"}]
              nameservers: {addresses: ["${cidrhost(var.subnet, 1)}"]}
        metaData: '${yamlencode({"instance-id" = param.name, "local-hostname" = param.name, network = let.network})}'
      spec:
        datacenter: DC0
        folder: kubernetes
        cluster: DC0_C0
        datastore: LocalDS_0
        template: ${var.image}
        memory: ${param.memory}
        disks: ${param.disks}
        nics: [{slot: 0, network: DC0_DVPG0}]
        extraConfig: {disk.EnableUUID: "TRUE"}     # for vSphere's storage driver
        cloudInit:
          metaData: ${let.metaData}
          userData:
            template: node.tftpl
            with: {token: {env: JOIN_TOKEN}}
        powerState: running
      ownership: {disks: shared}
      waitFor: {port: 22}
