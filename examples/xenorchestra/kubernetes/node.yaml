apiVersion: invctl/v1
kind: Component
metadata: {name: node}
spec:
  required: [role, number] # server or agent, and its address within the subnet
  params: {cpus: 2, memory: 4GiB}
  documents:
    - apiVersion: xenorchestra/v1
      kind: VirtualMachine
      metadata: {name: "${param.name}"}
      let:
        address: ${cidrhost(var.subnet, param.number)}
        first: ${cidrhost(var.subnet, 11)}
        host: ${element(var.hosts, param.number)}
        port: '${param.role == "server" ? 6443 : 10250}'
      waitFor: {port: "${let.port}"}
      spec:
        pool: lab
        template: Ubuntu 24.04
        cpus: ${param.cpus}
        memory: ${param.memory}
        # A pool has no anti-affinity of its own, so the nodes prefer the hosts in turn. Xen Orchestra's
        # load balancer can enforce it, if its plan lists this tag under anti-affinity.
        affinityHost: ${let.host}
        tags: ["k3s-${param.role}"]
        autoPowerOn: true
        disks:
          - {slot: 0, size: 30GiB, storage: Shared storage}
        nics:
          - {slot: 0, network: kubernetes}
        cloudConfig:
          template: user-data.tftpl
          with: {token: {env: JOIN_TOKEN}}
        networkConfig: {template: network.tftpl}
