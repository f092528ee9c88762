"""What a sweep has learned and tried so far. `sweep.json` holds it, so that a sweep can resume."""

from dataclasses import dataclass, field
from typing import Literal

from stress.scenario.state import State
from stress.sweep.tour import Fault

FORMAT = 1
Status = Literal["waiting", "passed", "failed", "no effect", "not reached", "inconclusive"]


@dataclass(slots=True)
class Point:
    """One fault at one place in one operation."""

    operation: str
    kind: str
    write: str = ""
    nth: int = 1
    status: Status = "waiting"
    tries: int = 0

    @property
    def fault(self) -> Fault:
        return Fault(self.kind, self.write, self.nth)

    def __str__(self) -> str:
        return f"{self.operation}: {self.fault}"


@dataclass(slots=True)
class CleanRun:
    """One operation, with no fault."""

    writes: list[str]
    state: State
    seconds: float


@dataclass(slots=True, kw_only=True)
class Finding:
    check: str
    detail: str
    operation: str  # in which it failed
    faults: list[Point]  # the fewest with which it did; none if it needs none
    tour: list[str]  # the operations of that run
    evidence: str  # its folder, inside the sweep's
    found_after_s: float
    ends_as: State = field(default_factory=dict)  # what a clean run has, where this one differed
    failed: int = 1  # of the runs with just these faults
    runs: int = 1


@dataclass(slots=True, kw_only=True)
class SweepResults:
    format: int = FORMAT
    tested: list[str] = field(default_factory=list)  # the flags that a resumption must repeat
    operations: list[str] = field(default_factory=list)  # that get faults
    kinds: list[str] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)  # operations, each with the reason
    clean: dict[str, list[CleanRun]] = field(default_factory=dict)
    planned: bool = False
    points: list[Point] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    runs: int = 0
    seconds: float = 0.0

    def count(self, *statuses: Status) -> int:
        return sum(point.status in statuses for point in self.points)
