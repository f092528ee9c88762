"""From when a cluster without quorum was free to recover."""

from stress.model.faults import FaultSpan, fault_spans
from stress.model.history import History, history_of
from stress.model.outages import gone_at, outages
from stress.model.record import Record, once_per_cluster
from stress.model.stops import member_stops
from stress.model.time import Span, merged

# CrashLoopBackOff: a container's first restart is at once, and each later wait is twice the last.
FIRST_BACK_OFF_S = 10.0
LONGEST_BACK_OFF_S = 300.0


def free_to_recover_at(history: History, lost: float) -> float:
    """A new obstacle starts the time for recovery afresh, unless that had run out."""
    free = lost
    for obstacle in _obstacles(history.record, history.cluster):
        if obstacle.start <= free + history.record.begin.recovery_s:
            free = max(free, obstacle.end)
    return free


@once_per_cluster
def _obstacles(record: Record, cluster: str) -> list[Span]:
    """Times when a fault or the kubelet may have kept a member from returning."""
    history = history_of(record, cluster)
    spans = [
        fault.span
        for fault in fault_spans(record)
        if fault.cluster in ("", cluster) and not (fault.effects.takes_cpu or fault.refused)
    ]
    for outage in outages(record, cluster):
        wait_s = _back_off_s(_earlier_restarts(history, outage.pod, outage.fault))
        spans.append(Span(outage.span.start, min(outage.released + wait_s, outage.span.end)))
    for stop in member_stops(record, cluster):
        if stop.cause != "rollout":
            continue
        down = stop.downtime
        if stop.deleted:
            free = gone_at(history, stop.pod.name, stop.t)
        else:
            free = stop.when.latest + _back_off_s(stop.pod.restarts - 1)
        spans.append(Span(down.start, min(free, down.end)))
    return merged(spans)


def _earlier_restarts(history: History, name: str, fault: FaultSpan) -> int:
    """Those of a container that the fault left for the kubelet to start."""
    if fault.effects.members == "stops" and not fault.effects.deletes_pod:
        pod = history.pod_at(name, fault.start)
        return pod.restarts if pod else 0
    # A liveness probe may kill a member that is paused or cut off.
    pod = history.pod_at(name, fault.end)
    return pod.restarts if pod and not pod.running else 0


def _back_off_s(earlier_restarts: int) -> float:
    if not earlier_restarts:
        return 0.0
    return min(FIRST_BACK_OFF_S * 2.0 ** (earlier_restarts - 1), LONGEST_BACK_OFF_S)
