# A VM that is installed from an ISO. Its disk is empty at first, so it boots from the CD, and after that from the disk.
#   invctl sandbox xenorchestra -- invctl apply -y -f examples/xenorchestra/install.yaml
# `--var installed=true` then takes the image out.
apiVersion: invctl/v1
kind: Inventory
metadata: {name: install}
spec:
  vars: {installed: false}
---
apiVersion: xenorchestra/v1
kind: VirtualMachine
metadata: {name: debian}
let:
  iso: '${var.installed ? null : "debian-13.iso"}'
spec:
  pool: lab
  template: Other install media
  cpus: 2
  memory: 2GiB
  disks:
    - {slot: 0, size: 20GiB}
  iso: ${let.iso}
  bootOrder: [disk, cdrom]
  nics:
    - {slot: 0, network: Management}
