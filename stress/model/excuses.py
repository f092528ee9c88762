"""What is allowed, for whom, and when. Only this module makes excuses.

A fault is known only by its effects, so a user's own fault is excused like a built-in one. Each
excuse names its subject, so that a follower's slow disk does not excuse another member's silence.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from math import inf
from typing import Literal

from stress.model import lag
from stress.model.back_off import back_offs
from stress.model.data_loss import data_losses
from stress.model.faults import LEASE_S, fault_spans, faults_on, harness_acts
from stress.model.history import History, history_of, quorum, voters_among
from stress.model.outages import Outage, member_failures, outages
from stress.model.partitions import is_even_split
from stress.model.quorum import budget_deletions, leader_losses, quorum_denied, slowed_commits
from stress.model.record import Record, once_per_cluster
from stress.model.stops import is_small_rollout, member_stops
from stress.model.time import Span, in_both, merged
from stress.record.events import Desired, MemberStatus

Allows = Literal[
    # The subject of these is the whole cluster. The first four raise the budget of a gap.
    "hand-over",
    "election",
    "no quorum",
    "refused writes",
    "upheaval",  # an election, as a follower goes or returns
    "new term",  # however it came about, a term uses up one of these
    "dropped request",
    "stale status",
    "weak budget",
    "weak budget at two",
    "no route",  # from the cluster's name to its members
    # The subject of these is a pod, or the whole cluster.
    "silence",
    "bad requests",
    "unreadiness",
    "unreadiness in turn",  # while some other voter is Ready
    "new pod",
    "partial status",  # the operator may have asked this pod, which is cut off
    # The subject of these is a member's id.
    "replacement",
    "renewal",  # a rollout may remove it, and then add its successor
    "surge",  # a rollout may add its successor, and then remove it
    "operator restart",
]

CLUSTER = ""  # as a subject
# etcd gives up on a peer's connection after this long. Until then it may hand over to that peer.
PEER_TIMEOUT_S = 5.0
# As the member goes, as it returns, and one for a vote that was split.
TERMS_PER_FAULT = 3
# The load turns away from a member within 100 ms, so few requests are on their way at a time.
DROPPED_PER_TERM = 10


@dataclass(frozen=True, slots=True)
class Excuse:
    allows: Allows
    subject: str
    span: Span
    reason: str
    times: float = inf  # how often it can be used


@once_per_cluster
def excuses(record: Record, cluster: str) -> list[Excuse]:
    history = history_of(record, cluster)
    for_writes = list(_for_writes(history))
    made = [
        *for_writes,
        *_for_all_members(history, for_writes),
        *_for_a_read_only_cluster(history),
        *_for_members_in_faults(history),
        *_for_members_at_work(history),
        *_for_new_terms(history),
        *_for_replacements(history),
        *_for_renewals(history),
        *_for_what_the_operator_says(history),
        *_for_applications(history),
    ]
    inherited = (
        replace(each, subject=successor)
        for each in made
        for successor, _ in history.successors.get(each.subject, ())
    )
    return [*made, *inherited]


def excuses_for(history: History, *allows: Allows, subject: str = CLUSTER) -> list[Excuse]:
    """Those of the subject, and those of the whole cluster."""
    return [
        each
        for each in excuses(history.record, history.cluster)
        if each.allows in allows and each.subject in (CLUSTER, subject)
    ]


def excused(history: History, *allows: Allows, subject: str = CLUSTER) -> list[Span]:
    return merged(each.span for each in excuses_for(history, *allows, subject=subject))


def left_unexcused(things: Iterable[tuple[str, Span]], offered: list[Excuse]) -> list[int]:
    """The indexes of the things, each a subject and a time, for which no excuse is left."""
    uses = [0] * len(offered)
    soonest_first = sorted(range(len(offered)), key=lambda number: offered[number].span.end)
    left = []
    for index, (subject, span) in enumerate(things):
        for number in soonest_first:
            each = offered[number]
            fits = each.subject in (CLUSTER, subject) and each.span.overlaps(span)
            if fits and uses[number] < each.times:
                uses[number] += 1
                break
        else:
            left.append(index)
    return left


def for_operator_restarts(record: Record) -> Iterator[Excuse]:
    """A slow reconcile or a member out of reach costs an operator neither process nor Lease."""
    for fault in fault_spans(record):
        cut_off = fault.effects.stops_api or (fault.keeps_operator_away and not fault.refused)
        if fault.effects.operator == "kills" or cut_off:
            span = Span(fault.start, fault.end + LEASE_S)
            # With no API server it may fail to start again and again.
            times = inf if cut_off else 2
            yield Excuse("operator restart", CLUSTER, span, f"the {fault.label}", times)


def _aftermath(history: History, span: Span) -> Span:
    """Raft's timers run for up to two timeouts, so a gap may begin that much after its cause."""
    return Span(span.start, span.end + 2 * max(history.election_timeouts_s(span)))


