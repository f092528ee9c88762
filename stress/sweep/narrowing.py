"""Narrows a failure to the fewest of its run's faults."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

from stress.record.summary import CheckResult
from stress.sweep import planning
from stress.sweep.outcome import Outcome
from stress.sweep.planning import Run
from stress.sweep.results import Point, SweepResults
from stress.sweep.tour import END_STATE

T = TypeVar("T")


def bisect(suspects: Sequence[T], guess: int, fails: Callable[[list[T]], bool | None]) -> bool:
    """Calls `fails` with fewer and fewer. Returns whether it ended before that gave None.

    The likeliest suspects come first, and the cause is probably among the first `guess`.
    The shortest failing start of the list ends in one that is needed, and so on for the rest.
    """
    needed: list[T] = []
    rest = list(suspects)
    while rest:
        passing, failing = 0, len(rest)
        while failing - passing > 1:
            guesses = (n for n in (1, guess) if passing < n < failing and not needed)
            middle = next(guesses, (passing + failing) // 2)
            if (failed := fails([*needed, *rest[:middle]])) is None:
                return False
            passing, failing = (passing, middle) if failed else (middle, failing)
        needed, rest = [*needed, rest[failing - 1]], rest[: failing - 1]
        if rest and (failed := fails(needed)) is not False:
            return bool(failed)
    return True


class Narrowing:
    """`results` has the smallest form so far at all times, so an interruption loses nothing."""

    def __init__(
        self, results: SweepResults, play: Callable[[Run], Outcome], most_runs: int
    ) -> None:
        self._results = results
        self._play = play
        self._runs_left = most_runs
        self._tried: list[tuple[list[Point], bool]] = []  # the faults of a run, and if it failed

    def narrow(self, run: Run, outcome: Outcome, failure: CheckResult) -> None:
        suspects = outcome.suspects(run, failure.t)
        self.finding = replace(outcome.finding(failure, suspects, self._results), narrowed=False)
        self._results.add(self.finding)
        self._note(suspects, outcome, failure)
        near = sum(point.operation == self.finding.operation for point in suspects)
        # One cause tends to show at the same write with every kind of fault.
        blamed = {(p.operation, p.write) for p in self._results.points if p.status == "failed"}
        latest_first = suspects[::-1]
        likeliest = sorted(latest_first, key=lambda p: (p.operation, p.write) not in blamed)
        is_complete = bisect(likeliest, near, lambda points: self._fails(points, spare=1))
        self._fails(self.finding.faults, spare=0)
        finding = self.finding
        # If it fails only now and then, a run that passed has cleared nothing.
        is_steady = finding.failed == finding.runs > 1
        finding.narrowed = len(finding.faults) == 1 or (is_complete and is_steady)
        for point in finding.faults:
            point.status = "failed" if finding.narrowed else "suspected"

    def _fails(self, points: Sequence[Point], spare: int) -> bool | None:
        if self._runs_left <= spare:
            return None
        self._runs_left -= 1
        finding = self.finding
        run = planning.run_for(points, self._results, reaching=finding.operation)
        outcome = self._play(run)
        again = next((each for each in outcome.failures if self._is_it(each, outcome)), None)
        # A run is evidence only about the faults that it had.
        faults = outcome.suspects(run, again.t if again else None)
        if again and faults and set(map(str, faults)) < set(map(str, finding.faults)):
            self.finding = replace(
                outcome.finding(again, faults, self._results),
                found_after_s=finding.found_after_s,
                narrowed=False,
            )
            self._results.add(self.finding)
        self._note(faults, outcome, again)
        return bool(again and faults)

    def _is_it(self, failure: CheckResult, outcome: Outcome) -> bool:
        operation = outcome.operation_at(failure.t)
        return (
            failure.name == self.finding.check
            and (failure.name != END_STATE or operation == self.finding.operation)
            and not self._results.times_with_no_fault(operation, failure.name)
        )

    def _note(self, faults: list[Point], outcome: Outcome, failure: CheckResult | None) -> None:
        finding = self.finding
        for other in outcome.failures:
            is_old = self._results.times_with_no_fault(outcome.operation_at(other.t), other.name)
            if other.name != finding.check and not is_old:
                finding.also.setdefault(other.name, outcome.evidence)
        if failure or not outcome.doubt:
            self._tried.append((faults, bool(failure)))
        wanted = sorted(map(str, finding.faults))
        alike = [failed for had, failed in self._tried if sorted(map(str, had)) == wanted]
        finding.failed, finding.runs = sum(alike), len(alike)
