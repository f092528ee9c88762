"""A kind cluster of the harness's own."""
