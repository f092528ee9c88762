"""What the `etcd-stress` command does with clusters."""
