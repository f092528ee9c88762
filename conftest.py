"""The fixtures, markers and options come from the installed plugin, `stress.plugin`."""

collect_ignore = ["reports"]
