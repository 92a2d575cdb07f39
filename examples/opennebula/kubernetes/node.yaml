# One node. The scheduler places it by its role.
apiVersion: invctl/v1
kind: Component
metadata: {name: node}
spec:
  required: [role, number]
  params: {memory: 4GiB, dataSize: 10GiB}
  documents:
    - apiVersion: opennebula/v1
      kind: VirtualMachine
      metadata: {name: "${param.name}"}
      let: {address: "${cidrhost(var.subnet, param.number)}"}
      waitFor: guest
      spec:
        cpu: 1
        vcpus: 2
        maxVcpus: 8                           # so vcpus can grow with no restart
        memory: ${param.memory}
        vmGroup: {group: k8s, role: "${param.role}"}
        disks:
          - {name: root, image: k8s-base, size: 20GiB}
          - {name: data, size: "${param.dataSize}"}
        nics: [{name: main, network: k8s, ip: "${let.address}", model: virtio}]
        context:
          NETWORK: "YES"
          TOKEN: "YES"
          REPORT_READY: "YES"
          SET_HOSTNAME: $NAME
          SSH_PUBLIC_KEY: $USER[SSH_PUBLIC_KEY]
          USERDATA_ENCODING: base64
          USER_DATA: {template: node.tftpl, with: {token: {env: JOIN_TOKEN}}, encode: base64}
