"""When a voter gave no answer, or was not Ready, with no excuse."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from stress.model import lag
from stress.model.excuses import Allows, excused
from stress.model.history import History
from stress.model.time import Span, in_both, merged, pieces, without


@dataclass(frozen=True, slots=True)
class Absence:
    pod: str
    span: Span  # as it was seen. Lag moves both ends alike, so totals are taken from this.
    certain_s: float


def unexcused_silences(history: History) -> Iterator[Absence]:
    for pod, silences in history.silences.items():
        spans = []
        for silence in silences:
            earlier = history.statuses[pod].during(0.0, silence.seen.start)
            # A member that has yet to start has not fallen silent.
            if served_as := next((each.id for each in reversed(earlier) if each.answered), None):
                spans += in_both([silence.unanswered], _as_voter(history, served_as))
        for span in without(spans, excused(history, "silence", subject=pod)):
            yield Absence(pod, span, span.seconds)


def unexcused_unreadiness(history: History, *, in_turn: bool = True) -> Iterator[Absence]:
    """A rollout excuses one pod after another, but not all at once: see `in_turn`."""
    allows: list[Allows] = ["unreadiness", "unreadiness in turn"] if in_turn else ["unreadiness"]
    for name, states in history.pods.items():
        ends = pairwise([*states.times, history.end])
        unready = [
            Span(*span) for pod, span in zip(states.values, ends, strict=True) if not pod.ready
        ]
        ids = [member_id for member_id, pod in history.pod_of.items() if pod == name]
        voting = [span for member_id in ids for span in _as_voter(history, member_id)]
        excuses = excused(history, *allows, subject=name)
        for span in without(in_both(merged(unready), voting), excuses):
            yield Absence(name, span, lag.seen_at(span.end).earliest - span.start)


def with_no_voter_ready(history: History) -> list[Span]:
    """Of several voters. A Service then has nowhere to send a client."""
    absences = list(unexcused_unreadiness(history, in_turn=False))
    cuts = [*history.members.times, *(t for each in absences for t in each.span)]
    found = []
    for piece in pieces(history.in_service, cuts) if history.in_service else ():
        voters = {voter.pod for voter in history.voters_at(piece.middle)}
        absent = {each.pod for each in absences if each.span.holds(piece.middle)}
        if len(voters) > 1 and voters <= absent:
            found.append(piece)
    return merged(found)


def _as_voter(history: History, member_id: str) -> list[Span]:
    """While the cluster was in service."""
    return merged(
        piece
        for piece in (
            pieces(history.in_service, history.members.times) if history.in_service else ()
        )
        if any(voter.id == member_id for voter in history.voters_at(piece.middle))
    )
