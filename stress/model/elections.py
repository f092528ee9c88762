"""New terms, and whether a transfer or a fault accounts for each."""

from dataclasses import dataclass, replace

from stress.model import lag
from stress.model.excuses import CLUSTER, excuses_for, left_unexcused
from stress.model.gaps import leaderless_spans
from stress.model.history import History, Leader, history_of
from stress.model.machine import machine_of
from stress.model.record import Record, once_per_cluster
from stress.model.time import Span, When

# Raft counts its timeout in ticks, so a timer can run out a heartbeat early: a fifth at most.
TIMED_OUT = 0.8
_NEVER = Span(0.0, 0.0)
_TRANSFER = "a transfer: writes went on"


@dataclass(frozen=True, slots=True, kw_only=True)
class Election:
    t: float  # when the new leader was first seen
    term: int
    leader: str  # its pod, or its id if it has none
    planned: bool  # a transfer, or something that a fault accounts for
    why: str
    stall: str | None = None  # a stall that may account for an unplanned one
    lead_up: Span = _NEVER  # the gap before it, or else the time in which it happened
    excess_s: float = 0.0  # by how much that gap outlasted a timer
    needless: int = 0  # how many of its terms no work and no fault called for


@once_per_cluster
def elections(record: Record, cluster: str) -> list[Election]:
    """The terms that began under load. The one that founds a cluster is not among them."""
    history = history_of(record, cluster)
    shortest = min(history.election_timeouts_s(Span(0.0, history.end)))
    gaps = leaderless_spans(history, TIMED_OUT * shortest)
    held = [_explained(history, gaps, *change) for change in history.new_terms]
    planned = [index for index, each in enumerate(held) if each.planned]
    things = [(CLUSTER, held[index].lead_up) for index in planned]
    left = {planned[place] for place in left_unexcused(things, excuses_for(history, "new term"))}
    for index, (_, old, new) in enumerate(history.new_terms):
        # Votes that fail in a fault raise the term too, but a transfer takes just one.
        terms = new.term - old.term if held[index].why == _TRANSFER else 1
        held[index] = replace(held[index], needless=terms if index in left else terms - 1)
    return held


def _explained(
    history: History, gaps: list[Span], when: When, old: Leader, new: Leader
) -> Election:
    t = when.latest
    timed_out_s = TIMED_OUT * min(history.election_timeouts_s(Span(t, t)))
    before = [g for g in gaps if min(g.end, t) - g.start >= timed_out_s and g.end >= when.earliest]
    lead_up = Span(before[-1].start, t) if before else when.span
    leader = history.pod_of.get(new.id, new.id)
    election = Election(t=t, term=new.term, leader=leader, planned=True, why="", lead_up=lead_up)
    for excuse in excuses_for(history, "no quorum", "hand-over", "election"):
        if excuse.span.overlaps(lead_up):
            return replace(election, why=excuse.reason)
    if not before:
        return replace(election, why=_TRANSFER)
    gap = before[-1]
    why = f"{gap.seconds * 1000:,.0f} ms with no commit"
    around = Span(lag.seen_at(gap.start).earliest, t)
    if any(r.member.id == old.id and r.when.span.overlaps(around) for r in history.removals):
        why += f", when the leader {history.name_of(old.id)} was removed with no transfer"
    else:
        for excuse in excuses_for(history, "upheaval"):
            if excuse.span.overlaps(lead_up):
                return replace(election, why=excuse.reason)
    excess_s = gap.seconds - timed_out_s
    stall = machine_of(history.record).took(gap, excess_s)
    return replace(election, planned=False, why=why, stall=stall, lead_up=gap, excess_s=excess_s)
