"""How long each fault kept each member away."""

from collections.abc import Sequence
from dataclasses import dataclass

from stress.model import lag
from stress.model.faults import FaultSpan, faults_on
from stress.model.history import History, history_of
from stress.model.partitions import cut_off, is_even_split, reconnected_at
from stress.model.record import Record, once_per_cluster
from stress.model.time import Span


@dataclass(frozen=True, slots=True)
class Outage:
    fault: FaultSpan
    pod: str
    span: Span  # until the fault is undone and the member answers again, or is removed
    released: float  # when the fault was undone, a pod that it deleted had gone, and TCP resumed


@once_per_cluster
def outages(record: Record, cluster: str) -> list[Outage]:
    history = history_of(record, cluster)
    found = []
    for fault in faults_on(record, cluster):
        for pod in _taken(history, fault):
            last_effect = reconnected_at(history, fault, pod)
            if fault.effects.graceful:
                last_effect = max(last_effect, gone_at(history, pod, fault.start))
            back = back_at(history, pod, Span(fault.start, last_effect))
            if fault.effects.destroys_data:
                back = _relapsed_until(history, pod, Span(fault.start, back))
            found.append(Outage(fault, pod, Span(fault.start, back), last_effect))
    return found


@once_per_cluster
def member_failures(record: Record, cluster: str) -> list[Outage]:
    """The outages that are a reason to stop or replace their member.

    An even split is none: every member runs, and none is worse off than another.
    """
    history = history_of(record, cluster)
    return [each for each in outages(record, cluster) if not is_even_split(history, each.fault)]


def _taken(history: History, fault: FaultSpan) -> Sequence[str]:
    if fault.effects.members == "isolates":
        return cut_off(history, fault)
    return fault.pods if fault.effects.takes_members else ()


def _relapsed_until(history: History, pod: str, away: Span) -> float:
    """An emptied member can answer under its old id, and crash once the leader reaches it.

    If it did, and was then removed, it had never returned.
    """
    emptied = history.member_at(pod, away.start)
    for removal in history.removals:
        if emptied and removal.member.id == emptied.id:
            meanwhile = Span(away.end, removal.when.earliest)
            if any(meanwhile.holds(each.start) for each in history.silent_spans(pod)):
                return removal.t
    return away.end


def gone_at(history: History, name: str, t: float) -> float:
    """When the pod that had this name at `t` went; `t` if it never did."""
    pod = history.pod_at(name, t)
    if pod is None:
        return t
    later = history.pods[name].during(t, history.end)
    return next((each.t for each in later if each.gone or each.uid != pod.uid), t)


def back_at(history: History, pod: str, stopped: Span) -> float:
    """When a member that was stopped at some time in `stopped` answered again or was removed."""
    noticed = Span(stopped.start, lag.shown_by(stopped.end))
    silences = [each for each in history.silent_spans(pod) if each.overlaps(noticed)]
    answered = max((silence.end for silence in silences), default=stopped.end)
    removed = (
        removal.t
        for removal in history.removals
        if removal.t >= stopped.start and removal.member.pod == pod
    )
    return max(stopped.end, min(answered, history.end, *removed))
