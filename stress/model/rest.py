"""When a cluster gave the operator no reason to write."""

from collections.abc import Iterator
from math import inf

from stress.model import lag
from stress.model.calls import first_signs
from stress.model.faults import fault_spans, harness_acts
from stress.model.history import History, history_of
from stress.model.record import Record, once_per_cluster, once_per_record
from stress.model.time import Span, merged, pieces, without
from stress.record.events import Pod, ResourceEdit


@once_per_cluster
def undisturbed(record: Record, cluster: str) -> list[Span]:
    """From each settling to the next thing that was done to the cluster, or to its audit."""
    history = history_of(record, cluster)
    done = list(_disturbances(history))
    spans = (
        Span(t, min([history.end, *(each.start for each in done if each.end > t)]))
        for t in history.settled_times
    )
    # A cluster can look settled while a rollout has yet to reach a pod.
    births = {pod.uid: pod.t for pod in reversed(history.of(Pod))}.values()
    rollouts = (
        history.rollout_of(edit, born)
        for edit in history.desired.values
        if edit.rollout
        for born in births
    )
    return without((span for span in spans if span.seconds > 0), rollouts)


def _disturbances(history: History) -> Iterator[Span]:
    record, concerns = history.record, ("", history.cluster)
    yield from (Span(t, t) for t in history.desired.times)
    yield from (lag.seen_at(edit.t).span for edit in history.of(ResourceEdit))
    yield from (act.span for act in harness_acts(record) if act.cluster in concerns)
    for fault in fault_spans(record):
        if fault.cluster in concerns and not fault.refused:
            yield fault.span


@once_per_cluster
def seen_unwell(record: Record, cluster: str) -> list[Span]:
    """When the record shows a sick member or a change of leader."""
    history = history_of(record, cluster)
    parts = pieces(Span(0.0, history.end), history.change_times)
    sick = (part for part in parts if not _is_well(history, part.start))
    return merged([*sick, *(Span(t, t) for t in history.leaders.times)])


def _is_well(history: History, t: float) -> bool:
    leaders = set()
    for member in history.members_at(t):
        status, pod = history.answer_at(member.pod, t), history.pod_at(member.pod, t)
        if not (status and status.leader and pod and pod.ready) or pod.terminating:
            return False
        leaders.add(status.leader)
    return len(leaders) == 1


@once_per_cluster
def rests(record: Record, cluster: str) -> list[Span]:
    """When it was undisturbed, and certainly well."""
    unwell = (Span(lag.seen_at(start).earliest, end) for start, end in seen_unwell(record, cluster))
    return without(undisturbed(record, cluster), unwell)


@once_per_record
def some_cluster_at_work(record: Record) -> list[Span]:
    """One that is not watched, or no longer, is never known to rest."""
    return merged(
        span
        for cluster, since in first_signs(record).items()
        for span in without([Span(since, inf)], rests(record, cluster))
    )
