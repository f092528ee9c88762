"""Plays generated schedules until the time is up, and shrinks those that fail."""

import itertools
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

from stress import progress
from stress.explore.findings import ExplorationResults, Finding
from stress.explore.generator import Generator, GeneratorPlan
from stress.explore.runner import Outcome
from stress.explore.schedule import Schedule
from stress.explore.shrinker import Failure, Shrinker, Shrunk, Undecided
from stress.targets.target import Target


@dataclass(frozen=True, kw_only=True)
class ExplorationLimits:
    explore_s: float  # no schedule begins after it
    shrink_s: float  # for each finding
    findings: int | None


@dataclass(kw_only=True)
class Exploration:
    target: Target
    generator: Generator
    limits: ExplorationLimits
    results: ExplorationResults
    play: Callable[[str, Schedule], Outcome]
    play_candidate: Callable[[str, Schedule], Outcome]
    save: Callable[[], object]
    clock: Callable[[], float] = time.monotonic
    _started: float = field(default=0.0, init=False)

    def run(self) -> None:
        self._started = self.clock()
        for number in itertools.count(1):
            plan = self.generator.draw()
            outcome = self.play(str(number), plan.schedule)
            self._count(number, plan, outcome)
            self._follow_up(number, plan.schedule, outcome)
            self.save()
            if self._has_enough or self._time_is_up:
                return

    @property
    def _has_enough(self) -> bool:
        return len(self.results.findings) == self.limits.findings

    @property
    def _time_is_up(self) -> bool:
        return self.clock() - self._started >= self.limits.explore_s

    def _count(self, number: int, plan: GeneratorPlan, outcome: Outcome) -> None:
        results = self.results
        results.pairs.update(dict.fromkeys(plan.pairs, 0))
        results.pairs.update(each.pair for each in outcome.played if each.pair)
        results.steps += len(outcome.played)
        results.missed += [
            f"schedule {number}, {each.step}: {each.missed}"
            for each in outcome.played
            if each.missed
        ]

    def _follow_up(self, number: int, schedule: Schedule, outcome: Outcome) -> None:
        """Every failed check needs a finding that fails it too, or one bug could hide another."""
        now_s, failures = self.clock() - self._started, outcome.failures()
        explained: set[str] = set()
        for index, known in enumerate(self.results.findings, 1):
            if known.check in failures and known.accounts_for(schedule):
                progress.say(f"  {known.check}: the same as finding {index}")
                known.seen_in.append(number)
                explained |= known.checks
        for check, failure in failures.items():
            if check not in explained and not self._has_enough:
                finding = Finding(check, now_s, [number], Shrunk(schedule, failure))
                finding = self._add(finding, shrink=not (explained and self._time_is_up))
                if number not in finding.seen_in:
                    finding.seen_in.append(number)
                explained |= finding.checks

    def _add(self, finding: Finding, shrink: bool) -> Finding:
        """Returns an earlier one if this shrinks to it."""
        findings = self.results.findings
        findings.append(finding)
        self.save()
        if shrink:
            self._shrink(finding)
        for earlier in findings[:-1]:
            if finding.repeats(earlier):
                findings.pop()
                return earlier
        return finding

    def _shrink(self, finding: Finding) -> None:
        tries, needs_a_step = itertools.count(1), finding.shrunk.failure.begun > 0
        failed_together: dict[Schedule, set[str]] = defaultdict(set)

        def play(candidate: Schedule) -> Failure | None:
            name = f"{finding.seen_in[0]}-{finding.check}-{next(tries)}"
            outcome = self.play_candidate(name, candidate)
            # A cluster that never came up says nothing of what the steps do to one.
            if not outcome.decides(finding.check) or (needs_a_step and not outcome.played):
                raise Undecided
            failures = outcome.failures()
            if finding.check in failures:
                failed_together[candidate].update(failures)
            return failures.get(finding.check)

        def keep(shrunk: Shrunk) -> None:
            finding.shrunk, finding.wake = shrunk, failed_together[shrunk.schedule]
            self.save()

        progress.say(f"shrinking the failure of {finding.check}")
        shrinker = Shrinker(self.target, play, keep, self.limits.shrink_s, self.clock)
        shrinker.shrink(finding.shrunk.schedule, finding.shrunk.failure)
