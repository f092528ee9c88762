"""Owns the run's cluster and record, in the pytest process that the user started."""

import os
import shlex
import shutil
import signal
import threading
import time
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path

import pytest

from stress import progress
from stress.cluster import watchdog
from stress.cluster.existing import lifecycle as existing_lifecycle
from stress.cluster.kind import lifecycle
from stress.cluster.testbed import Testbed
from stress.config.settings import Settings
from stress.errors import StressError
from stress.pytest_run.handoff import EXPLANATION, VERDICT, WorkerConfig
from stress.pytest_run.warnings import run_warnings
from stress.record.redaction import redact
from stress.record.run_folder import RunFolder
from stress.record.summary import TESTBED, Summary
from stress.report import write_junit, write_reports
from stress.report.terminal import summary_table


def _running(settings: Settings) -> AbstractContextManager[Testbed]:
    if settings.existing:
        return existing_lifecycle.running(settings, settings.existing)
    return lifecycle.running(settings)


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
        config.add_cleanup(self._close)

    def start(self) -> None:
        started = time.time()
        if threading.current_thread() is threading.main_thread():
            # A CI job's SIGTERM then ends the run like Ctrl-C: with a report.
            before = signal.signal(signal.SIGTERM, signal.default_int_handler)
            self._stack.callback(signal.signal, signal.SIGTERM, before)
        try:
            self._settings = Settings.from_pytest(self._config)
            testbed = self._stack.enter_context(_running(self._settings))
        except StressError as error:
            pytest.exit(f"etcd-stress: {error}", pytest.ExitCode.USAGE_ERROR)
        command = redact(shlex.join(["pytest", *self._config.invocation_params.args]))
        summary = Summary(started=started, command=command, environment=testbed.environment)
        summary.warnings += testbed.warnings
        summary.shard = "/".join(map(str, self._settings.shard or ()))
        self._run = RunFolder.create(self._settings.reports, summary)
        WorkerConfig(testbed, self._run, self._settings.seed).post(self._place)
        self._watch(testbed)
        if self._settings.keep:
            self._notes.append(f"The cluster is kept: export KUBECONFIG={testbed.kubeconfig}")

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
        if report.when == "call" and (VERDICT, "inconclusive") in map(
            tuple, report.user_properties
        ):
            return "inconclusive", "I", ("INCONCLUSIVE", {"yellow": True})
        return None

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        self._finished_tests.add(nodeid)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self._run is None:
            return
        self._over.set()
        is_whole = len(self._finished_tests) >= session.testscollected
        with self._run.edit() as summary:
            checks = (check for result in summary.scenarios for check in result.checks)
            death = next((check.detail for check in checks if check.name == TESTBED), None)
            if death := death or self._death:
                summary.warnings.append(f"{death}, so the run stopped as inconclusive")
                session.exitstatus = pytest.ExitCode.TESTS_FAILED
            summary.warnings += run_warnings(
                summary, self._settings.target, self._settings.operator_args
            )
        # A run that a signal or `-x` stopped early gets no end, so it can't pass for whole.
        if is_whole:
            self._run.mark_ended()
        if not summary.scenarios and session.exitstatus == pytest.ExitCode.OK:
            self._notes.append("Every scenario was skipped, so this run proves nothing.")
            session.exitstatus = pytest.ExitCode.NO_TESTS_COLLECTED
        write_junit(self._run)
        self._notes.append(f"Report: {write_reports(self._run)}")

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
