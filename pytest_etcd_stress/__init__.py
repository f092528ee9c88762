"""The pytest plugin of etcd-stress.

Every pytest run on the machine imports this package, and `stress` is a name that other projects
use. So nothing here imports `stress` until an option or a scenario asks for the harness.
"""
