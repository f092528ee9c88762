"""Plays generated schedules until the time is up, and shrinks those that fail."""

import itertools
import time
from collections.abc import Callable
from dataclasses import dataclass

from stress import progress
from stress.explore.findings import Finding, Results
from stress.explore.generator import Generator, Plan
from stress.explore.runner import Outcome
from stress.explore.schedule import Schedule
from stress.explore.shrinker import Failure, Shrinker, Shrunk
from stress.targets.target import Target


@dataclass(frozen=True, kw_only=True)
class Limits:
    explore_s: float  # no schedule begins after it
    shrink_s: float  # for each finding
    findings: int | None


@dataclass(kw_only=True)
class Exploration:
    target: Target
    generator: Generator
    limits: Limits
    results: Results
    play: Callable[[str, Schedule], Outcome]
    play_candidate: Callable[[str, Schedule], Outcome]
    save: Callable[[], object]
    clock: Callable[[], float] = time.monotonic

    def run(self) -> None:
        started = self.clock()
        for number in itertools.count(1):
            plan = self.generator.draw()
            outcome = self.play(str(number), plan.schedule)
            self._count(number, plan, outcome)
            self._follow_up(number, plan.schedule, outcome, self.clock() - started)
            self.save()
            enough = len(self.results.findings) == self.limits.findings
            if enough or self.clock() - started >= self.limits.explore_s:
                return

    def _count(self, number: int, plan: Plan, outcome: Outcome) -> None:
        results = self.results
        results.pairs.update(dict.fromkeys(plan.pairs, 0))
        results.pairs.update(each.pair for each in outcome.played if each.pair)
        results.steps += len(outcome.played)
        results.missed += [
            f"schedule {number}, {each.step}: {each.missed}"
            for each in outcome.played
            if each.missed
        ]

    def _follow_up(self, number: int, schedule: Schedule, outcome: Outcome, now_s: float) -> None:
        check = next((check.name for check in outcome.failed_checks), "")
        failure, findings = outcome.failure(check), self.results.findings
        if not failure:
            return
        if known := next((each for each in findings if each.accounts_for(check, schedule)), None):
            progress.say(f"  the same as finding {findings.index(known) + 1}")
            known.seen_in.append(number)
            return
        finding = Finding(check, now_s, [number], Shrunk(schedule, failure))
        findings.append(finding)
        self.save()
        self._shrink(finding)
        for earlier in findings[:-1]:
            if finding.repeats(earlier):
                earlier.seen_in.append(number)
                findings.pop()
                return

    def _shrink(self, finding: Finding) -> None:
        tries = itertools.count(1)

        def play(candidate: Schedule) -> Failure | None:
            name = f"{finding.seen_in[0]}-shrink-{next(tries)}"
            return self.play_candidate(name, candidate).failure(finding.check)

        def keep(shrunk: Shrunk) -> None:
            finding.shrunk = shrunk
            self.save()

        progress.say(f"shrinking the failure of {finding.check}")
        shrinker = Shrinker(self.target, play, keep, self.limits.shrink_s, self.clock)
        shrinker.shrink(finding.shrunk.schedule, finding.shrunk.failure)
