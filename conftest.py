"""The fixtures, markers and options come from the installed plugin, `stress.plugin`."""

# A checkout's own tests that need no cluster run apart from the tiers: see `make unit`.
collect_ignore = ["bench", "reports"]
