"""Record to verdicts. Pure: nothing here opens a file or a socket."""

from stress.checks.elections import Election, elections
from stress.checks.faults import FaultSpan, fault_spans
from stress.checks.gaps import Gap, write_gaps
from stress.checks.judge import STANDING_CHECKS, judge
from stress.checks.lanes import LaneSpan, member_lanes
from stress.checks.metrics import measure
from stress.checks.record import Record
from stress.checks.results import Check, Results, failed, inconclusive, passed
from stress.record.summary import CheckResult

__all__ = [
    "STANDING_CHECKS",
    "Check",
    "CheckResult",
    "Election",
    "FaultSpan",
    "Gap",
    "LaneSpan",
    "Record",
    "Results",
    "elections",
    "failed",
    "fault_spans",
    "inconclusive",
    "judge",
    "measure",
    "member_lanes",
    "passed",
    "write_gaps",
]
