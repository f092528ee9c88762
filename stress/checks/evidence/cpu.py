"""Whether the cluster really had no more CPU than the record says."""

from itertools import pairwise

from stress.checks.results import Results, inconclusive, of_kind, passed
from stress.model.cpu import WINDOW_S, busy_cores, node_samples
from stress.model.history import history_of
from stress.model.machine import machine_of
from stress.model.record import Record
from stress.model.time import Span
from stress.record.events import Cgroup

# A counter is read a moment before or after its sample's time, and the kernel adds to it in ticks.
SAMPLING_ERROR_S = 0.05
# A window can hold the whole quota of one period more than fit in it.
CFS_PERIOD_S = 0.1
LONGEST_UNSAMPLED_S = 5.0


def _unsampled(record: Record) -> Results:
    audited = max(history_of(record, cluster).end for cluster in record.clusters)
    times = [each.t for each in node_samples(record) if each.t < audited]
    for start, end in pairwise([0.0, *times, audited]):
        excess_s = end - start - LONGEST_UNSAMPLED_S
        if excess_s > 0 and excess_s > machine_of(record).stalled_s(Span(start, end)):
            yield inconclusive(f"the node's CPU was not sampled for {end - start:.1f} s", start)


@of_kind("evidence")
def cpu_budget(record: Record) -> Results:
    if not record.clusters or not record.begin.cpus:
        return
    windows, cpus = list(busy_cores(record)), record.begin.cpus
    if not windows:
        yield inconclusive(f"the node's CPU was not sampled over {WINDOW_S:g} s")
        return
    yield from _unsampled(record)
    quota = any(each.role == "node" and each.quota_cores for each in record.of(Cgroup))
    error_s = SAMPLING_ERROR_S + (CFS_PERIOD_S if quota else 0.0)
    for window, cores in windows:
        seconds = window.end - window.start
        if cores <= cpus * (1 + error_s / seconds):
            continue
        # A stall between reading a counter and stamping it moves the window's edge.
        edges = Span(window.start - SAMPLING_ERROR_S, window.end + SAMPLING_ERROR_S)
        limit = cpus * (1 + (error_s + machine_of(record).stalled_s(edges)) / seconds)
        if cores > limit:
            yield inconclusive(
                f"{cores:.2f} cores were busy for {seconds:.2f} s on a budget of {cpus:g} "
                f"({limit:.2f} with sampling error): the limit or the sampler is wrong",
                window.start,
            )
    yield passed(f"at most {max(cores for _, cores in windows):.2f} of {cpus:g} cores were busy")
