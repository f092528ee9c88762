"""What clients do to a cluster."""
