"""What the operator did to one cluster's objects that only another cluster can account for.

No call says for whom it is made, so this holds only what the owner had no use for.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from stress.model import lag
from stress.model.calls import (
    CLAIMS,
    PODS,
    calls_with_earlier_owners,
    changes_by_object,
    creates,
    deletes,
    is_change,
    object_of,
)
from stress.model.faults import faults_on
from stress.model.history import History, history_of
from stress.model.record import Record, sent_in
from stress.model.rest import seen_unwell, undisturbed
from stress.model.time import Span, When
from stress.record.events import ApiCall, Desired, Pod, ResourceEdit

# These come, go and change on timers of their own. So do pods that are no member's.
PASSING_KINDS = ("jobs", "leases", "endpoints", "endpointslices")
# A cluster keeps these for good. A ConfigMap or a Secret may have served only to found it.
LASTING_KINDS = ("services", "statefulsets", "deployments", "poddisruptionbudgets")

Harm = Literal["remade", "deleted", "reverted"]


@dataclass(frozen=True, slots=True)
class Move:
    call: ApiCall  # its `cluster` is the new owner
    owner: str


@dataclass(frozen=True, slots=True)
class Trespass:
    call: ApiCall
    harm: Harm
    neighbour: str  # the cluster that had last been edited or deleted


def moves(record: Record) -> Iterator[Move]:
    """Writes that gave an object of a living cluster to another."""
    gone = [each for each in record.of(ResourceEdit) if each.deleted]
    for call, owner in calls_with_earlier_owners(record):
        alters = is_change(call) and not creates(call) and not deletes(call)
        if not (alters and owner and call.cluster and call.cluster != owner):
            continue
        if not any(e.cluster == owner and lag.seen_at(e.t).earliest <= call.end for e in gone):
            yield Move(call, owner)


def trespasses(record: Record, cluster: str) -> Iterator[Trespass]:
    history = history_of(record, cluster)
    for calm in undisturbed(record, cluster):
        edits = _edits_of_others(history, calm)
        for changes in changes_by_object(record).values() if edits else ():
            # What began before any neighbour stirred is a habit of the operator's.
            call, harm = next(_needless(history, calm, changes), (None, None))
            if call and harm and (before := [name for t, name in edits if t <= call.t]):
                yield Trespass(call, harm, before[-1])


def _edits_of_others(history: History, calm: Span) -> list[tuple[float, str]]:
    """Each with the earliest time at which it may have been made."""
    record = history.record
    edits = [(e.t, e.t, e.cluster) for e in record.of(Desired)]
    edits += [(lag.seen_at(e.t).earliest, e.t, e.cluster) for e in record.of(ResourceEdit)]
    return sorted(
        (t, name) for t, seen, name in edits if name != history.cluster and calm.holds(seen)
    )


def _needless(
    history: History, calm: Span, changes: list[ApiCall]
) -> Iterator[tuple[ApiCall, Harm]]:
    """Of the changes to one object, those that its cluster did not call for."""
    # The answer for a subresource, such as a scale, does not show the object.
    changes = [call for call in changes if deletes(call) or "/" not in call.kind]
    within = sent_in(changes, calm)
    earlier = sent_in(changes, Span(0.0, calm.start))
    content = earlier[-1].content if earlier else ""
    last_made = max((call.t for call in within if creates(call)), default=calm.start)
    last_held = {call.content: call.t for call in within}
    for call in within:
        before, content = content, call.content
        undone = before and content not in ("", before) and last_held.get(before, 0.0) > call.t
        if deletes(call) and _had_no_reason(history, calm, call):
            if call.t < last_made or _has_new_pod(history, calm, call):
                yield call, "remade"
            elif _was_there_for_good(history, calm, call):
                yield call, "deleted"
        elif undone and _had_no_reason(history, calm, call):
            yield call, "reverted"


def _had_no_reason(history: History, calm: Span, call: ApiCall) -> bool:
    kind, of_a_member = object_of(call)[0], _is_a_members(history, call)
    passing = kind in PASSING_KINDS or (kind == PODS and not of_a_member)
    if call.cluster != history.cluster or passing:
        return False
    # A label may follow an election that has yet to show. A deletion is itself why a member ails.
    well = Span(calm.start, call.t if deletes(call) else lag.shown_by(call.t))
    unwell = seen_unwell(history.record, history.cluster)
    if any(span.start <= well.end and well.start < span.end for span in unwell):
        return False
    finishing = call.t < calm.start + lag.NOTICE_S and not (deletes(call) and of_a_member)
    return not finishing and len(set(history.sizes_heeded(When(call.t, call.t)))) == 1


def _is_a_members(history: History, call: ApiCall) -> bool:
    """Whether the object is the pod or a claim of a member."""
    kind, name = object_of(call)
    pods = filter(None, (history.pod_at(m.pod, call.t) for m in history.members_at(call.t)))
    return any(
        name == p.name if kind == PODS else kind == CLAIMS and name in p.claims for p in pods
    )


def _has_new_pod(history: History, calm: Span, call: ApiCall) -> bool:
    """A StatefulSet makes a pod again with no call of the operator's."""
    old = history.pod_at(call.name, call.t) if object_of(call)[0] == PODS else None
    later = (pod for pod in history.of(Pod) if call.t < pod.t <= calm.end)
    return old is not None and any(pod.name == old.name and pod.uid != old.uid for pod in later)


def _was_there_for_good(history: History, calm: Span, call: ApiCall) -> bool:
    """Whether a cluster that nothing was ever done to can't have finished with it."""
    founded = history.settled_times[0]
    edited = any(t <= call.t for t in history.desired.times[1:])
    struck = any(each.start <= call.t for each in faults_on(history.record, history.cluster))
    if edited or struck or calm.start != founded:
        return False
    # Even a Service may be a leftover of the founding, which the operator has yet to clear away.
    cleared = call.t > founded + lag.IN_FLIGHT_S
    return _is_a_members(history, call) or (call.kind in LASTING_KINDS and cleared)
