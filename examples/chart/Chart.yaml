apiVersion: v2
name: etcd
description: etcd as a StatefulSet, which a hook resizes and restarts one member at a time
version: 0.1.0
kubeVersion: ">=1.27.0-0"
