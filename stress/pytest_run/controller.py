"""Owns the run's cluster and record, in the pytest process that the user started."""

import os
import shlex
import shutil
import signal
import threading
import time
from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import pytest

from stress import progress
from stress.cluster import watchdog
from stress.cluster.existing import lifecycle as existing_lifecycle
from stress.cluster.kind import several
from stress.cluster.testbed import Testbed
from stress.config.settings import Settings
from stress.errors import StressError
from stress.pytest_run import dispatch, full_disk, outcomes
from stress.pytest_run.handoff import (
    EXPLANATION,
    FULL_DISK,
    RECORDED,
    VERDICT,
    WorkerConfig,
    place_of_cluster,
    read_deal,
    read_times,
)
from stress.pytest_run.time_left import TimeLeft
from stress.pytest_run.warnings import run_warnings
from stress.record import RecordError
from stress.record.events import Verdict
from stress.record.redaction import redact, redact_values
from stress.record.run_folder import LATEST, SUMMARY, RunFolder
from stress.record.summary import TESTBED, Summary
from stress.report import wording, write_junit, write_reports
from stress.report.terminal import summary_table


@contextmanager
def _running(settings: Settings) -> Iterator[list[Testbed]]:
    if settings.existing:
        with existing_lifecycle.running(settings, settings.existing) as testbed:
            yield [testbed]
    else:
        with several.running(settings) as testbeds:
            yield testbeds


def _heading(config: pytest.Config, settings: Settings, started: float) -> Summary:
    command = redact(shlex.join(["pytest", *config.invocation_params.args]))
    return Summary(started=started, command=command, shard="/".join(map(str, settings.shard or ())))


def record_unstarted_run(
    config: pytest.Config,
    settings: Settings,
    errors: list[pytest.CollectReport],
    cause: BaseException | None = None,
) -> None:
    """The reports of a run that got no cluster, for collection errors or for another `cause`."""
    run = RunFolder.create(settings.reports, _heading(config, settings, time.time()))
    outcomes.add_collection_errors(run, errors)
    if cause:
        check = replace(outcomes.finding_of(TESTBED, cause), verdict="inconclusive")
        outcomes.add_other(run, "etcd-stress::start", check)
    write_junit(run)
    write_reports(run)


