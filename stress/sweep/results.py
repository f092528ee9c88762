"""What a sweep has learned and tried so far. `sweep.json` holds it, so that a sweep can resume."""

from dataclasses import dataclass, field
from typing import Literal

from stress.checks.results import count
from stress.scenario.state import State
from stress.sweep.tour import Fault

FORMAT = 1
MOST_FAULTS_NAMED = 3
# `suspected`: one of several in a run that failed, and not narrowed down. So it is not judged.
Status = Literal[
    "waiting", "passed", "failed", "suspected", "no effect", "not reached", "inconclusive"
]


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
    idle: list[int] = field(default_factory=list)  # the indexes of the writes that changed nothing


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
    narrowed: bool = True  # or else some of the faults may be innocent
    # Other checks that failed in the runs that found and narrowed it, each with its evidence.
    also: dict[str, str] = field(default_factory=dict)

    @property
    def title(self) -> str:
        if not self.faults:
            return f"{self.check} fails in {self.operation} with no fault"
        faults = " and ".join(map(str, self.faults))
        if len(self.faults) > MOST_FAULTS_NAMED:
            faults = f"{self.faults[-1]} and {len(self.faults) - 1} more"
        rate = f"in {self.failed} of {count(self.runs, 'run')}"
        return f"{self.check} fails with {faults}, {rate}" + ", not narrowed" * (not self.narrowed)


@dataclass(slots=True, kw_only=True)
class SweepResults:
    format: int = FORMAT
    tested: list[str] = field(default_factory=list)  # the flags that a resumption must repeat
    part: list[str] = field(default_factory=list)  # the flags that chose less than everything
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

    def add(self, finding: Finding) -> None:
        """It takes the place of its wider forms, also of one whose narrowing was interrupted."""
        faults = set(map(str, finding.faults))

        def is_wider(old: Finding) -> bool:
            is_open = not old.narrowed and old.check == finding.check
            return is_open and bool(faults) and faults <= set(map(str, old.faults))

        for old in filter(is_wider, self.findings):
            finding.also = old.also | finding.also
        self.findings = [*(old for old in self.findings if not is_wider(old)), finding]

    def with_no_fault(self, operation: str, check: str) -> Finding | None:
        alike = (f for f in self.findings if (f.operation, f.check) == (operation, check))
        return next((finding for finding in alike if not finding.faults), None)

    def times_with_no_fault(self, operation: str, check: str) -> int:
        finding = self.with_no_fault(operation, check)
        return finding.failed if finding else 0

    def distinct_findings(self) -> list[list[Finding]]:
        """Those that share operation, check and write are taken to have one cause."""
        groups: dict[object, list[Finding]] = {}
        for each in self.findings:
            writes = frozenset((point.operation, point.write) for point in each.faults)
            groups.setdefault((each.operation, each.check, writes), []).append(each)
        return list(groups.values())
