# Membership is stated at both ends: the cluster names one host, and the other host and the datastore name the cluster.
apiVersion: invctl/v1
kind: Inventory
metadata: {name: demo}
---
apiVersion: opennebula/v1
kind: Cluster
metadata: {name: dev}
spec: {hosts: [node-a]}
---
apiVersion: opennebula/v1
kind: Host
metadata: {name: node-a}
spec: {driver: dummy}
---
apiVersion: opennebula/v1
kind: Host
metadata: {name: node-b}
spec: {driver: dummy, cluster: dev}
---
apiVersion: opennebula/v1
kind: Datastore
metadata: {name: images}
spec: {type: image, driver: dummy, transferDriver: dummy, clusters: [dev]}
