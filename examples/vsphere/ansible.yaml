# From nothing to an Ansible inventory: a database, and then web servers, each waited for until it can be reached.
#
#   invctl apply --yes -f examples/vsphere/ansible.yaml
#   invctl get -f examples/vsphere/ansible.yaml -o ansible > hosts.yaml
#
# The labels become the groups role_db, role_web and app_blog.
apiVersion: invctl/v1
kind: Inventory
metadata: {name: example-ansible}
spec:
  vars: {count: 2}
---
apiVersion: vsphere/v1
kind: VirtualMachine
metadata:
  name: blog-db
  labels: {app: blog, role: db}
spec:
  datacenter: DC0
  cluster: DC0_C0
  template: base
  customization:
    linux: {domain: example.com}
    nics:
      - {slot: 0, address: 198.51.100.10/24}
    gateway: 198.51.100.1
  powerState: running
waitFor: {port: 22}                      # until SSH answers
---
apiVersion: vsphere/v1
kind: VirtualMachine
forEach: 1..${var.count}
metadata:
  name: "blog-web-${each}"
  labels: {app: blog, role: web}
spec:
  datacenter: DC0
  cluster: DC0_C0
  template: base
  customization:                         # with no address, so it uses DHCP
    linux: {domain: example.com}
  powerState: running
waitFor: address                         # until VMware Tools reports one
after: [vm/blog-db]                      # made only once the database is up
