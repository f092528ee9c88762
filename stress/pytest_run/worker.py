"""Runs one pytest process's scenarios, each in its turn, and makes verdicts their outcomes."""

import re
import sys
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import pytest
from _pytest.runner import runtestprotocol

from stress.clients.kube import KubeError
from stress.cluster import deploy
from stress.config.settings import Settings
from stress.errors import StressError
from stress.pytest_run import (
    etcd_images,
    full_disk,
    outcomes,
    planning,
    retries,
    selection,
    timeouts,
)
from stress.pytest_run.attempt import Attempt
from stress.pytest_run.gate import Gate
from stress.pytest_run.handoff import FULL_DISK, RECORDED, WorkerConfig, place_of_cluster
from stress.pytest_run.in_flight import InFlight, Note
from stress.pytest_run.masking import Masking
from stress.pytest_run.operator_flags import OperatorFlags
from stress.pytest_run.rerun import rerun_command
from stress.pytest_run.slowdown import Slowdown
from stress.record.events import Fault
from stress.record.summary import TESTBED, ScenarioResult
from stress.report import wording
from stress.report.evidence import read_record
from stress.scenario import Scenario, clearing
from stress.scenario.run import ScenarioRun

_ATTEMPT = pytest.StashKey[Attempt | None]()
_OWN_PROPERTIES = pytest.StashKey[list[tuple[str, object]]]()


