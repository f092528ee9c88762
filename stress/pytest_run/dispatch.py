"""Hands scenarios to pytest-xdist's workers by the time that each is expected to take.

A worker starts a test only once it knows its next one. xdist would give it the first in the queue,
which then waits behind a long scenario while other workers stand idle.
"""

import time
from collections.abc import Callable, Mapping
from typing import Any

import pytest
from xdist.scheduler import LoadScheduling
from xdist.workermanage import WorkerController

from stress.pytest_run import planning


def take_over(config: pytest.Config, seconds: Mapping[str, float]) -> None:
    """Only from xdist's default, and only now that the run is known to have scenarios."""
    session = config.pluginmanager.get_plugin("dsession")
    usual: Any = getattr(session, "sched", None)
    if session and type(usual) is LoadScheduling and usual.maxschedchunk is None:
        session.sched = ByExpectedTime(config, seconds)
        for node in usual.nodes:
            session.sched.add_node(node)
        for node, collection in usual.node2collection.items():
            session.sched.add_node_collection(node, collection)


class ByExpectedTime(LoadScheduling):  # type: ignore[misc]  # xdist ships no types
    collection: list[str] | None

    def __init__(
        self,
        config: pytest.Config,
        seconds: Mapping[str, float],
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        """`seconds` are by node id. The tests that it leaves out are taken in the queue's order."""
        super().__init__(config)
        self._seconds, self._clock = seconds, clock
        self._began: dict[WorkerController, float] = {}

    def schedule(self) -> None:
        if self.collection is None:
            if not self._check_nodes_have_same_collection():
                return
            self.collection = list(next(iter(self.node2collection.values())))
            self.pending[:] = range(len(self.collection))
            for node in self.nodes:
                self._send_tests(node, 1)
        for node in self.nodes:
            self.check_schedule(node)

    def mark_test_complete(
        self, node: WorkerController, item_index: int, duration: float = 0
    ) -> None:
        self._began[node] = self._clock()
        super().mark_test_complete(node, item_index, duration)

    def check_schedule(self, node: WorkerController, duration: float = 0) -> None:
        # A replacement for a dead worker is listed before it has collected.
        ready = [each for each in self.nodes if each in self.node2collection]
        others = [each for each in ready if each is not node and not each.shutting_down]
        while node in ready and not node.shutting_down and len(self.node2pending[node]) < 2:
            place = planning.next_in_queue(
                self._busy_for(node),
                list(map(self._busy_for, others)),
                list(map(self._expected, self.pending)),
            )
            if place is None:
                node.shutdown()
            else:
                self.pending.insert(0, self.pending.pop(place))
                self._send_tests(node, 1)

    def _expected(self, index: int) -> float | None:
        assert self.collection
        return self._seconds.get(self.collection[index])

    def _busy_for(self, node: WorkerController) -> float:
        times = [self._expected(index) or 0.0 for index in self.node2pending[node]]
        spent = self._clock() - self._began.setdefault(node, self._clock())
        return sum(times) - min(spent, sum(times[:1]))
