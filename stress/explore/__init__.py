"""Generates schedules of edits and faults, plays them, and shrinks those that fail."""

from stress.explore.player import Player

__all__ = ["Player"]