class Worker:
    def __init__(
        self, config: pytest.Config, place: Path, is_scenario: Callable[[pytest.Item], bool]
    ) -> None:
        self._is_scenario = is_scenario
        self._config = config
        self._run_place = place
        self._full_disk: str | None = None
        config.pluginmanager.register(Masking(is_scenario))
        config.pluginmanager.register(timeouts.Timeouts())

    @cached_property
    def _cluster_number(self) -> int:
        """Workers take scenarios as they become free, which keeps the clusters equally busy."""
        name = getattr(self._config, "workerinput", {}).get("workerid", "")
        return int(re.sub(r"\D", "", name) or 0) % Settings.from_pytest(self._config).clusters

    @cached_property
    def _place(self) -> Path:
        return place_of_cluster(self._run_place, self._cluster_number)

    @property
    def _broken(self) -> Path:
        """Says why no more scenarios can run on this cluster."""
        return self._place / "broken"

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
        attempt = item.stash[_ATTEMPT]
        assert attempt, "it is made before any fixture"
        if reason := self._reason_to_skip(item):
            pytest.skip(reason)
        with ExitStack() as turn:
            with timeouts.untimed(item):
                scenario_run = attempt.scenario_run = self._begin(item, attempt, turn)
            yield scenario_run.scenario
            with timeouts.untimed(item):
                turn.close()
        Slowdown(self._place).note(self._settings.costs, scenario_run.result)
        if scenario_run.death:
            self._stop_the_run(item, scenario_run.death)

    def _reason_to_skip(self, item: pytest.Item) -> str | None:
        testbed = self._handed_over.testbed
        reason = selection.reason_to_skip(item, self._settings, testbed.node_count)
        return reason or selection.lacked_ability(item, testbed.lacks)

    def _etcd_versions_of_the_run(self, session: pytest.Session) -> Iterator[str]:
        for item in filter(self._is_scenario, session.items):
            if not self._reason_to_skip(item):
                yield from selection.etcd_versions_of(item)

    def _begin(self, item: pytest.Item, attempt: Attempt, turn: ExitStack) -> ScenarioRun:
        testbed, run, settings = self._handed_over.testbed, self._handed_over.run, self._settings
        # One scenario's fault can hold a worker for minutes, and another's deadline would run out.
        workers = settings.target.workers_with(settings.operator_args)
        slots, share = settings.tier2_slots, 0.0
        if settings.admits_by_cost:
            slots = sys.maxsize
            slowdown = Slowdown(self._place).factor()
            share = planning.share_of_the_cpu(settings.costs, item.nodeid, settings.cpus, slowdown)
        gate = Gate(self._place / "gate", slots, at_most=workers)
        versions = self._etcd_versions_of_the_run(item.session)
        etcd_images.load_once(self._place, testbed, settings.target, versions)
        for version in selection.etcd_versions_of(item):
            self._load_etcd(gate, attempt, version)
        mode = selection.mode_of(item)
        spoiled = any(map(wording.spoiled_by_the_machine, attempt.unjudged.earlier_attempts))
        waited_s = turn.enter_context(gate.turn("alone" if spoiled else mode, share))
        if death := testbed.breakdown():
            self._stop_the_run(item, death)
            raise attempt.refusal(death, TESTBED)
        in_flight = InFlight(self._place / "in-flight")
        in_flight.clear_abandoned(self._clear_up_after)
        if self._broken.exists():
            raise attempt.refusal(self._broken.read_text())
        flags = settings.target.setting_args(**selection.operator_settings_of(item))
        self._run_operator_with(flags, attempt)
        result, alone = replace(attempt.unjudged, waited_s=waited_s), mode == "alone"
        scenario_run = ScenarioRun(testbed, settings, run, result, alone)
        turn.enter_context(in_flight.noted(Note(item.nodeid, scenario_run.namespace, alone)))
        opened = turn.enter_context(ExitStack())
        opened.enter_context(scenario_run)
        scenario_run.scenario.operator.started_with(flags)

        @turn.callback
        def close() -> None:
            with self._restoring_after(item.nodeid, alone):
                opened.close()

        return scenario_run

    def _run_operator_with(self, flags: Sequence[str], attempt: Attempt) -> None:
        testbed, target = self._handed_over.testbed, self._settings.target

        def restart(args: Sequence[str]) -> None:
            if self._broken.exists():  # another worker has just tried
                raise attempt.refusal(self._broken.read_text())
            try:
                deploy.reconfigure(testbed.kube, target, testbed.deployment, args, {})
            except (StressError, KubeError) as error:
                why = f"the operator did not start with {' '.join(args) or 'its defaults'}: {error}"
                if not args:
                    self._broken.write_text(why, errors="replace")
                raise attempt.refusal(why) from None

        OperatorFlags(self._place).ensure(flags, restart)

    @contextmanager
    def _restoring_after(self, node_id: str, alone: bool) -> Iterator[None]:
        """An operator left trapped or reconfigured would fail the next for no fault of its."""
        try:
            yield
        except Exception as error:
            if alone:
                why = f"the cluster could not be restored after {node_id}: {error}"
                self._broken.write_text(why, errors="replace")
            raise

    def _clear_up_after(self, dead: Note) -> None:
        testbed, run = self._handed_over.testbed, self._handed_over.run
        result = outcomes.stored(run, dead.node_id)
        # A rerun may have moved the dead attempt aside already.
        began = (
            [each for each in (*result.earlier_attempts, result) if each.started] if result else []
        )
        faults = read_record(run, began[-1])[0].of(Fault) if began else []
        # The error is not lost: this scenario is refused with it, as are all later ones.
        with suppress(Exception), self._restoring_after(dead.node_id, alone=True):
            target = self._settings.target
            clearing.clear_abandoned(testbed, target, dead.namespace, faults, dead.alone)
            if dead.alone and target.operator:
                OperatorFlags(self._place).forget()

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(
        self, item: pytest.Item, nextitem: pytest.Item | None
    ) -> bool | None:
        """pytest hears only of the attempt that counts. The run's own record keeps both."""
        if not self._is_scenario(item) or retries.has_reruns(item):
            return None
        item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
        reports = runtestprotocol(item, nextitem=nextitem, log=False)
        first = item.stash.get(_ATTEMPT, None)
        if first and not self._full_disk and retries.deserves_a_second(first.result):
            if getattr(item, "cls", None):  # so that a method gets a new `self`
                for cached in ("_instance", "_obj"):
                    vars(item).pop(cached, None)
            reports = runtestprotocol(item, nextitem=nextitem, log=False)
        for report in reports:
            item.ihook.pytest_runtest_logreport(report=report)
        item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
        return True

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None, None, None]:
        if not self._is_scenario(item):
            return (yield)
        item.user_properties[:] = item.stash.setdefault(_OWN_PROPERTIES, list(item.user_properties))
        item.stash[_ATTEMPT] = None  # not the last one's, if this one can't be recorded
        run, allowed = self._handed_over.run, self._settings.allow_inconclusive
        attempt = item.stash[_ATTEMPT] = Attempt(item, run, self._unjudged(item), allowed)
        try:
            return (yield)
        except BaseException as raised:
            error = raised
        raise attempt.conclude(error) or error

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        """Judge here and not in the fixture, so that a failed check fails the test itself."""
        attempt = item.stash.get(_ATTEMPT, None)
        if attempt is None:
            return (yield)
        error: BaseException | None = None
        attempt.in_body = True
        try:
            yield
        except BaseException as raised:
            error = raised
        attempt.in_body = False
        if outcome := attempt.conclude(error):
            raise outcome
        return None

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        """Outermost, to see the outcome as other plugins have left it."""
        report = yield
        if not self._is_scenario(item):
            return report
        error = call.excinfo.value if call.excinfo else None
        full = full_disk.message_for(error)
        if not full and (attempt := item.stash.get(_ATTEMPT, None)):
            try:
                attempt.reconcile(report, error)
            except OSError as unwritten:
                if not (full := full_disk.message_for(unwritten)):
                    raise
            setattr(report, RECORDED, True)
        if full:
            self._full_disk = full
            item.session.shouldfail = full_disk.BRIEF
            report.outcome, report.longrepr = "failed", full_disk.BRIEF
            vars(report).pop("wasxfail", None)
            setattr(report, FULL_DISK, full)
        return report

    def _load_etcd(self, gate: Gate, attempt: Attempt, version: str) -> None:
        testbed, image = self._handed_over.testbed, self._settings.target.members.image_for(version)
        if testbed.has_image(image):
            return
        try:
            with gate.turn("alone"):  # a build would starve the scenarios in flight
                testbed.load_etcd(image, version)
        except StressError as error:
            raise attempt.refusal(str(error)) from None

    def _stop_the_run(self, item: pytest.Item, death: str) -> None:
        item.session.shouldfail = f"etcd-stress: {death}"

    def _unjudged(self, item: pytest.Item) -> ScenarioResult:
        return ScenarioResult(
            id=item.nodeid,
            tier=selection.tier_of(item),
            verdict="inconclusive",
            kind_cluster=self._cluster_number,
            rerun=rerun_command(item, self._settings.rerun_args()),
        )
