"""Event types, the run folder, and format versions."""

FORMAT = 1


class RecordError(Exception):
    """A record that cannot be read."""
