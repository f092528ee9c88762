"""Runs a study's trials one after another, on one cluster."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from math import ceil

import pytest

from stress import progress
from stress.clients.kube import NAMESPACES, NODES, PODS, KubeError
from stress.cluster import deploy
from stress.cluster.kind import cpu_weight, lifecycle
from stress.cluster.testbed import SCENARIO_LABEL, Testbed
from stress.config.settings import Settings
from stress.quantity import millicores
from stress.record.run_folder import RunFolder
from stress.record.summary import ScenarioResult
from stress.report import wording
from stress.scenario import Scenario
from stress.scenario.run import run_scenario
from stress.study.answers import answers
from stress.study.plan import Trial, further_rounds
from stress.study.results import breakage, data_faults, gather
from stress.study.saved import Study
from stress.study.trials import Hog, act
from stress.waiting import poll

HOG_REQUEST_M = 250
LEAST_HOG_REQUEST_M = 50
CLEAR_TIMEOUT_S = 30
REPORT_S = 90  # for the tear-down and the pages


def pending(study: Study, run: RunFolder) -> list[Trial]:
    """A trial that lost data is never run again: that would erase the evidence."""
    summary = run.summary()
    done = {each.id for each in summary.scenarios if data_faults(each) or not breakage(each)}
    return [trial for trial in study.trials if trial.id not in done | summary.skipped.keys()]


def hog_for(cpus: float, room_m: int, trials: Sequence[Trial]) -> Hog:
    """The same for every arm, so it has to fit beside the largest of them that can run."""
    loops = ceil(cpus)
    asked = (trial.requested_m for trial in trials if trial.part == "request")
    largest = max((m for m in asked if m + loops * LEAST_HOG_REQUEST_M <= room_m), default=0)
    return Hog(loops, max(LEAST_HOG_REQUEST_M, min(HOG_REQUEST_M, (room_m - largest) // loops)))


def _expected_s(trials: Sequence[Trial]) -> float:
    return sum(trial.expected_s for trial in trials)


class TrialRunner:
    def __init__(self, testbed: Testbed, settings: Settings, study: Study, run: RunFolder) -> None:
        self._testbed = testbed
        self._settings = settings
        self._study = study
        self._run = run
        self._operator_args: list[str] = []
        self._room_m = self._unrequested_m()

    def run(self, started: float) -> None:
        """The study's time counts from `started`."""
        self._run_pending()
        while trials := self._further(self._study.most_s - REPORT_S - (time.time() - started)):
            progress.say(
                f"{trials[0].part} is too few to tell, so it gets {len(trials)} more trials"
            )
            repeated = [*self._study.repeated, (trials[0].part, trials[0].cpus)]
            self._study = replace(
                self._study, trials=self._study.trials + trials, repeated=repeated
            )
            self._study.save(self._run)
            self._run_pending(among=trials)
        if self._settings.keep or self._settings.reuse:
            self._configure_operator([])

    def _further(self, left_s: float) -> list[Trial]:
        """Only once for each table: every further look adds a chance of a false difference."""
        if left_s <= 0:
            return []
        took = {each.id: each.duration_s or 0 for each in self._run.summary().scenarios}

        def seconds(trials: Sequence[Trial]) -> float:
            """As long as they were expected to take, or as their first rounds took."""
            return sum(max(t.expected_s, took.get(replace(t, round=1).id, 0)) for t in trials)

        choices = []
        for table in gather(self._run).tables:
            key = table.part, table.cpus
            if key not in self._study.repeated and any(a.is_open for a in answers([table])):
                made = [trial for trial in self._study.trials if (trial.part, trial.cpus) == key]
                choices.append(further_rounds(made, self._settings.seed))
        quickest = min(choices, key=seconds, default=[])
        return quickest if seconds(quickest) <= left_s else []

    def _run_pending(self, among: Sequence[Trial] = ()) -> None:
        trials, total = list(among) or pending(self._study, self._run), len(self._study.trials)
        started, expected_s = time.monotonic(), 0.0
        for index, trial in enumerate(trials):
            # The added minute keeps the first trials from swinging the estimate.
            pace = (time.monotonic() - started + 60) / (expected_s + 60)
            left = wording.duration(pace * _expected_s(trials[index:]))
            number = total - len(trials) + index + 1
            progress.say(f"{number}/{total} {wording.short_name(trial.id)}, about {left} left")
            hog = hog_for(trial.cpus, self._room_m, self._study.trials)
            needed_m = trial.requested_m + (trial.part == "request") * hog.loops * hog.request_m
            if needed_m > self._room_m:
                self._skip(trial.id, f"it requests {needed_m}m, and the node has {self._room_m}m")
                continue
            self._limit(trial.cpus)
            target, args = self._settings.target.with_settings(trial.settings)
            self._configure_operator(args)
            settings = replace(self._settings, target=target)
            if trial.rate:
                settings = replace(settings, workload="kubernetes", rate=trial.first_rate)
            with self._room_for_the_harness() if trial.part == "burst" else nullcontext():
                self._perform(trial, settings, hog)
            if trial.part == "burst" and trial is not trials[-1]:
                self._await_clearance()
            expected_s += trial.expected_s

    def _perform(self, trial: Trial, settings: Settings, hog: Hog) -> None:
        def act_or_skip(scenario: Scenario) -> None:
            try:
                act(scenario, trial, hog)
            except pytest.skip.Exception as skip:
                self._skip(f"qos::the rest of each {trial.part} trial", str(skip))

        def go_on(slow: KubeError) -> None:  # a starved API server must not cost the trials to come
            progress.say(f"  its clean-up failed: {slow}")
            self._await_clearance()

        unjudged = ScenarioResult(id=trial.id, tier=None, verdict="inconclusive")
        result = run_scenario(self._testbed, settings, self._run, unjudged, act_or_skip, go_on)
        checks = ", ".join(check.name for check in wording.problems(result))
        remark = "; ".join(data_faults(result)) or breakage(result) or checks
        took = wording.duration(result.duration_s)
        progress.say(f"  {result.verdict} in {took}" + (f": {remark}" if remark else ""))

    @contextmanager
    def _room_for_the_harness(self) -> Iterator[None]:
        engine, nodes = self._testbed.engine, self._testbed.nodes
        cpu_weight.set_weight(engine, nodes, cpu_weight.WHEN_FULL)
        yield
        cpu_weight.set_weight(engine, nodes, cpu_weight.HIGHEST)

    def _skip(self, what: str, why: str) -> None:
        progress.say(f"  skipped: {why}")
        with self._run.edit() as summary:
            summary.skipped[what] = why

    def _limit(self, cpus: float) -> None:
        if cpus != self._settings.cpus:
            mode = next(budget.mode for budget in self._study.budgets if budget.cpus == cpus)
            self._settings = replace(self._settings, cpus=cpus, cpu_mode=mode)
            lifecycle.set_budget(self._testbed, cpus, mode)

    def _configure_operator(self, args: list[str]) -> None:
        """Between trials, not in them: the restart is not measured, and not undone after each."""
        kube, target = self._testbed.kube, self._settings.target
        if args != self._operator_args:
            self._operator_args = args
            deploy.reconfigure(kube, target, self._testbed.deployment, args, {})

    def _await_clearance(self) -> None:
        """Removing this many pods would take CPU from the next trial."""
        kube = self._testbed.kube
        with suppress(KubeError):
            poll(lambda: not kube.list(NAMESPACES, None, SCENARIO_LABEL), CLEAR_TIMEOUT_S, 0.5)

    def _unrequested_m(self) -> int:
        """The scheduler counts the host's cores, whatever the budget."""
        kube = self._testbed.kube
        (node,) = kube.list(NODES, None)
        return millicores(node["status"]["allocatable"]["cpu"]) - sum(
            millicores(container.get("resources", {}).get("requests", {}).get("cpu", "0"))
            for pod in kube.list(PODS, None)
            for container in pod["spec"]["containers"]
        )