class RunController:
    def __init__(self, config: pytest.Config, place: Path) -> None:
        self._config = config
        self._place = place
        self._stack = ExitStack()
        self._run: RunFolder | None = None
        self._death: str | None = None
        self._over = threading.Event()
        self._notes: list[str] = []
        self._finished_tests: set[str] = set()
        self._unrecorded: dict[str, pytest.TestReport] = {}  # failures of other tests
        self._full_disk: str | None = None
        config.add_cleanup(self._close)

    def start(self) -> None:
        started = time.time()
        if threading.current_thread() is threading.main_thread():
            # A CI job's SIGTERM then ends the run like Ctrl-C: with a report.
            before = signal.signal(signal.SIGTERM, signal.default_int_handler)
            self._stack.callback(signal.signal, signal.SIGTERM, before)
        try:
            self._settings = Settings.from_pytest(self._config)
            if self._config.getoption("dist", None) == "each":
                raise StressError("a run keeps one result for each id: leave out --dist=each")
            with self._outdating_latest():
                testbeds = self._stack.enter_context(_running(self._settings))
            summary = _heading(self._config, self._settings, started)
            summary.deal = read_deal(self._place)
            summary.environment = testbeds[0].environment
            if len(testbeds) > 1:
                summary.environment["kind_clusters"] = len(testbeds)
            summary.warnings += testbeds[0].warnings
            run = RunFolder.create(self._settings.reports, summary)
            for number, testbed in enumerate(testbeds):
                place = place_of_cluster(self._place, number)
                WorkerConfig(testbed, run, self._settings.seed).post(place)
        except (StressError, OSError) as error:
            message = full_disk.message_for(error) or f"etcd-stress: {error}"
            pytest.exit(redact_values(message), pytest.ExitCode.USAGE_ERROR)
        self._run = run
        self._pace()
        for testbed in testbeds:
            self._watch(testbed)
            if self._settings.keep:
                self._notes.append(f"The cluster is kept: export KUBECONFIG={testbed.kubeconfig}")

    def _pace(self) -> None:
        plugins, times = self._config.pluginmanager, read_times(self._place)
        dispatch.take_over(self._config, times.of_those_that_overlap)
        if terminal := plugins.get_plugin("terminalreporter"):
            plugins.register(TimeLeft(times.added_to_the_run, terminal.write_line))

    @contextmanager
    def _outdating_latest(self) -> Iterator[None]:
        """If the cluster or the operator does not come up, `latest` may not say "passed"."""
        try:
            yield
        except BaseException as error:
            with suppress(OSError):  # the first error is the one to tell of
                if (self._settings.reports / LATEST / SUMMARY).exists():
                    record_unstarted_run(self._config, self._settings, [], error)
            raise

    def _watch(self, testbed: Testbed) -> None:
        """Workers notice a death too, but what they print is captured, as is this process's."""
        terminal = self._stack.enter_context(os.fdopen(os.dup(2), "w", buffering=1))

        def say(death: str) -> None:
            self._death = death
            print(f"\netcd-stress: {death}. The run stops as inconclusive.", file=terminal)

        self._stack.callback(self._over.set)
        watchdog.watch(testbed, self._over, say)

    def _close(self) -> None:
        try:
            self._stack.close()
        except StressError as error:
            progress.say(str(error))

    @pytest.hookimpl(tryfirst=True)
    def pytest_report_teststatus(
        self, report: pytest.TestReport
    ) -> tuple[str, str, tuple[str, dict[str, bool]]] | None:
        counts = report.when == "call" and str(report.outcome) != "rerun"
        if counts and (VERDICT, "inconclusive") in map(tuple, report.user_properties):
            return "inconclusive", "I", ("INCONCLUSIVE", {"yellow": True})
        return None

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        self._finished_tests.add(nodeid)

    @pytest.hookimpl(tryfirst=True, optionalhook=True)
    def pytest_handlecrashitem(self, crashitem: str, report: pytest.TestReport) -> None:
        """First, because pytest-rerunfailures hands the test to another worker at once."""
        self._finished_tests.add(crashitem)
        if self._run and (result := outcomes.stored(self._run, crashitem)):
            setattr(report, RECORDED, True)
            with self._minding_the_disk():
                outcomes.add_crash(self._run, result, self._settings.target, report.longreprtext)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._full_disk = self._full_disk or getattr(report, FULL_DISK, None)
        if str(report.outcome) == "rerun":
            self._unrecorded.pop(report.nodeid, None)
            self._finished_tests.discard(report.nodeid)
        elif report.failed and not (hasattr(report, RECORDED) or hasattr(report, FULL_DISK)):
            self._unrecorded.setdefault(report.nodeid, report)

    @contextmanager
    def _minding_the_disk(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if not (message := full_disk.message_for(error)):
                raise
            self._full_disk = self._full_disk or message

    @pytest.hookimpl(wrapper=True, trylast=True, specname="pytest_sessionfinish")
    def pytest_sessionfinish_on_a_full_disk(
        self, session: pytest.Session
    ) -> Generator[None, object, object]:
        """Around the others, since pytest's own cache is often on the same disk."""
        results: object = []
        with self._minding_the_disk():
            results = yield
        if self._full_disk:
            session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED
        return results

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self._run is None:
            return
        self._over.set()
        with self._minding_the_disk():
            self._complete_the_record(self._run, session)
            self._agree_on_the_exit(self._run, session)
            write_junit(self._run)
            self._notes.append(f"Report: {write_reports(self._run)}")

    def _complete_the_record(self, run: RunFolder, session: pytest.Session) -> None:
        if collected := self._config.pluginmanager.get_plugin("etcd-stress-collection"):
            outcomes.add_collection_errors(run, collected.reports)
        for node_id, report in self._unrecorded.items():
            verdict: Verdict = "fail" if report.when == "call" else "inconclusive"
            outcomes.add_other(run, node_id, outcomes.finding("pytest", verdict, _gist(report)))
        with run.edit() as summary:
            checks = (check for result in summary.scenarios for check in result.checks)
            death = next((check.detail for check in checks if check.name == TESTBED), None)
            if death := death or self._death:
                summary.warnings.append(f"{death}, so the run stopped as inconclusive")
                session.exitstatus = pytest.ExitCode.TESTS_FAILED
            summary.warnings += run_warnings(
                summary, self._settings.target, self._settings.operator_args
            )
        # A run that a signal or `-x` stopped early gets no end, so it can't pass for whole.
        if len(self._finished_tests) >= session.testscollected and not self._full_disk:
            run.mark_ended()

    def _agree_on_the_exit(self, run: RunFolder, session: pytest.Session) -> None:
        summary = run.summary()
        is_success = wording.is_success(summary, self._settings.allow_inconclusive)
        if session.exitstatus:
            if is_success:
                outcomes.add_exit(run, f"exited with {int(session.exitstatus)}")
        elif not summary.scenarios:
            self._notes.append("Every scenario was skipped, so this run proves nothing.")
            session.exitstatus = pytest.ExitCode.NO_TESTS_COLLECTED
        elif not is_success and not self._config.getoption("setuponly", False):
            if "pass" not in map(wording.outcome, summary.scenarios):
                self._notes.append("No scenario passed, so this run proves nothing.")
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def note_failed_exit(self, how: str) -> None:
        """pytest can still fail after the reports are written, as with `--max-warnings`."""
        if self._run is None:
            return
        with self._minding_the_disk(), suppress(RecordError):  # a hook may have moved the run
            if wording.is_success(self._run.summary(), self._settings.allow_inconclusive):
                outcomes.add_exit(self._run, how)
                write_junit(self._run)
                write_reports(self._run)
                progress.say(f"pytest {how}, so the reports now show an error")

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self._run is None:
            return
        for report in terminalreporter.stats.get("inconclusive", []):
            terminalreporter.write_sep("_", f"INCONCLUSIVE {report.nodeid}", yellow=True)
            terminalreporter.write_line(dict(report.user_properties)[EXPLANATION])
        terminalreporter.write_sep("=", "etcd-stress")
        width = shutil.get_terminal_size((100, 24)).columns
        table = summary_table(self._run.summary(), width, terminalreporter.hasmarkup)
        for text in (table.rstrip("\n"), *self._notes):
            terminalreporter.write_line(text)
        if self._full_disk:
            terminalreporter.write_line(self._full_disk, red=True)


def _gist(report: pytest.TestReport) -> str:
    """The exception's own message, without the source around it."""
    crash = getattr(report.longrepr, "reprcrash", None)
    return str(crash.message) if crash else report.longreprtext
