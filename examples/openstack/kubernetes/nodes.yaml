apiVersion: openstack/v1
kind: ServerGroup
forEach: [control, worker]
metadata: {name: "kubernetes-${each}"}
spec: {policy: soft-anti-affinity}   # anti-affinity, if there is a host for each and one to spare
---
apiVersion: invctl/v1
kind: Component
metadata: {name: node}
spec:
  required: [role, host]
  documents:
    - apiVersion: openstack/v1
      kind: Server
      metadata: {name: "${param.name}", labels: {role: "${param.role}"}}
      let: {address: "${cidrhost(var.cidr, param.host)}"}
      waitFor: {port: 22}
      spec:
        image: newest:${var.image}
        rootVolumeSize: 20GiB
        flavor: ${var.flavor}
        serverGroup: kubernetes-${param.role}
        nics: [{network: kubernetes, address: "${let.address}"}]
        securityGroups: [kubernetes]
        userData:
          template: node.tftpl
          with:
            token: {env: K3S_TOKEN}
            publicAPI: {addressOf: FloatingIP/api}
    - apiVersion: openstack/v1
      kind: FloatingIP
      metadata: {name: "${param.name}"}
      spec: {network: "${var.external}", server: "${param.name}"}
---
apiVersion: invctl/v1
kind: Use
forEach: 1..${var.controls}
let: {host: "${10 + each}"}
metadata: {name: "control-${each}"}
spec: {component: node, params: {role: control, host: "${let.host}"}}
---
apiVersion: invctl/v1
kind: Use
forEach: 1..${var.workers}
let: {host: "${20 + each}"}
metadata: {name: "worker-${each}"}
after: [PoolMember/control-1]
spec: {component: node, params: {role: worker, host: "${let.host}"}}
