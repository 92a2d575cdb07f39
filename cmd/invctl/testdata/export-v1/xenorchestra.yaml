apiVersion: xenorchestra/v1
kind: Network
metadata:
  name: Management
  id: a96a619a-e92b-4045-996a-40d3e25112af
spec:
  pool: lab
  interface: eth0
  mtu: 1500
---
apiVersion: xenorchestra/v1
kind: Network
metadata:
  name: Trunk
  id: 9f4cbbb7-ea8a-42e7-a75d-f4eab45bf460
spec:
  pool: lab
  interface: eth1
  mtu: 1500
---
apiVersion: xenorchestra/v1
kind: Network
metadata:
  name: playground
  id: 6df7b2c1-2edd-4451-b144-f5574beae75d
spec:
  pool: lab
  mtu: 1500
---
apiVersion: xenorchestra/v1
kind: Network
metadata:
  name: web
  id: 24382a68-6bc9-47d0-9121-5ad9918ce4fc
spec:
  pool: lab
  description: Web tier
  interface: eth1
  vlan: 120
  mtu: 1500
---
apiVersion: xenorchestra/v1
kind: User
metadata:
  name: admin@example.test
  id: 5c4e6166-9aaf-41ce-ae49-0abeeefcfe1d
spec:
  permission: admin
---
apiVersion: xenorchestra/v1
kind: Group
metadata:
  name: developers
  id: fac48334-7e0c-4c8e-be73-78c90245b00b
---
apiVersion: xenorchestra/v1
kind: ResourceSet
metadata:
  name: development
  id: YYAEUQ5KBSR
spec:
  subjects: [developers]
  objects: [Shared storage, Ubuntu 24.04, playground]
  limits: {cpus: 32, memory: 64GiB, disk: 1TiB}
  shareByDefault: false
  tags: [development]
---
apiVersion: xenorchestra/v1
kind: CloudConfig
metadata:
  name: development-base
  id: d6e95eb9-d7cc-45ce-a18e-bfb98de57264
spec:
  type: user
---
apiVersion: xenorchestra/v1
kind: VirtualMachine
metadata:
  name: runner
  id: 530f68df-296c-4b76-846d-ca0202a8926b
spec:
  pool: lab
  description: Build runner
  cpus: 2
  memory: 2GiB
  autoPowerOn: false
  highAvailability: disabled
  disks:
    - {slot: 0, size: 20GiB, storage: Local storage, name: Ubuntu 24.04 root}
  nics:
    - {slot: 0, network: Management, mac: ae:5c:0d:00:00:07}
  powerState: running
---
apiVersion: xenorchestra/v1
kind: VirtualMachine
metadata:
  name: web-1
  id: 8ea3c41a-3978-4787-b8d8-a011580fcfd6
spec:
  pool: lab
  cpus: 2
  maxCpus: 8
  memory: 4GiB
  autoPowerOn: true
  highAvailability: disabled
  tags: [web]
  disks:
    - {slot: 0, size: 10GiB, storage: Shared storage, name: Ubuntu 24.04 root}
    - {slot: 1, size: 50GiB, storage: Shared storage, name: web-1 data}
  nics:
    - {slot: 0, network: web, mac: ae:5c:0d:00:00:0d}
  powerState: running
---
apiVersion: xenorchestra/v1
kind: VirtualMachine
metadata:
  name: web-2
  id: 2e458dc4-dbc4-461b-95f4-e5603e7e8aa1
spec:
  pool: lab
  cpus: 2
  maxCpus: 8
  memory: 4GiB
  autoPowerOn: true
  highAvailability: disabled
  tags: [web]
  disks:
    - {slot: 0, size: 10GiB, storage: Shared storage, name: Ubuntu 24.04 root}
    - {slot: 1, size: 50GiB, storage: Shared storage, name: web-2 data}
  nics:
    - {slot: 0, network: web, mac: ae:5c:0d:00:00:0f}
  powerState: running
---
apiVersion: xenorchestra/v1
kind: VirtualMachine
metadata:
  name: web-3
  id: 71724951-0897-44b5-9cbc-25be0d7e08e2
spec:
  pool: lab
  cpus: 2
  maxCpus: 8
  memory: 4GiB
  autoPowerOn: true
  highAvailability: disabled
  tags: [web]
  disks:
    - {slot: 0, size: 10GiB, storage: Shared storage, name: Ubuntu 24.04 root}
    - {slot: 1, size: 50GiB, storage: Shared storage, name: web-3 data}
  nics:
    - {slot: 0, network: web, mac: ae:5c:0d:00:00:0b}
  powerState: running
---
apiVersion: xenorchestra/v1
kind: ACL
metadata:
  name: acl-af56375728cad9eef38fb9daebcf14c940f0b4450633af796b8e310d848d8df8
  id: af56375728cad9eef38fb9daebcf14c940f0b4450633af796b8e310d848d8df8
spec:
  subject: developers
  object: lab
  action: viewer
