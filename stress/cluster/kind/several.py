"""Brings up several kind clusters at once, each on cores of its own."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from stress.cluster.kind import lifecycle
from stress.cluster.testbed import Testbed
from stress.config.settings import Settings


@contextmanager
def running(settings: Settings) -> Iterator[list[Testbed]]:
    """If one does not come up, the others are taken down."""
    with ExitStack() as stack:

        def start(number: int) -> Testbed:
            return stack.enter_context(lifecycle.running(replace(settings, cluster_number=number)))

        if settings.clusters == 1:
            testbeds = [start(0)]  # in this thread, where Ctrl-C stops it at once
        else:
            with ThreadPoolExecutor(settings.clusters) as pool:
                testbeds = list(pool.map(start, range(settings.clusters)))
        yield testbeds
