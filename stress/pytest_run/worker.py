"""Runs one pytest process's scenarios, each in its turn, and makes verdicts their outcomes."""

from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import NoReturn

import pytest
from _pytest.runner import runtestprotocol

from stress.config.settings import Settings
from stress.errors import StressError
from stress.pytest_run import second_attempt, selection
from stress.pytest_run.gate import Gate
from stress.pytest_run.handoff import EXPLANATION, VERDICT, WorkerConfig
from stress.pytest_run.masking import Masking
from stress.pytest_run.rerun import rerun_command
from stress.record.summary import TESTBED, CheckResult, ScenarioResult, worst
from stress.report.terminal import explain
from stress.report.wording import is_known_failure
from stress.scenario import Scenario
from stress.scenario.journal import Stopped
from stress.scenario.run import ScenarioRun

_SCENARIO_RUN = pytest.StashKey[ScenarioRun]()
_EARLIER_ATTEMPTS = pytest.StashKey[list[ScenarioResult]]()


class Worker:
    def __init__(
        self, config: pytest.Config, place: Path, is_scenario: Callable[[pytest.Item], bool]
    ) -> None:
        self._is_scenario = is_scenario
        self._config = config
        self._place = place
        config.pluginmanager.register(Masking(is_scenario))

    @cached_property
    def _handed_over(self) -> WorkerConfig:
        handed_over = WorkerConfig.read(self._place)
        self._config.add_cleanup(handed_over.testbed.close)
        return handed_over

    @cached_property
    def _settings(self) -> Settings:
        return replace(Settings.from_pytest(self._config), seed=self._handed_over.seed)

    @contextmanager
    def run_in_turn(self, item: pytest.Item) -> Iterator[Scenario]:
        testbed, run, settings = self._handed_over.testbed, self._handed_over.run, self._settings
        reason = selection.reason_to_skip(item, settings, testbed.node_count)
        if reason := reason or selection.lacked_ability(item, testbed.lacks):
            self._record_skip(item, reason)
            pytest.skip(reason)
        # One scenario's fault can hold a worker for minutes, and another's deadline would run out.
        workers = settings.target.workers_with(settings.operator_args)
        gate = Gate(self._place / "gate", settings.tier2_slots, at_most=workers)
        for version in selection.etcd_versions_of(item):
            self._load_etcd(gate, item, version)
        mode, earlier = selection.mode_of(item), item.stash.get(_EARLIER_ATTEMPTS, [])
        with gate.turn("alone" if earlier else mode) as waited_s:
            result = replace(self._unjudged(item), waited_s=waited_s)
            if death := testbed.breakdown():
                self._stop_the_run(item, death)
                self._refuse(item, death, TESTBED)
            broken = self._place / "broken"
            if broken.exists():
                self._refuse(item, broken.read_text())
            with ScenarioRun(testbed, settings, run, result, mode == "alone") as scenario_run:
                item.stash[_SCENARIO_RUN] = scenario_run
                yield scenario_run.scenario
                # An operator left trapped or reconfigured would fail the next for no fault of its.
                if mode == "alone":
                    broken.write_text(f"the cluster could not be restored after {item.nodeid}")
            broken.unlink(missing_ok=True)
            if scenario_run.death:
                self._stop_the_run(item, scenario_run.death)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(
        self, item: pytest.Item, nextitem: pytest.Item | None
    ) -> bool | None:
        """pytest hears only of the attempt that counts. The run's own record keeps both."""
        if not self._is_scenario(item):
            return None
        item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
        properties = list(item.user_properties)
        reports = runtestprotocol(item, nextitem=nextitem, log=False)
        first = item.stash.get(_SCENARIO_RUN, None)
        around = [report for report in reports if report.when != "call"]
        if first and second_attempt.is_due(first.result) and all(each.passed for each in around):
            item.stash[_EARLIER_ATTEMPTS] = [
                second_attempt.set_aside(self._handed_over.run, first.result)
            ]
            del item.stash[_SCENARIO_RUN]
            item.user_properties[:] = properties
            if getattr(item, "cls", None):  # so that a method gets a new `self`
                for cached in ("_instance", "_obj"):
                    vars(item).pop(cached, None)
            reports = runtestprotocol(item, nextitem=nextitem, log=False)
        for report in reports:
            item.ihook.pytest_runtest_logreport(report=report)
        item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
        return True

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        """Judge here and not in the fixture, so that a failed check fails the test itself."""
        scenario_run = item.stash.get(_SCENARIO_RUN, None)
        if scenario_run is None:
            return (yield)
        error: BaseException | None = None
        try:
            yield
        except pytest.skip.Exception as skip:
            self._record_skip(item, str(skip))
            raise
        except (Exception, pytest.fail.Exception) as raised:
            error = raised
        result = scenario_run.conclude(error)
        unexpected = [c for c in result.checks if not is_known_failure(c)]
        verdict = worst(check.verdict for check in unexpected)
        item.user_properties.append((VERDICT, verdict))
        if verdict == "pass":
            if result.verdict != "pass":
                pytest.xfail("; ".join(sorted({c.known for c in result.checks if c.known})))
            return None
        explanation = explain(result, scenario_run.folder)
        if error and not isinstance(error, Stopped) and not scenario_run.death:
            # A test function's own `repr_failure` takes no style.
            caught = pytest.ExceptionInfo.from_exception(error)
            trace = pytest.Item.repr_failure(item, caught, style="short")
            explanation += f"\n\n{trace}"
        if verdict == "inconclusive":
            item.user_properties.append((EXPLANATION, explanation))
            if self._settings.allow_inconclusive:
                return None
        raise pytest.fail.Exception(explanation, pytrace=False) from None

    def _load_etcd(self, gate: Gate, item: pytest.Item, version: str) -> None:
        testbed, image = self._handed_over.testbed, self._settings.target.members.image_for(version)
        if testbed.has_image(image):
            return
        try:
            with gate.turn("alone"):  # a build would starve the scenarios in flight
                testbed.load_etcd(image, version)
        except StressError as error:
            self._refuse(item, str(error))

    def _stop_the_run(self, item: pytest.Item, death: str) -> None:
        item.session.shouldfail = f"etcd-stress: {death}"

    def _refuse(self, item: pytest.Item, why: str, name: str = "set-up") -> NoReturn:
        check = CheckResult(name=name, verdict="inconclusive", detail=why)
        self._handed_over.run.put(replace(self._unjudged(item), checks=[check], duration_s=0.0))
        raise pytest.fail.Exception(why, pytrace=False) from None

    def _unjudged(self, item: pytest.Item) -> ScenarioResult:
        return ScenarioResult(
            id=item.nodeid,
            tier=selection.tier_of(item),
            verdict="inconclusive",
            rerun=rerun_command(item, self._settings.rerun_args()),
            earlier_attempts=item.stash.get(_EARLIER_ATTEMPTS, []),
        )

    def _record_skip(self, item: pytest.Item, reason: str) -> None:
        if _EARLIER_ATTEMPTS in item.stash:
            self._refuse(item, f"its second attempt was skipped: {reason}")
        with self._handed_over.run.edit() as summary:
            summary.scenarios = [each for each in summary.scenarios if each.id != item.nodeid]
            summary.skipped[item.nodeid] = reason
