"""Says now and then how far a long run has come."""

import time
from collections.abc import Callable, Mapping

import pytest

EVERY_S = 60.0
# Early on, much work is under way and little has ended. So this much counts as done on time.
PRESUMED_S = 300.0


class TimeLeft:
    def __init__(
        self,
        expected_s: Mapping[str, float],
        say: Callable[[str], object],
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._due = dict(expected_s)
        self._count = len(expected_s)
        self._done_s = 0.0
        self._say, self._clock = say, clock
        self._started = self._said = clock()

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.skipped and not hasattr(report, "wasxfail") and report.nodeid in self._due:
            self._due[report.nodeid] = 0.0  # it tells nothing of this machine's speed

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        self._done_s += self._due.pop(nodeid, 0.0)
        now = self._clock()
        if self._due and self._done_s and now - self._said >= EVERY_S:
            self._said = now
            slowness = (now - self._started + PRESUMED_S) / (self._done_s + PRESUMED_S)
            left_s = sum(self._due.values()) * slowness
            self._say(
                f"etcd-stress: {self._count - len(self._due)} of {self._count} scenarios done, "
                f"about {max(1, round(left_s / 60))} min left"
            )
