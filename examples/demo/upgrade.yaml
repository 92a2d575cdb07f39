# Two VMs that were made without an option that applies only at creation. --var destroyDrive=true states it.
apiVersion: invctl/v1
kind: Inventory
metadata: {name: demo}
spec:
  vars: {description: first, destroyDrive: null}
---
apiVersion: xenorchestra/v1
kind: VirtualMachine
forEach: 1..2
metadata: {name: "app-${each}"}
spec:
  pool: lab
  template: Ubuntu 24.04
  description: ${var.description}
  cloudConfig: "#cloud-config\n"
  destroyCloudConfigVdiAfterBoot: ${var.destroyDrive?}
  powerState: running