def _for_writes(history: History) -> Iterator[Excuse]:
    record, cluster = history.record, history.cluster
    denied = [
        (span, f"no quorum after the {' and '.join(dict.fromkeys(f.label for f in faults))}")
        for faults, span in quorum_denied(history)
    ]
    denied += [
        (stop.downtime, f"a rollout of {stop.pod.name} with no voter to spare")
        for stop in member_stops(record, cluster)
        if is_small_rollout(history, stop)
    ]
    for span, reason in denied:
        yield Excuse("no quorum", CLUSTER, span, reason)
        yield Excuse("election", CLUSTER, _aftermath(history, span), reason)
    for fault, struck in leader_losses(history):
        allows: Allows = "hand-over" if fault.effects.graceful else "election"
        reason = f"the {fault.label}, which took the leader"
        yield Excuse(allows, CLUSTER, _aftermath(history, struck), reason)
    for fault, span in slowed_commits(history):
        yield Excuse("election", CLUSTER, _aftermath(history, span), f"the {fault.label}")
    for fault in faults_on(record, cluster):
        if fault.effects.members not in ("freezes", "isolates"):
            continue
        # A member whose timer ran out while it was away may unseat the leader as it returns.
        releases = (each.released for each in outages(record, cluster) if each.fault.id == fault.id)
        last = max(releases, default=fault.end)
        returned = _aftermath(history, Span(fault.end, last))
        if len(history.leaders.during(returned.start, lag.shown_by(returned.end))) > 1:
            yield Excuse("election", CLUSTER, returned, f"the return from the {fault.label}")


def _for_all_members(history: History, for_writes: list[Excuse]) -> Iterator[Excuse]:
    """With no leader, no member can serve a request or pass a probe that reads."""
    for each in for_writes:
        yield Excuse("bad requests", CLUSTER, each.span, each.reason)
        if each.allows != "hand-over":
            yield _until_ready(CLUSTER, each.span, each.reason)
    for when, _, new in history.new_terms:
        # A request that was on its way to the old leader is dropped, and hangs.
        yield Excuse(
            "dropped request",
            CLUSTER,
            when.span,
            f"the change to term {new.term}",
            DROPPED_PER_TERM,
        )
    for fault in faults_on(history.record, history.cluster):
        if fault.effects.stops_api:  # the kubelet can't report, and reports old news afterwards
            yield _until_ready(CLUSTER, fault.span, f"the {fault.label}")


def _for_a_read_only_cluster(history: History) -> Iterator[Excuse]:
    """It keeps its leader, and its members stay Ready, so nothing else is excused."""
    for fault in faults_on(history.record, history.cluster):
        if fault.effects.refuses_writes:
            yield Excuse("refused writes", CLUSTER, fault.span, f"the {fault.label}")


def _until_ready(subject: str, span: Span, reason: str) -> Excuse:
    return Excuse("unreadiness", subject, Span(span.start, span.end + lag.READINESS_S), reason)


def _while_away(pod: str, span: Span, reason: str) -> Iterator[Excuse]:
    """A member that answers again has still to reach its peers and catch up."""
    rejoined = Span(span.start, span.end + PEER_TIMEOUT_S)
    yield Excuse("silence", pod, span, reason)
    yield Excuse("bad requests", pod, rejoined, reason)
    yield _until_ready(pod, rejoined, reason)


def _for_members_in_faults(history: History) -> Iterator[Excuse]:
    record, cluster = history.record, history.cluster
    for outage in outages(record, cluster):
        reason = f"the {outage.fault.label}"
        yield from _while_away(outage.pod, outage.span, reason)
        for span in _upheavals(history, outage):
            yield Excuse("upheaval", CLUSTER, span, f"during {reason}")
    for outage in member_failures(record, cluster):
        # The fault's own deletion, and the operator's.
        times = 1 + outage.fault.effects.deletes_pod
        yield Excuse("new pod", outage.pod, outage.span, f"the {outage.fault.label}", times)
    for fault in faults_on(record, cluster):
        for pod in fault.pods:
            if fault.effects.members == "slows" or fault.effects.occupies:
                yield from _while_away(pod, fault.span, f"the {fault.label}")
            if fault.effects.fails_readiness:
                yield _until_ready(pod, fault.span, f"the {fault.label}")


def _upheavals(history: History, outage: Outage) -> list[Span]:
    """A follower can unsettle the leader as it goes or returns, but not by staying away."""
    start, end = outage.span
    edges = (t for silence in history.silent_spans(outage.pod) for t in silence)
    moments = (start, outage.fault.end, outage.released, end, *filter(outage.span.holds, edges))
    return [
        Span(max(lag.seen_at(t).earliest, start), min(t + PEER_TIMEOUT_S, end)) for t in moments
    ]


