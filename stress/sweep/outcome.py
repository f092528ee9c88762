"""How one run of a sweep went, and what that says of each of its faults. Pure."""

from collections.abc import Callable
from dataclasses import dataclass

from stress.record.summary import CheckResult
from stress.scenario.state import Differences, agreed, differences
from stress.sweep.planning import Run
from stress.sweep.results import Finding, Point, Status, SweepResults
from stress.sweep.tour import END_STATE, Attempt, Leg

MOST_KEYS_PASTED = 5


@dataclass(frozen=True)
class Outcome:
    legs: list[Leg]
    attempts: list[Attempt]
    failures: list[CheckResult]  # less the target's known ones; the earliest first
    doubt: str  # why it proves nothing, if it does not
    evidence: str
    excuse: Callable[[str, str], None]  # marks a check's failure as known, for a reason

    @property
    def tour(self) -> tuple[str, ...]:
        """The operations that began."""
        return tuple(leg.operation for leg in self.legs)

    def operation_at(self, t: float | None) -> str:
        begun = [leg for leg in self.legs if t is None or leg.start <= t]
        return (begun or self.legs[:1])[-1].operation

    def status_of(self, point: Point) -> Status:
        """In a run with no failure to blame on a fault."""
        attempt = self._attempt(point)
        if attempt and attempt.had_no_effect:
            return "no effect"
        ended = {leg.operation for leg in self.legs if leg.state is not None}
        if self.doubt or not attempt or not {attempt.operation, attempt.during} - {""} <= ended:
            return "inconclusive"
        return "passed" if attempt.is_delivered else "not reached"

    def suspects(self, run: Run, t: float | None) -> list[Point]:
        """Those injected, confirmed or not, by the end of the operation at `t`. The latest last.

        Harm may show long after its cause, so those of earlier operations count too.
        """
        so_far = self.tour[: self.tour.index(self.operation_at(t)) + 1]
        times = {
            index: min(each.began for each in attempt.injected)
            for index, point in enumerate(run.points)
            if (attempt := self._attempt(point)) and attempt.injected and not attempt.had_no_effect
            if (attempt.during or attempt.operation) in so_far
        }
        return [run.points[index] for index in sorted(times, key=times.__getitem__)]

    def unlike_the_clean_runs(self, results: SweepResults) -> Differences:
        """Of its last operation, since a wrong end state stops a run."""
        leg = self.legs[-1]
        states = [each.state for each in results.clean[leg.operation]]
        return differences(leg.state or {}, *agreed(states))

    def finding(self, failure: CheckResult, faults: list[Point], results: SweepResults) -> Finding:
        operation = self.operation_at(failure.t)
        unlike = self.unlike_the_clean_runs(results) if failure.name == END_STATE else {}
        return Finding(
            check=failure.name,
            detail=failure.detail,
            operation=operation,
            faults=faults,
            tour=list(self.tour[: self.tour.index(operation) + 1]),
            evidence=self.evidence,
            found_after_s=round(results.seconds, 1),
            ends_as={key: unlike[key][1] for key in list(unlike)[:MOST_KEYS_PASTED]},
        )

    def _attempt(self, point: Point) -> Attempt | None:
        wanted = point.operation, point.fault
        return next((a for a in self.attempts if (a.operation, a.fault) == wanted), None)
