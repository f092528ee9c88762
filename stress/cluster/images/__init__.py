"""The images that a run needs. `source` alone chooses between stock and built ones."""
