"""`etcd-stress init`: writes a target by looking at an operator and trying it."""
