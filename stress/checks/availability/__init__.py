"""Whether the cluster served. A slow machine or a broken Kubernetes excuses these."""
