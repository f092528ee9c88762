"""From a record to verdicts. Pure: nothing here opens a file or a socket."""

from stress.checks.availability.gaps import Gap, write_gaps
from stress.checks.judge import STANDING_CHECKS, judge
from stress.checks.metrics import measure
from stress.checks.results import (
    Check,
    Findings,
    Results,
    Violation,
    failed,
    inconclusive,
    of_kind,
    passed,
)
from stress.model.elections import Election, elections
from stress.model.faults import FaultSpan, fault_spans
from stress.model.lanes import LaneSpan, member_lanes
from stress.model.record import Record
from stress.record.summary import CheckResult

__all__ = [
    "STANDING_CHECKS",
    "Check",
    "CheckResult",
    "Election",
    "FaultSpan",
    "Findings",
    "Gap",
    "LaneSpan",
    "Record",
    "Results",
    "Violation",
    "elections",
    "failed",
    "fault_spans",
    "inconclusive",
    "judge",
    "measure",
    "member_lanes",
    "of_kind",
    "passed",
    "write_gaps",
]
