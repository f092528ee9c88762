"""The fixtures, markers and options come from the installed plugin, `pytest_etcd_stress`."""

collect_ignore = ["reports"]
