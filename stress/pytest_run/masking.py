"""Masks secrets in what pytest shows of a scenario: its traceback, output and properties."""

from collections.abc import Callable, Generator, Mapping
from typing import Any

import pytest
from _pytest._code.code import TerminalRepr

from stress.record.redaction import MASK, redact
from stress.record.secret_patterns import is_sensitive


class Masking:
    """It runs in the worker, which knows the secrets, before any other process has the report."""

    def __init__(self, is_scenario: Callable[[pytest.Item], bool]) -> None:
        self._is_scenario = is_scenario
        self._scenario_ids: set[str] = set()

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if self._is_scenario(item):
            self._scenario_ids.add(report.nodeid)
            for name in ("longrepr", "sections", "wasxfail"):
                if hasattr(report, name):
                    setattr(report, name, _masked(getattr(report, name)))
            report.user_properties = _masked(report.user_properties)
        return report

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        """A subtest's output and title are added after its report is made."""
        if isinstance(report, pytest.SubtestReport) and report.nodeid in self._scenario_ids:
            report.sections = _masked(report.sections)
            context = report.context
            # In place, since a new context would quote its values once more.
            object.__setattr__(context, "msg", _masked(context.msg))
            object.__setattr__(context, "kwargs", _masked_values(context.kwargs))


def _masked_values(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: MASK if is_sensitive(name) else _masked(each) for name, each in values.items()}


def _masked(value: Any) -> Any:
    if isinstance(value, str):
        return redact(value)
    if type(value) in (list, tuple):
        return type(value)(map(_masked, value))
    if isinstance(value, TerminalRepr):  # changed in place, so that pytest can still send it
        for name, part in vars(value).items():
            if name == "lines" and part:  # a key spans several
                ending = "" if getattr(value, "style", "") == "native" else "\n"
                text = redact(ending.join(part))
                setattr(value, name, text.split("\n") if ending else [text])
            elif name != "path":
                setattr(value, name, _masked(part))
    return value
