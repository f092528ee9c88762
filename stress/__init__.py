"""Stress tests for Kubernetes etcd operators."""
