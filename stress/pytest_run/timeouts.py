"""Keeps pytest-timeout to a scenario's own code. The harness's steps have their own deadlines."""

import traceback
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from typing import Any

import pytest

_SETTINGS = pytest.StashKey[Any]()


class Timeouts:
    """A plugin that learns each test's timeout."""

    @pytest.hookimpl(tryfirst=True, optionalhook=True)
    def pytest_timeout_set_timer(self, item: pytest.Item, settings: Any) -> None:
        if not settings.func_only:  # such a timer covers none of the harness's steps
            item.stash[_SETTINGS] = settings

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        try:
            return (yield)
        finally:
            item.stash[_SETTINGS] = None  # after Ctrl-C, its fixtures end later than this


@contextmanager
def untimed(item: pytest.Item) -> Iterator[None]:
    """Stop the test's timer, if it has one, and start it anew afterwards."""
    if settings := item.stash.get(_SETTINGS, None):
        item.config.hook.pytest_timeout_cancel_timer(item=item)
    try:
        yield
    finally:
        if settings:
            item.config.hook.pytest_timeout_set_timer(item=item, settings=settings)


def unmasked(error: BaseException) -> BaseException:
    """pytest-timeout calls `pytest.fail`, though running out of time asserts nothing."""
    callers = (frame.f_code.co_name for frame, _ in traceback.walk_tb(error.__traceback__))
    return TimeoutError(str(error)) if "timeout_sigalrm" in callers else error
