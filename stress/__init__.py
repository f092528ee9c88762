"""Stress tests for Kubernetes etcd operators."""

from pkgutil import extend_path

# Once installed, this package would hide a project's own folder `stress` that has no __init__.py.
__path__ = extend_path(__path__, __name__)
