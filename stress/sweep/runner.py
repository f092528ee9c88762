"""Plays a sweep's runs on a cluster, each as a scenario of one run folder."""

import math
import threading
from dataclasses import replace

from stress import progress
from stress.cluster.testbed import Testbed
from stress.config.settings import Settings
from stress.errors import StressError
from stress.record.run_folder import RunFolder
from stress.record.summary import KUBERNETES, ScenarioResult
from stress.report import wording
from stress.scenario import Scenario
from stress.scenario.run import forget_known_passes, run_scenario
from stress.scenario.state import agreed
from stress.sweep.planning import Run
from stress.sweep.results import SweepResults
from stress.sweep.search import Outcome
from stress.sweep.tour import Tour


class SweepRunner:
    def __init__(
        self, testbed: Testbed, settings: Settings, folder: RunFolder, results: SweepResults
    ) -> None:
        self._testbed = testbed
        self._settings = settings
        self._folder = folder
        self._results = results
        self._numbering = threading.Lock()

    def play(self, run: Run) -> Outcome:
        with self._numbering:
            self._results.runs += 1
            name = f"{self._results.runs}-{run.points[0].kind if run.points else 'clean'}"
        progress.say(f"{name}: {len(run.points) or 'no'} faults in {', '.join(run.tour)}")
        tours: list[Tour] = []
        scenario_id = f"sweep::test_sweep[{name}]"

        def act(etcd: Scenario) -> None:
            if not etcd.context.link.is_proxied():
                raise StressError("the operator does not follow KUBERNETES_SERVICE_HOST")
            tours.append(Tour(etcd, not etcd.target.expected_failure(scenario_id, "status")))
            self._take(tours[0], run)

        unjudged = ScenarioResult(id=scenario_id, tier=None, verdict="inconclusive")
        result = run_scenario(
            self._testbed, self._settings, self._folder, unjudged, act, alone=run.alone
        )
        forget_known_passes(result)
        self._folder.put(result)
        problems = wording.problems(result)
        progress.say(f"{name}: {wording.outcome(result)} in {wording.duration(result.duration_s)}")
        for check in problems:
            progress.say(f"    {check.name}: {wording.one_line(check.detail)}")
            if check.name == KUBERNETES or not tours:  # every later run would be in vain too
                raise StressError(f"the sweep cannot go on: {check.detail}")

        def excuse(check: str, reason: str) -> None:
            result.checks = [
                replace(c, known=reason) if c.name == check else c for c in result.checks
            ]
            self._folder.put(result)

        failures = [check for check in problems if check.verdict == "fail"]
        failures.sort(key=lambda check: math.inf if check.t is None else check.t)
        doubts = [check.detail for check in problems if check.verdict == "inconclusive"]
        if tours[0].legs and tours[0].legs[-1].state is None and not failures and run.points:
            doubts.append("it stopped at a known failure")
        evidence = self._folder.evidence_folder(result).name
        return Outcome(
            tours[0].legs, tours[0].attempts, failures, "; ".join(doubts), evidence, excuse
        )

    def _take(self, tour: Tour, run: Run) -> None:
        last_alive = [name for name in run.tour if name != "delete"][-1]
        for operation in run.tour:
            clean = self._results.clean.get(operation) if run.compares else None
            wanted, differing = agreed([each.state for each in clean]) if clean else (None, None)
            tour.do(
                operation,
                *(point.fault for point in run.points if point.operation == operation),
                ends_as=wanted,
                ignoring=differing,
                last=operation == last_alive,
                dwell=operation == run.dwells_in,
            )