def _for_members_at_work(history: History) -> Iterator[Excuse]:
    for stop in member_stops(history.record, history.cluster):
        # A stop with no cause is the `restarts` check's to report.
        for each in _while_away(stop.pod.name, stop.downtime, f"a stop of {stop.pod.name}"):
            in_turn = each.allows == "unreadiness" and stop.cause == "rollout"
            yield replace(each, allows="unreadiness in turn") if in_turn else each
    for removal in history.removals:
        pod = removal.member.pod
        yield from _while_away(pod, removal.when.span, "its removal")
        yield Excuse("new pod", pod, Span(0.0, inf), "its removal", times=1)
    for promotion in history.promotions:
        pod, known = promotion.member.pod, promotion.when
        # It may be the last to learn that it votes, and an unstarted one has yet to answer.
        answers = (s.t for s in history.statuses_of(pod) if s.id == promotion.member.id)
        joined = Span(known.earliest, lag.shown_by(max(known.latest, next(answers, inf))))
        yield Excuse("bad requests", pod, joined, "its promotion")
        yield _until_ready(pod, joined, "its promotion")


def _for_new_terms(history: History) -> Iterator[Excuse]:
    record, cluster = history.record, history.cluster
    every = outages(record, cluster)
    for outage in every:
        start, end = outage.span
        if is_even_split(history, outage.fault):
            # One half leaves the other and returns to it, so only one half counts.
            if outage.pod not in outage.fault.pods:
                continue
            end = max(each.span.end for each in every if each.fault.id == outage.fault.id)
        span = _aftermath(history, Span(start, end + PEER_TIMEOUT_S))
        yield Excuse("new term", CLUSTER, span, f"the {outage.fault.label}", TERMS_PER_FAULT)
    for fault in faults_on(record, cluster):
        if fault.effects.members == "slows":
            # With a quorum of quick members, one of them soon leads for good.
            voters = {voter.pod for voter in history.voters_at(fault.start)}
            quick = len(voters - set(fault.pods or voters)) >= quorum(len(voters))
            span = _aftermath(history, fault.span)
            yield Excuse(
                "new term", CLUSTER, span, f"the {fault.label}", TERMS_PER_FAULT if quick else inf
            )
    for act in harness_acts(record):
        if act.effects.moves_leader and act.cluster in ("", cluster):
            yield Excuse("new term", CLUSTER, act.span, act.name)
    for edit in history.desired.values[1:]:
        yield Excuse("new term", CLUSTER, Span(edit.t, history.settled_after(edit.t)), "an edit", 1)
    # An operator moves leadership off a member before it stops or removes it.
    leavings = [(each.when, "a removal") for each in history.removals]
    leavings += [
        (stop.when, f"a stop of {stop.pod.name}")
        for stop in member_stops(record, cluster)
        if stop.cause == "rollout" or (stop.cause == "fault" and stop.deleted)
    ]
    for when, reason in leavings:
        span = Span(when.earliest - lag.IN_FLIGHT_S, when.latest + lag.IN_FLIGHT_S)
        yield Excuse("new term", CLUSTER, span, reason, times=1)
    for stop in member_stops(record, cluster):
        if is_small_rollout(history, stop):  # the cluster must elect a leader anew as it returns
            yield Excuse(
                "new term", CLUSTER, _aftermath(history, stop.downtime), "a rollout", times=1
            )


def _for_replacements(history: History) -> Iterator[Excuse]:
    begin = history.record.begin
    for loss in data_losses(history.record, history.cluster):
        yield Excuse("replacement", loss.member_id, Span(loss.t, inf), loss.how)
    yield from _for_members_that_never_started(history)
    if (patience_s := begin.strategy.replaces_dead_after_s) is None:
        return
    dead = [(each.pod, each.span) for each in member_failures(history.record, history.cluster)]
    for pod, silences in history.silences.items():
        dead += [(pod, Span(each.began.earliest, each.ended.latest)) for each in silences]
    for pod, span in dead:
        member = history.member_at(pod, min(lag.shown_by(span.start), span.end))
        if member and span.seconds >= patience_s:
            overdue = Span(span.start + patience_s, span.end + lag.IN_FLIGHT_S)
            yield Excuse("replacement", member.id, overdue, f"it was dead for {patience_s:g} s")


def _for_members_that_never_started(history: History) -> Iterator[Excuse]:
    """Such a one holds nothing, but its pod gets the time to come, or one try."""
    answered = {status.id for status in history.of(MemberStatus)}
    started = {m.id for members in history.members.values for m in members if m.started}
    born = {
        each.member.id: each.when.earliest
        for each in history.additions
        if each.member.learner and each.member.id not in started
    }
    # etcd lists a founder by name from the first, so only its own answer shows that it ran.
    if history.members.values and history.desired.times:
        born |= {founder.id: history.desired.times[0] for founder in history.members.values[0]}
    for member_id, since in born.items():
        if member_id in answered:
            continue
        pod = history.pods.get(history.pod_of.get(member_id, ""))
        crashes = (
            lag.seen_at(each.t).earliest
            for each in (pod.values if pod else ())
            if each.t > since and each.last_exit_code and not each.terminating
        )
        overdue = min([since + history.record.begin.recovery_s, *crashes])
        yield Excuse("replacement", member_id, Span(overdue, inf), "it never started")


