# One VM, set up by cloud-init. Try it:
#   invctl sandbox xenorchestra -- invctl apply -y -f examples/xenorchestra/cloud-init.yaml
apiVersion: invctl/v1
kind: Inventory
metadata: {name: cloud-init}
spec:
  vars: {description: Build runner, memory: 2GiB}
---
apiVersion: xenorchestra/v1
kind: VirtualMachine
metadata: {name: runner}
spec:
  pool: lab
  template: Ubuntu 24.04
  description: ${var.description}
  cpus: 2
  memory: ${var.memory}
  affinityHost: ${var.host?} # only with --var host=lab-1
  # These two apply only at creation. Editing them later gives a warning, never a new VM.
  cloudConfig: |
    #cloud-config
    hostname: runner
    packages: [git, make]
  destroyCloudConfigVdiAfterBoot: true
  disks:
    - {slot: 0, size: 20GiB}
  nics:
    - {slot: 0, network: Management}
  powerState: running
