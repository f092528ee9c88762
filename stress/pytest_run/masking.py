"""Masks secrets in what pytest shows of a scenario: its traceback, output and properties."""

from collections.abc import Callable, Generator
from typing import Any

import pytest
from _pytest._code.code import TerminalRepr

from stress.record.redaction import redact


class Masking:
    """It runs in the worker, which knows the secrets, before any other process has the report."""

    def __init__(self, is_scenario: Callable[[pytest.Item], bool]) -> None:
        self._is_scenario = is_scenario

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if self._is_scenario(item):
            for name in ("longrepr", "sections", "wasxfail"):
                if hasattr(report, name):
                    setattr(report, name, _masked(getattr(report, name)))
            report.user_properties = _masked(report.user_properties)
        return report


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
