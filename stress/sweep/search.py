"""Learns the clean runs, plays the faults, and decides what each run has shown."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from queue import SimpleQueue

from stress import progress
from stress.record.summary import CheckResult
from stress.sweep import planning
from stress.sweep.faults import OLDER_VIEW
from stress.sweep.narrowing import Narrowing
from stress.sweep.outcome import Outcome
from stress.sweep.planning import CLEAN_RUNS, Run
from stress.sweep.results import CleanRun, SweepResults
from stress.sweep.tour import END_STATE

__all__ = ["Outcome", "Sweep", "SweepLimits"]

MOST_TRIES = 2
MOST_CLEAN_ROUNDS = 5
CLEAN_RUNS_DIFFER = "runs with no fault differ in this too"


@dataclass(frozen=True)
class SweepLimits:
    seconds: float
    at_once: int  # of the runs whose faults stay in their own namespace
    narrowing_runs: int
    findings: int | None


@dataclass
class Sweep:
    """`play` runs in threads. All else, and so every change to the results, is in the caller's."""

    results: SweepResults
    limits: SweepLimits
    play: Callable[[Run], Outcome]
    save: Callable[[], object]

    def run(self) -> None:
        results = self.results
        self._began, self._earlier_s = time.monotonic(), results.seconds
        self._earlier_findings = len(results.distinct_findings())
        try:
            for _ in range(MOST_CLEAN_ROUNDS):
                self._play_all(planning.clean_runs_due(results), self._learn)
            if not (self._is_over() and planning.clean_runs_due(results)):
                results.points += planning.new_points(results)
                results.planned = True
            while not self._is_over() and (due := planning.runs_due(results)):
                sharing = next((n for n, run in enumerate(due) if run.alone), len(due))
                self._play_all(due[: sharing or 1], self._account_for)
        finally:
            self._save()

    def _play_all(self, runs: list[Run], take: Callable[[Run, Outcome], None]) -> None:
        """A run that needs the operator to itself comes alone, and so does its narrowing."""
        ended: SimpleQueue[tuple[Run, Outcome | BaseException]] = SimpleQueue()

        def play(run: Run) -> None:
            try:
                ended.put((run, self.play(run)))
            except BaseException as error:
                ended.put((run, error))

        playing = 0
        while True:
            while runs and playing < self.limits.at_once and not self._is_over():
                # Python would wait for a pool's threads at exit, and so for minutes after Ctrl-C.
                threading.Thread(target=play, args=[runs.pop(0)], daemon=True).start()
                playing += 1
            if not playing:
                return
            run, outcome = ended.get()
            playing -= 1
            if isinstance(outcome, BaseException):
                raise outcome
            self._keep_time()
            take(run, outcome)
            # A run with an operation that has just been left out would only wait for it again.
            runs = [each for each in runs if not self.results.left_out.keys() & set(each.tour)]
            self._save()

    def _play_next(self, run: Run) -> Outcome:
        """In the place of the run that has just ended."""
        self._save()
        return self.play(run)

    def _keep_time(self) -> None:
        self.results.seconds = self._earlier_s + time.monotonic() - self._began

    def _save(self) -> None:
        self._keep_time()
        self.save()

    def _is_over(self) -> bool:
        found = len(self.results.distinct_findings()) - self._earlier_findings
        enough = self.limits.findings is not None and found >= self.limits.findings
        return enough or time.monotonic() - self._began >= self.limits.seconds

    def _learn(self, run: Run, outcome: Outcome) -> None:
        results = self.results
        for failure in outcome.failures:
            self._report_with_no_fault(outcome, failure)
        # A failure explains why its operation did not end, but does not make up for the doubt.
        failed_in = {outcome.operation_at(failure.t) for failure in outcome.failures}
        for leg in outcome.legs:
            if leg.operation in results.left_out:  # later runs skip it, and so end differently
                return
            is_own = planning.tour_of(leg.operation, ()) == planning.tour_of(run.tour[-1], ())
            if leg.state is None:
                is_certain = leg.operation in failed_in or not outcome.doubt
                if is_certain and not planning.has_ended_before(leg.operation, results):
                    results.left_out[leg.operation] = planning.NEVER_ENDS
            elif is_own and not outcome.doubt:
                clean = CleanRun(leg.writes, leg.state, leg.seconds, leg.idle)
                results.clean.setdefault(leg.operation, []).append(clean)

    def _report_with_no_fault(self, outcome: Outcome, failure: CheckResult) -> None:
        finding = outcome.finding(failure, [], self.results)
        if earlier := self.results.with_no_fault(finding.operation, finding.check):
            earlier.failed = earlier.runs = earlier.runs + 1
        else:
            self.results.add(finding)
            progress.say(f"found: {finding.title}")

    def _account_for(self, run: Run, outcome: Outcome) -> None:
        """In a run with a new failure no fault passes. Those not to blame are played again."""
        for failure in outcome.failures:
            if not outcome.suspects(run, failure.t) and failure.name != END_STATE:
                self._report_with_no_fault(outcome, failure)
        outcome = self._less_what_needs_no_fault(outcome)
        for failure in outcome.failures:
            if self._times_with_no_fault(outcome, failure):
                continue
            if outcome.suspects(run, failure.t):
                self._narrow(run, outcome, failure)
                return
            self._report_with_no_fault(outcome, failure)
        if outcome.failures:
            outcome = replace(outcome, doubt="it fails at times with no fault")
        # A run that stopped early is no try of the later faults, unless it tried no others.
        for point in [p for p in run.points if p.operation in outcome.tour] or run.points:
            status = outcome.status_of(point)
            point.tries += 1
            if status in ("passed", "no effect") or point.tries >= MOST_TRIES:
                point.status = status
        self._drop_older_views_if_refused()

    def _drop_older_views_if_refused(self) -> None:
        """An operator that lists only the latest state does so in every operation."""
        views = [point for point in self.results.points if point.kind == OLDER_VIEW]
        if any(point.status == "no effect" for point in views):
            for point in views:
                point.status = "no effect" if point.status == "waiting" else point.status

    def _times_with_no_fault(self, outcome: Outcome, failure: CheckResult) -> int:
        return self.results.times_with_no_fault(outcome.operation_at(failure.t), failure.name)

    def _less_what_needs_no_fault(self, outcome: Outcome) -> Outcome:
        """Two clean runs may agree by chance, and a failure at a run's end moves with that end."""
        results = self.results

        def is_news(failure: CheckResult) -> bool:
            if failure.name == END_STATE:
                return bool(outcome.unlike_the_clean_runs(results))
            return self._times_with_no_fault(outcome, failure) < CLEAN_RUNS

        checks = {failure.name for failure in filter(is_news, outcome.failures)}
        if checks & {END_STATE, *(each.check for each in results.findings if not each.faults)}:
            self._play_a_control(outcome.tour, compare=END_STATE in checks)
        if any(each.name == END_STATE and not is_news(each) for each in outcome.failures):
            outcome.excuse(END_STATE, CLEAN_RUNS_DIFFER)
        return replace(outcome, failures=list(filter(is_news, outcome.failures)))

    def _play_a_control(self, tour: tuple[str, ...], compare: bool) -> None:
        control = self._play_next(Run(tour, compares=False, dwells_in=tour[-1] if compare else ""))
        for failure in control.failures:
            self._report_with_no_fault(control, failure)
        state = control.legs[-1].state
        if compare and control.tour == tour and state is not None and not control.doubt:
            clean = self.results.clean[tour[-1]]
            clean.append(replace(clean[0], state=state))

    def _narrow(self, run: Run, outcome: Outcome, failure: CheckResult) -> None:
        progress.say(f"{failure.name} failed in {outcome.operation_at(failure.t)}; narrowing")
        narrowing = Narrowing(self.results, self._play_next, self.limits.narrowing_runs)
        narrowing.narrow(run, outcome, failure)
        progress.say(f"found: {narrowing.finding.title}")
