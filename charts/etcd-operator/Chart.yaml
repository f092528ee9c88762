apiVersion: v2
name: etcd-operator
description: The reference etcd operator of etcd-stress
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.26.0-0"
