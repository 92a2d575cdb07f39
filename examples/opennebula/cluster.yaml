# A cluster with its hosts, datastores and a network. A membership can be declared at either end.
#
#   invctl sandbox opennebula -- invctl apply -f examples/opennebula/cluster.yaml --yes
apiVersion: invctl/v1
kind: Inventory
metadata: {name: compute-cluster}
spec:
  vars:
    hosts: [kvm-01, kvm-02, kvm-03]
---
apiVersion: opennebula/v1
kind: Cluster
metadata: {name: compute}
spec:
  reservedMemory: 10%
  hosts: ${var.hosts}
  datastores: [compute-system, default]   # `default` is built in: it joins, and stays in cluster 0 too
ownership:
  hosts: exclusive                        # a host that somebody adds by hand is sent back to cluster 0
  datastores: shared
---
apiVersion: opennebula/v1
kind: Host
forEach: ${var.hosts}
metadata: {name: "${each}"}
spec:
  driver: kvm
  reservedCpu: -100%                      # overcommit two to one
  attributes: {RACK: a1}
---
apiVersion: opennebula/v1
kind: Datastore
metadata: {name: compute-system}
spec: {type: system, transferDriver: shared}
---
apiVersion: opennebula/v1
kind: VirtualNetwork
metadata: {name: compute-vlan}
spec:
  clusters: [compute]
  driver: 802.1Q
  physicalDevice: bond0
  vlanId: 120
  gateway: 192.0.2.1
  addressRanges:
    - {ip: 192.0.2.10, size: 200}
