"""Notices when a node, the engine or the observer dies."""

import threading
from collections.abc import Callable

from stress.cluster.testbed import Testbed

PERIOD_S = 2.0


def watch(testbed: Testbed, stop: threading.Event, on_death: Callable[[str], None]) -> None:
    """In a thread of its own, until `stop` is set or `on_death` has been told what died."""

    def look() -> None:
        while not stop.wait(PERIOD_S):
            if (what := testbed.breakdown()) and not stop.is_set():
                on_death(what)
                return

    threading.Thread(target=look, name="watchdog", daemon=True).start()
