"""The quorum watcher, the load and the cgroup sampler, which run in a container beside the node."""
