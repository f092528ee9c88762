"""When faults took the leader or denied quorum, and which of them the operator let happen."""

from collections import Counter
from collections.abc import Iterator

from stress.model import lag
from stress.model.faults import FaultSpan, faults_on
from stress.model.history import History, history_of, quorum
from stress.model.outages import Outage, gone_at, outages
from stress.model.partitions import side_has_quorum
from stress.model.record import Record, once_per_cluster
from stress.model.stops import member_stops
from stress.model.time import Span, When, merged, pieces


def leader_losses(history: History) -> Iterator[tuple[FaultSpan, Span]]:
    """Each fault that may have taken the leader, with the time in which it struck."""
    for outage in outages(history.record, history.cluster):
        fault = outage.fault
        struck = Span(fault.start, fault.end if fault.confirmed is None else fault.confirmed)
        if fault.effects.graceful:
            struck = Span(fault.start, max(struck.end, gone_at(history, outage.pod, fault.start)))
        leaders = possible_leaders(history, struck)
        if fault.effects.members == "isolates":
            hit = any(_lacks_quorum(history, pod, outage) for pod in leaders)
        else:
            hit = outage.pod in leaders
        if hit:
            yield fault, struck


def possible_leaders(history: History, span: Span) -> set[str | None]:
    leaders = history.leaders.during(span.start, lag.shown_by(span.end))
    return {history.pod_of.get(leader.id) for leader in leaders}


def _lacks_quorum(history: History, pod: str | None, outage: Outage) -> bool:
    """Whether a partition left the pod without a quorum on its own side."""
    t = outage.fault.start
    away = {
        other.pod
        for other in outages(history.record, history.cluster)
        if other.fault is not outage.fault and other.span.holds(t)
    }
    return not side_has_quorum(outage.fault, pod, history.voters_at(t), away)


def slowed_commits(history: History) -> Iterator[tuple[FaultSpan, Span]]:
    """When no write could commit without a slowed member: it led, or quorum needed it."""
    record, cluster = history.record, history.cluster
    slowing = [each for each in faults_on(record, cluster) if each.effects.members == "slows"]
    away = [(each.pod, each.span) for each in outages(record, cluster)]
    away += [(each.pod.name, each.downtime) for each in member_stops(record, cluster)]
    away += [(pod, each.span) for each in slowing for pod in each.pods]
    cuts = [*history.change_times, *(t for _, span in away for t in span)]
    for fault in slowing:
        held_up = []
        for piece in pieces(fault.span, cuts):
            voters = {voter.pod for voter in history.voters_at(piece.middle)}
            quick = voters - {pod for pod, span in away if span.holds(piece.middle)}
            slowed = set(fault.pods) or voters
            if slowed & possible_leaders(history, piece) or len(quick) < quorum(len(voters)):
                held_up.append(piece)
        yield from ((fault, span) for span in merged(held_up))


def quorum_denied(history: History) -> Iterator[tuple[list[FaultSpan], Span]]:
    """Evictions that the operator's own budget should have refused don't count."""
    record, cluster = history.record, history.cluster
    let_through = {fault.id for fault, _ in unguarded_evictions(record, cluster)}
    every = [each for each in outages(record, cluster) if each.fault.id not in let_through]
    cuts = [*history.change_times, *(t for outage in every for t in outage.span)]
    denied = [
        piece
        for faulty in merged(outage.span for outage in every)
        for piece in pieces(faulty, cuts)
        if _denies_quorum(history, every, piece.middle)
    ]
    for span in merged(denied):
        yield [each.fault for each in every if each.span.overlaps(span)], span


def _denies_quorum(history: History, every: list[Outage], t: float) -> bool:
    voters = {voter.pod or voter.id for voter in history.voters_at(t)}
    active = [outage for outage in every if outage.span.holds(t) and outage.pod in voters]
    if not active:
        return False
    partitions = [each.fault for each in active if each.fault.effects.members == "isolates"]
    down = {outage.pod for outage in active if outage.fault not in partitions}
    # A member that planned work had already stopped counts too. One stopped later does not.
    latest = max(outage.span.start for outage in active)
    for stop in member_stops(history.record, history.cluster):
        if stop.cause == "rollout" and stop.downtime.start <= latest and stop.downtime.holds(t):
            down.add(stop.pod.name)
    sides = Counter(tuple(pod in each.pods for each in partitions) for pod in voters - down)
    return max(sides.values(), default=0) < quorum(len(voters))


@once_per_cluster
def unguarded_evictions(record: Record, cluster: str) -> list[tuple[FaultSpan, str]]:
    """Those that took a voter which Kubernetes could see that quorum needed, and what was left."""
    if "disruption-budget" not in record.begin.features:
        return []
    history, found = history_of(record, cluster), []
    faults = faults_on(record, cluster)
    for fault in faults:
        if not fault.effects.asks_budget or fault.confirmed is None:
            continue
        t = fault.start
        if any(each.holds(t) for each in budget_deletions(history)):
            continue
        evicted = _evicted_before(history, fault)
        left = []
        for voters in history.possible_voters(When(lag.seen_at(t).earliest, lag.shown_by(t))):
            others = [voter.pod for voter in voters if voter.pod not in fault.pods]
            up = sum(_may_be_ready(history, pod, t, evicted) for pod in others)
            # A lone voter's budget protects nothing, and is lifted before the second one leaves.
            guarded = len(voters) > 2 or min(history.sizes_heeded(When(t, t)), default=0) > 1
            is_needed = len(voters) > max(1, len(others)) and up < quorum(len(voters))
            left.append(f"{up} of {len(voters)} voters" if guarded and is_needed else "")
        if left and all(left):
            found.append((fault, left[0]))
    return found


def _evicted_before(history: History, fault: FaultSpan) -> set[str]:
    """The uids of those pods. Kubernetes counts an eviction against the budget at once."""
    return {
        pod.uid
        for each in outages(history.record, history.cluster)
        if each.fault.effects.asks_budget
        and each.fault.id != fault.id
        and each.fault.start <= fault.start
        if (pod := history.pod_at(each.pod, each.fault.start))
    }


def _may_be_ready(history: History, name: str, t: float, evicted: set[str]) -> bool:
    """As Kubernetes, which decides on an eviction at `t`, may have seen the pod."""
    if name not in history.pods:
        return False
    earlier = history.pods[name].during(0.0, t - lag.BUDGET_COUNT_S)
    going = evicted | {pod.uid for pod in earlier if pod.terminating or pod.gone}
    states = history.pods[name].during(t - lag.NOTICE_S, lag.shown_by(t))
    return any(pod.ready and not pod.terminating and pod.uid not in going for pod in states)


def budget_deletions(history: History) -> list[Span]:
    """From each deletion of a disruption budget by the scenario, until it should be back."""
    return [
        Span(fault.start, fault.end + history.record.begin.status_lag_s)
        for fault in faults_on(history.record, history.cluster)
        if fault.deleted("poddisruptionbudgets")
        or (fault.effects.deletes_object and not fault.detail)
    ]
