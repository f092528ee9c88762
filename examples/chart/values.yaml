size: 3

image:
  repository: gcr.io/etcd-development/etcd
  tag: v3.5.16

# More flags for etcd. A change restarts the members one at a time.
options: []

cpuRequest: 50m

volume:
  size: 1Gi
  storageClassName: ""

# Runs files/converge.py, which needs only Python's standard library.
hookImage: python:3.13-slim

clusterDomain: cluster.local
