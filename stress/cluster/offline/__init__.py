"""For a machine with no engine or registry: a private engine, and images built from packages."""
