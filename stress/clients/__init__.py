"""Kubernetes and etcd: the only importers of those libraries."""
