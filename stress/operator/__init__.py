"""The reference operator. Start at `reconcile`, which is observe -> plan -> act."""
