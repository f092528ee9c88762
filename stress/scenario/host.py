"""Records the host's load and the harness's own cost."""

import contextlib
import threading

import psutil
from docker.errors import DockerException

from stress.cluster.engine import Engine
from stress.record.events import Host
from stress.scenario.link import Link, ObserverError

PERIOD_S = 1.0


def record_host(link: Link, stop: threading.Event, engine: Engine) -> None:
    """With no `cores`, the checks know that this machine's load says nothing of the nodes'."""
    harness = psutil.Process()
    # The scenario's own thread reports an observer or an engine that has died.
    with contextlib.suppress(ObserverError, DockerException, OSError):
        cores = psutil.cpu_count() if engine.shares_our_kernel else None
        while not stop.is_set():
            host, own = psutil.cpu_times(), harness.cpu_times()
            steal_s = getattr(host, "steal", 0.0)
            link.mark(
                Host(
                    busy_s=sum(host) - host.idle - getattr(host, "iowait", 0.0) - steal_s,
                    steal_s=steal_s,
                    memory_available=psutil.virtual_memory().available,
                    harness_cpu_s=own.user + own.system,
                    harness_memory=harness.memory_info().rss,
                    cores=cores,
                )
            )
            stop.wait(PERIOD_S)
