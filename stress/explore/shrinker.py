"""Cuts a failing schedule down within a time budget, allowing for failures that come and go."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace

from stress.explore.candidates import candidates
from stress.explore.schedule import Schedule
from stress.targets.target import Target

RATE_RUNS = 5
MISSES_ALLOWED = 1  # of those, in a schedule that counts as reliable
WARY_FAILURES = 3  # in a row, once a single failure has proved to be luck
PATIENT_TRIES = 4  # for each candidate, where no schedule fails reliably
UNDECIDED_ALLOWED = 2  # in a search, runs of one candidate that are simply made again


class Undecided(Exception):
    """A run shows neither that the check fails nor that it holds."""


@dataclass(frozen=True, slots=True)
class Failure:
    """One run's failure of the check that is being followed."""

    detail: str
    evidence: str  # its folder
    begun: int  # how many steps came before its moment
    skipped: frozenset[int] = frozenset()


@dataclass(frozen=True, slots=True)
class Shrunk:
    """The rate counts only runs made to measure it: those that chose it had to fail."""

    schedule: Schedule
    failure: Failure
    failed: int = 0
    runs: int = 0
    undecided: int = 0  # further runs, which count neither way

    @property
    def reliable(self) -> bool:
        return self.runs == RATE_RUNS and self.runs - self.failed <= MISSES_ALLOWED

    @property
    def rate(self) -> str:
        rate = f"failed {self.failed} of {self.runs}" if self.runs else "rate not measured"
        return f"{rate}, with {self.undecided} more inconclusive" if self.undecided else rate


class Shrinker:
    """`play` may raise `Undecided`. `keep` hears of each better result, in case of a kill."""

    def __init__(
        self,
        target: Target,
        play: Callable[[Schedule], Failure | None],
        keep: Callable[[Shrunk], None],
        budget_s: float,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._target = target
        self._play = play
        self._keep = keep
        self._clock = clock
        self._deadline = clock() + budget_s
        self._runs: dict[Schedule, list[Failure | None]] = defaultdict(list)
        self._undecided: Counter[Schedule] = Counter()

    def shrink(self, schedule: Schedule, failure: Failure) -> Shrunk:
        """The budget bounds the search. A measuring that has begun is finished."""
        # Most failures are steady, so at first one run decides each candidate.
        trail = self._descend(Shrunk(schedule, failure), failures=1, tries=1, keep=self._keep)
        best = self._measure(trail[-1], self._keep)
        if not best.reliable:
            best = self._steadier(trail[:-1]) or self._flaky_but_smaller(best)
        self._keep(best)
        return best

    def _steadier(self, trail: list[Shrunk]) -> Shrunk | None:
        """A lucky run may have let a cut through: go back to before it, and on more warily."""
        for earlier in reversed(trail):
            if not self._fails(earlier.schedule, WARY_FAILURES, WARY_FAILURES + MISSES_ALLOWED):
                continue
            *_, smallest = self._descend(earlier, WARY_FAILURES, WARY_FAILURES)
            for each in dict.fromkeys((smallest, earlier)):
                if (measured := self._measure(each)).reliable:
                    return measured
                if not self._has_time():
                    return None
        return None

    def _flaky_but_smaller(self, best: Shrunk) -> Shrunk:
        *_, smallest = self._descend(best, failures=1, tries=PATIENT_TRIES)
        return best if smallest is best else self._measure(smallest)

    def _descend(
        self,
        first: Shrunk,
        failures: int,
        tries: int,
        keep: Callable[[Shrunk], None] = lambda _: None,
    ) -> list[Shrunk]:
        trail = [first]
        while True:
            schedule, failure = trail[-1].schedule, trail[-1].failure
            for candidate in candidates(schedule, self._target, failure.begun, failure.skipped):
                if again := self._fails(candidate, failures, tries):
                    trail.append(Shrunk(candidate, again))
                    keep(trail[-1])
                    break
            else:
                return trail

    def _fails(self, schedule: Schedule, failures: int, tries: int) -> Failure | None:
        """Its last failure, if it fails so often in so many tries. Earlier runs count."""
        runs = self._runs[schedule]
        while runs.count(None) <= tries - failures:
            if len(seen := list(filter(None, runs))) >= failures:
                return seen[-1]
            if not self._has_time() or self._undecided[schedule] > UNDECIDED_ALLOWED:
                break
            try:
                runs.append(self._play(schedule))
            except Undecided:
                self._undecided[schedule] += 1
        return None

    def _measure(self, of: Shrunk, keep: Callable[[Shrunk], None] = lambda _: None) -> Shrunk:
        so_far = Shrunk(of.schedule, of.failure)
        while max(so_far.runs, so_far.undecided) < RATE_RUNS:
            try:
                failure = self._play(of.schedule)
            except Undecided:
                so_far = replace(so_far, undecided=so_far.undecided + 1)
            else:
                self._runs[of.schedule].append(failure)
                so_far = replace(
                    so_far,
                    failure=failure or so_far.failure,
                    failed=so_far.failed + bool(failure),
                    runs=so_far.runs + 1,
                )
            keep(so_far)
        return so_far

    def _has_time(self) -> bool:
        return self._clock() < self._deadline
