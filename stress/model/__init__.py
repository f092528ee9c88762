"""From a record to what happened, and why. Pure, and with no verdicts."""

from stress.model.excuses import Excuse, excused, excuses
from stress.model.history import History, history_of
from stress.model.machine import Machine, machine_of
from stress.model.time import Span, When
from stress.record.effects import Effects

__all__ = [
    "Effects",
    "Excuse",
    "History",
    "Machine",
    "Span",
    "When",
    "excused",
    "excuses",
    "history_of",
    "machine_of",
]
