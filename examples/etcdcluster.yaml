apiVersion: operator.etcd.io/v1alpha1
kind: EtcdCluster
metadata:
  name: example
spec:
  size: 3
  version: v3.5.16
  storageSpec:
    volumeSizeRequest: 1Gi
