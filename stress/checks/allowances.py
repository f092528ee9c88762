"""When faults and rollouts entitle a cluster to a longer gap, or to an election."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from stress.checks.faults import GRACEFUL_FAULTS, faults_on
from stress.checks.history import SKEW_S, History, history_of, quorum
from stress.checks.outages import Outage, gone_at, outages
from stress.checks.record import Record, once_per_cluster
from stress.checks.stops import downtime, is_small_rollout, member_stops
from stress.checks.timeline import Span, merged, pieces


@dataclass(frozen=True, slots=True)
class Allowance:
    kind: Literal["hand-over", "election", "no quorum"]
    span: Span
    reason: str


@once_per_cluster
def allowances(record: Record, cluster: str) -> list[Allowance]:
    history = history_of(record, cluster)
    without_quorum = [*_quorum_denied(history), *_small_rollouts(history)]
    found = [*without_quorum, *_leader_faults(history), *_disruptive_returns(history)]
    for each in without_quorum:
        found.append(Allowance("election", _aftermath(history, each.span), each.reason))
    for fault in faults_on(record, cluster, {"slow_disk"}):
        found.append(Allowance("election", _aftermath(history, fault.span), "a slow disk"))
    return found


def _aftermath(history: History, span: Span) -> Span:
    """Raft's timers run for up to two timeouts, so a gap may begin that much after its cause."""
    return Span(span.start, span.end + 2 * max(history.election_timeouts_s(span)))


def _leader_faults(history: History) -> Iterator[Allowance]:
    for outage in outages(history.record, history.cluster):
        fault = outage.fault
        struck = Span(fault.start, fault.end if fault.confirmed is None else fault.confirmed)
        if fault.kind in GRACEFUL_FAULTS:
            struck = Span(fault.start, max(struck.end, gone_at(history, outage.pod, fault.start)))
        leaders = history.leaders.during(struck.start, struck.end + SKEW_S)
        pods = {history.pod_of.get(leader.id) for leader in leaders}
        if fault.kind == "partition":
            hit = any(_cut_off(history, pod, outage) for pod in pods)
        else:
            hit = outage.pod in pods
        if hit:
            yield Allowance(
                "hand-over" if fault.kind in GRACEFUL_FAULTS else "election",
                _aftermath(history, struck),
                f"the {fault.label}, which took the leader",
            )


def _cut_off(history: History, pod: str | None, outage: Outage) -> bool:
    """Whether a partition left the pod without a quorum on its own side."""
    t, inside = outage.fault.start, outage.fault.pods
    voters = history.voters_at(t)
    away = {
        other.pod
        for other in outages(history.record, history.cluster)
        if other.fault is not outage.fault and other.span.holds(t)
    }
    side = [v for v in voters if (v.pod in inside) == (pod in inside) and v.pod not in away]
    return len(side) < quorum(len(voters))


def _disruptive_returns(history: History) -> Iterator[Allowance]:
    """A member whose timer ran out while it was away may unseat the leader as it returns."""
    for fault in faults_on(history.record, history.cluster, {"pause", "partition"}):
        returned = _aftermath(history, Span(fault.end, fault.end))
        if len(history.leaders.during(returned.start, returned.end + SKEW_S)) > 1:
            yield Allowance("election", returned, f"the return from the {fault.label}")


def _quorum_denied(history: History) -> Iterator[Allowance]:
    every = outages(history.record, history.cluster)
    cuts = [*history.change_times, *(t for outage in every for t in outage.span)]
    denied = [
        piece
        for faulty in merged(outage.span for outage in every)
        for piece in pieces(faulty, cuts)
        if _denies_quorum(history, every, (piece.start + piece.end) / 2)
    ]
    for span in merged(denied):
        labels = dict.fromkeys(each.fault.label for each in every if each.span.overlaps(span))
        yield Allowance("no quorum", span, f"no quorum after the {' and '.join(labels)}")


def _denies_quorum(history: History, every: list[Outage], t: float) -> bool:
    voters = {voter.pod or voter.id for voter in history.voters_at(t)}
    active = [outage for outage in every if outage.span.holds(t) and outage.pod in voters]
    if not active:
        return False
    down = {outage.pod for outage in active if outage.fault.kind != "partition"}
    # A member that planned work had already stopped counts too. One stopped later does not.
    latest = max(outage.span.start for outage in active)
    for stop in member_stops(history.record, history.cluster):
        if stop.cause != "rollout":
            continue
        stopped = downtime(history, stop)
        if stopped.start <= latest and stopped.holds(t):
            down.add(stop.pod.name)
    partitions = [outage.fault for outage in active if outage.fault.kind == "partition"]
    sides = Counter(tuple(pod in each.pods for each in partitions) for pod in voters - down)
    return max(sides.values(), default=0) < quorum(len(voters))


def _small_rollouts(history: History) -> Iterator[Allowance]:
    for stop in member_stops(history.record, history.cluster):
        if is_small_rollout(history, stop):
            name, span = stop.pod.name, downtime(history, stop)
            yield Allowance("no quorum", span, f"a rollout of {name} with no voter to spare")
