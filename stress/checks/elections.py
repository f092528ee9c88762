"""New terms, and whether a transfer or a fault accounts for each."""

from dataclasses import dataclass
from itertools import pairwise

from stress.checks.allowances import allowances
from stress.checks.gaps import gap_spans
from stress.checks.history import SKEW_S, History, Leader, history_of
from stress.checks.operations import operations
from stress.checks.outages import Outage, outages
from stress.checks.record import Record, once_per_cluster
from stress.checks.results import (
    Results,
    count,
    failed_unless,
    for_each_cluster,
    inconclusive,
    passed,
)
from stress.checks.stalls import stall_evidence
from stress.checks.timeline import Span

# Raft counts its timeout in ticks, so a timer can run out a heartbeat early: a fifth at most.
TIMED_OUT = 0.8
# etcd gives up on a peer's connection after this long. Until then it may hand over to that peer.
PEER_TIMEOUT_S = 5.0


@dataclass(frozen=True, slots=True, kw_only=True)
class Election:
    t: float  # when the new leader was first seen
    term: int
    leader: str  # its pod, or its id if it has none
    planned: bool  # a transfer, or something that a fault accounts for
    why: str
    stall: str | None = None  # a stall that may account for an unplanned one


@once_per_cluster
def elections(record: Record, cluster: str) -> list[Election]:
    """The terms that began under load. The one that founds a cluster is not among them."""
    history = history_of(record, cluster)
    shortest = min(history.election_timeouts_s(Span(0.0, history.end)))
    gaps = gap_spans(record, cluster, TIMED_OUT * shortest)
    return [
        _explained(history, gaps, t, old, new)
        for (_, old), (t, new) in pairwise(history.leaders.changes)
        if new.term > old.term and any(load.holds(t) for load in history.loads)
    ]


def _explained(history: History, gaps: list[Span], t: float, old: Leader, new: Leader) -> Election:
    def election(planned: bool, why: str, stall: str | None = None) -> Election:
        leader = history.pod_of.get(new.id, new.id)
        return Election(t=t, term=new.term, leader=leader, planned=planned, why=why, stall=stall)

    record, cluster = history.record, history.cluster
    timed_out_s = TIMED_OUT * min(history.election_timeouts_s(Span(t, t)))
    before = [g for g in gaps if min(g.end, t) - g.start >= timed_out_s and g.end >= t - SKEW_S]
    lead_up = Span(before[-1].start if before else t - SKEW_S, t)
    for allowance in allowances(record, cluster):
        if allowance.span.overlaps(lead_up):
            return election(True, allowance.reason)
    if not before:
        return election(True, "a transfer: writes went on")
    gap = before[-1]
    why = f"{(gap.end - gap.start) * 1000:,.0f} ms with no commit"
    around = Span(gap.start - SKEW_S, t + SKEW_S)
    if any(each.member.id == old.id and around.holds(each.t) for each in history.removals):
        why += f", when the leader {history.name_of(old.id)} was removed with no transfer"
    else:
        for outage in outages(record, cluster):
            if any(span.overlaps(lead_up) for span in _upheavals(history, outage)):
                return election(True, f"during the {outage.fault.label}")
    return election(False, why, stall_evidence(record, gap, gap.end - gap.start - timed_out_s))


def _upheavals(history: History, outage: Outage) -> list[Span]:
    """A follower can unsettle the leader as it goes or returns, but not by staying away."""
    start, end = outage.span
    edges = (t for silence in history.silences.get(outage.pod, ()) for t in silence)
    moments = (start, outage.released, end, *filter(outage.span.holds, edges))
    return [Span(max(t - SKEW_S, start), min(t + PEER_TIMEOUT_S, end)) for t in moments]


@for_each_cluster
def no_unplanned_election(record: Record, cluster: str) -> Results:
    history = history_of(record, cluster)
    if not history.loads or not history.leaders.changes:
        yield inconclusive("no leader was seen under load")
        return
    held = elections(record, cluster)
    for each in held:
        what = f"an unplanned election: term {each.term} followed {each.why}"
        if not each.planned:
            yield failed_unless(each.stall or operations(record, cluster).doubt, what, each.t)
    yield passed(f"{count(len(held), 'new term')}, none unplanned")
