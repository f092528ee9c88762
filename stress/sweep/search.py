"""Learns the clean runs, plays the faults, and narrows each failure to the fewest of them."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, replace

from stress import progress
from stress.record.summary import CheckResult
from stress.scenario.state import agreed, differences
from stress.sweep import planning
from stress.sweep.planning import Run
from stress.sweep.results import CleanRun, Finding, Point, Status, SweepResults
from stress.sweep.tour import END_STATE, Attempt, Leg

MOST_TRIES = 2
MOST_CLEAN_ROUNDS = 5
CLEAN_RUNS_DIFFER = "runs with no fault differ in this too"


@dataclass(frozen=True)
class Outcome:
    legs: list[Leg]
    attempts: list[Attempt]
    failures: list[CheckResult]  # less the target's known ones; the earliest first
    doubt: str  # why it proves nothing, if it does not
    evidence: str
    excuse: Callable[[str, str], None]  # marks a check's failure as known, for a reason

    def operation_at(self, t: float | None) -> str:
        begun = [leg for leg in self.legs if t is None or leg.start <= t]
        return (begun or self.legs[:1])[-1].operation

    def attempt(self, point: Point) -> Attempt | None:
        wanted = point.operation, point.fault
        return next((a for a in self.attempts if (a.operation, a.fault) == wanted), None)


@dataclass(frozen=True)
class SweepLimits:
    seconds: float
    at_once: int  # of the runs whose faults stay in their own namespace
    narrowing_runs: int
    findings: int | None


@dataclass
class Sweep:
    results: SweepResults
    limits: SweepLimits
    play: Callable[[Run], Outcome]
    save: Callable[[], object]

    def run(self) -> None:
        results = self.results
        self._began, self._earlier_s = time.monotonic(), results.seconds
        self._earlier_findings = len(results.findings)
        pool = ThreadPoolExecutor(self.limits.at_once)
        try:
            for _ in range(0 if results.planned else MOST_CLEAN_ROUNDS):
                self._play_all(pool, planning.clean_runs_due(results), self._learn)
            if not results.planned and not self._is_over():
                results.points, results.planned = planning.points_for(results), True
            while not self._is_over() and (due := planning.runs_due(results)):
                sharing = next((n for n, run in enumerate(due) if run.alone), len(due))
                self._play_all(pool, due[: sharing or 1], self._account_for)
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
            self._save()

    def _play_all(
        self, pool: ThreadPoolExecutor, runs: list[Run], take: Callable[[Run, Outcome], None]
    ) -> None:
        """A run that needs the operator to itself comes alone, and so does its narrowing."""
        playing: dict[Future[Outcome], Run] = {}
        while playing or (runs and not self._is_over()):
            while runs and len(playing) < self.limits.at_once and not self._is_over():
                playing[pool.submit(self.play, runs[0])] = runs[0]
                runs = runs[1:]
            for done in wait(playing, return_when=FIRST_COMPLETED).done:
                take(playing.pop(done), done.result())
                self._save()

    def _save(self) -> None:
        self.results.seconds = self._elapsed_s
        self.save()

    @property
    def _elapsed_s(self) -> float:
        return self._earlier_s + time.monotonic() - self._began

    def _is_over(self) -> bool:
        found = len(self.results.findings) - self._earlier_findings
        enough = self.limits.findings is not None and found >= self.limits.findings
        return enough or time.monotonic() - self._began >= self.limits.seconds

    def _learn(self, run: Run, outcome: Outcome) -> None:
        results = self.results
        for failure in self._news(outcome):
            self._report(run, outcome, failure, [])
        if outcome.doubt and not outcome.failures:
            return
        for leg in outcome.legs:
            is_own = planning.tour_of(leg.operation, ()) == planning.tour_of(run.tour[-1], ())
            if leg.state is None:
                results.left_out[leg.operation] = "it does not end, even with no fault"
            elif is_own:
                clean = CleanRun(leg.writes, leg.state, leg.seconds)
                results.clean.setdefault(leg.operation, []).append(clean)

    def _news(self, outcome: Outcome) -> list[CheckResult]:
        """What fails with no fault is no news with one."""
        old = {(each.operation, each.check) for each in self.results.findings if not each.faults}
        return [f for f in outcome.failures if (outcome.operation_at(f.t), f.name) not in old]

    def _account_for(self, run: Run, outcome: Outcome) -> None:
        failure = next(iter(self._news(outcome)), None)
        if failure and failure.name == END_STATE and self._is_only_noise(run, outcome):
            outcome.excuse(END_STATE, CLEAN_RUNS_DIFFER)
            failure = next(iter(self._news(outcome)[1:]), None)
        if not failure:
            for point in run.points:
                self._settle(point, outcome)
            return
        operation = outcome.operation_at(failure.t)
        suspects = self._suspects(run, outcome, operation)
        # What came before the failure, and is no suspect, has passed.
        for point in run.points:
            is_earlier = run.tour.index(point.operation) < run.tour.index(operation)
            attempt = outcome.attempt(point)
            if point in suspects:
                point.tries += 1
            elif is_earlier and attempt and attempt.during != operation:
                self._settle(point, replace(outcome, doubt=""))
        self._narrow(run, outcome, failure, suspects)

    def _settle(self, point: Point, outcome: Outcome) -> None:
        attempt = outcome.attempt(point)
        ended = {leg.operation for leg in outcome.legs if leg.state is not None}
        status: Status = "not reached"
        if attempt and attempt.had_no_effect:
            status = "no effect"
        elif attempt and attempt.delivered_id:
            is_proven = not outcome.doubt and (attempt.during or attempt.operation) in ended
            status = "passed" if is_proven else "inconclusive"
        elif outcome.doubt:
            status = "inconclusive"
        point.tries += 1
        if status in ("passed", "no effect") or point.tries >= MOST_TRIES:
            point.status = status

    def _suspects(self, run: Run, outcome: Outcome, operation: str) -> list[Point]:
        """Those delivered in that operation, or if none was, before it. In order of delivery."""
        delivered = [
            (attempt.delivered_id, run.tour.index(attempt.during or attempt.operation), point)
            for point in run.points
            if (attempt := outcome.attempt(point)) and attempt.delivered_id
        ]
        delivered.sort(key=lambda each: each[0])
        index = run.tour.index(operation)
        return [point for _, at, point in delivered if at == index] or [
            point for _, at, point in delivered if at < index
        ]

    def _is_only_noise(self, run: Run, outcome: Outcome) -> bool:
        """Two clean runs may agree by chance, or have been looked at too soon. Ask a third."""
        leg = outcome.legs[-1]
        tour = run.tour[: run.tour.index(leg.operation) + 1]
        control = self.play(Run(tour, compares=False, dwells_in=leg.operation)).legs[-1:]
        clean = self.results.clean[leg.operation]
        if control and control[0].operation == leg.operation and control[0].state is not None:
            clean.append(replace(clean[0], state=control[0].state))
        return not differences(leg.state or {}, *agreed([each.state for each in clean]))

    def _narrow(
        self, run: Run, outcome: Outcome, failure: CheckResult, suspects: Sequence[Point]
    ) -> None:
        operation, runs_left = outcome.operation_at(failure.t), self.limits.narrowing_runs
        first = len(suspects) == len(run.points)  # whether that run had just these faults
        failed = runs = int(first)

        def fails(points: Sequence[Point]) -> bool:
            nonlocal run, outcome, failure, runs_left
            runs_left -= 1
            trial = planning.run_for(points, self.results, reaching=operation)
            tried = self.play(trial)
            if again := next((f for f in tried.failures if f.name == failure.name), None):
                run, outcome, failure = trial, tried, again
            return bool(again)

        if len(suspects) > 1:
            progress.say(f"{failure.name} failed in {operation}; narrowing {len(suspects)} faults")
        while len(suspects) > 1:
            parts = (part for part in planning.parts_to_try(suspects) if runs_left > 0)
            if not (smaller := next(filter(fails, parts), None)):
                break
            suspects, failed, runs = smaller, 1, 1
        if suspects and runs_left > 0:
            failed, runs = failed + fails(suspects), runs + 1
        for point in suspects:
            point.status = "failed"
        self._report(run, outcome, failure, suspects, (failed, runs) if suspects else (1, 1))

    def _report(
        self,
        run: Run,
        outcome: Outcome,
        failure: CheckResult,
        faults: Sequence[Point],
        rate: tuple[int, int] = (1, 1),
    ) -> None:
        operation = outcome.operation_at(failure.t)
        finding = Finding(
            check=failure.name,
            detail=failure.detail,
            operation=operation,
            faults=list(faults),
            tour=list(run.tour[: run.tour.index(operation) + 1]),
            evidence=outcome.evidence,
            found_after_s=round(self._elapsed_s, 1),
            failed=rate[0],
            runs=rate[1],
        )
        if failure.name == END_STATE:
            states = [each.state for each in self.results.clean[operation]]
            unlike = differences(outcome.legs[-1].state or {}, *agreed(states))
            finding.ends_as = {key: wanted for key, (_, wanted) in list(unlike.items())[:5]}
        self.results.findings.append(finding)
        progress.say(
            f"found: {failure.name} fails with {', '.join(map(str, faults)) or 'no fault'}"
        )
