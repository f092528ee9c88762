"""Keeps collection errors for the run's reports."""

import re
from collections.abc import Callable
from contextlib import suppress

import pytest

from pytest_etcd_stress import harness

NAME = "etcd-stress-collection"

_TAKES_THE_FIXTURE = re.compile(rb"def \w+\([^)]*\betcd\b")


class CollectionErrors:
    def __init__(self, config: pytest.Config, is_ours: Callable[[], bool]) -> None:
        """`is_ours` says whether the run has scenarios, or was given one of our options."""
        self.reports: list[pytest.CollectReport] = []
        self._config = config
        self._is_ours = is_ours

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self.reports.append(report)

    def pytest_sessionfinish(self) -> None:
        """If the errors kept the run from starting, `latest` may not go on saying "passed"."""
        config = self._config
        if not self.reports or hasattr(config, "workerinput") or config.option.collectonly:
            return
        if config.pluginmanager.has_plugin("etcd-stress-controller"):
            return
        if self._is_ours() or any(map(self._may_hold_scenarios, self.reports)):
            with suppress(pytest.UsageError, OSError):  # pytest has told of the errors, and fails
                self._record()

    def _record(self) -> None:
        harness.load()
        from stress.config.settings import Settings
        from stress.errors import StressError
        from stress.pytest_run.controller import record_unstarted_run
        from stress.record.run_folder import LATEST, SUMMARY

        with suppress(StressError):
            settings = Settings.from_pytest(self._config)
            # The fixture may be another project's, which would have no runs.
            if self._is_ours() or (settings.reports / LATEST / SUMMARY).exists():
                record_unstarted_run(self._config, settings, self.reports)

    def _may_hold_scenarios(self, report: pytest.CollectReport) -> bool:
        try:
            source = (self._config.rootpath / report.fspath).read_bytes()
        except OSError:
            return False
        return bool(_TAKES_THE_FIXTURE.search(source))