def _for_renewals(history: History) -> Iterator[Excuse]:
    declared = history.record.begin.strategy.rollout
    born = {each.member.id: each.t for each in history.additions}
    for edit in history.desired.values:
        for member_id in _outdated_by(history, edit) if edit.rollout else ():
            pod = history.pod_of.get(member_id, "")
            span = history.rollout_of(edit, born.get(member_id, 0.0))
            if declared == "restart" and history.has_volume(pod):
                continue
            either = not history.has_volume(pod)
            # A lone member's data must be copied before it leaves.
            lone = any(
                len(voters) < 2 for voters in map(voters_among, history.members.during(*span))
            )
            if either or lone or declared == "surge":
                yield Excuse("surge", member_id, span, "a rollout")
            if either or declared == "replace":
                yield Excuse("renewal", member_id, span, "a rollout")
                continue
            # etcd refuses an add while a voter is down, so that one must leave first.
            for outage in member_failures(history.record, history.cluster):
                for both in in_both([span], [outage.span]) if outage.pod == pod else ():
                    yield Excuse("renewal", member_id, both, "a rollout, while it was down")


def _outdated_by(history: History, edit: Desired) -> list[str]:
    """The members that a rollout found, and those that were on their way. Not their successors."""
    span = history.rollout_of(edit, born=0.0)
    lists = history.members.during(*span)
    lost = {loss.member_id for loss in data_losses(history.record, history.cluster)}
    ids = list(dict.fromkeys(m.id for members in lists for m in members if m.id not in lost))
    sizes = [each.size for each in history.desired.values if span.start <= each.t < span.end]
    on_their_way = sum(max(new - old, 0) for old, new in pairwise(sizes))
    for earlier in history.overtaken_by(edit):
        finishes = history.record.begin.strategy.finishes_edits
        on_their_way += earlier.size if finishes else 1
    return ids[: max([edit.size, *map(len, lists[:1])]) + on_their_way]


def _operator_away(history: History) -> list[tuple[Span, str]]:
    record, faults = history.record, faults_on(history.record, history.cluster)
    away = [(each.span, f"the {each.label}") for each in faults if each.effects.operator]
    away += [(each.span, each.name) for each in harness_acts(record) if each.effects.operator]
    return away + [(span, "its back-off from failed calls") for span in back_offs(record)]


def _for_applications(history: History) -> Iterator[Excuse]:
    """The operator makes the Services, and labels the pods that they select."""
    for span, reason in _operator_away(history):
        yield Excuse("no route", CLUSTER, span, reason)
    for fault in faults_on(history.record, history.cluster):
        if fault.deleted("services"):
            mended = Span(fault.start, fault.end + history.record.begin.status_lag_s)
            yield Excuse("no route", CLUSTER, mended, "the scenario deleted a Service")


def _for_what_the_operator_says(history: History) -> Iterator[Excuse]:
    record, cluster = history.record, history.cluster
    faults = faults_on(record, cluster)
    for span, reason in _operator_away(history):
        yield Excuse("stale status", CLUSTER, span, reason)
        # Between one voter and two no order of writes is safe, and it may have been stopped there.
        back_at_work = Span(span.start, span.end + record.begin.status_lag_s)
        yield Excuse("weak budget at two", CLUSTER, back_at_work, reason)
    for outage in outages(record, cluster):
        if outage.fault.effects.hibernates:
            yield Excuse("stale status", CLUSTER, outage.span, f"the {outage.fault.label}")
            yield Excuse("weak budget", CLUSTER, outage.span, f"the {outage.fault.label}")
        if outage.fault.effects.members == "isolates":
            span = Span(outage.span.start, outage.released)
            yield Excuse("partial status", outage.pod, span, f"the {outage.fault.label}")
    for fault in faults:
        if fault.effects.members == "isolates" and not fault.pods:
            yield Excuse("partial status", CLUSTER, fault.span, f"the {fault.label}")
    for act in harness_acts(record):
        if act.effects.writes_status and act.cluster in ("", cluster):
            yield Excuse("stale status", CLUSTER, act.span, act.name)
    for span in budget_deletions(history):
        yield Excuse("weak budget", CLUSTER, span, "the scenario deleted it")
    for span in history.list_in_doubt:
        yield Excuse("weak budget", CLUSTER, span, "no voter could give the member list")
