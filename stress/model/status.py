"""Where what the operator said of a cluster differed from what etcd said."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from math import inf
from typing import NamedTuple

from stress.model import lag
from stress.model.excuses import CLUSTER, excused, excuses
from stress.model.history import History, history_of, quorum
from stress.model.record import Record, once_per_cluster
from stress.model.time import Span, Timeline, merged, pieces, touches
from stress.record.events import Op, ResourceStatus

# A member reports its leader from memory, even when it is too slow to pass a health probe.
PROMPT_S = 1.0


@dataclass(frozen=True, slots=True)
class Fact:
    about: str
    said: object
    true: tuple[object, ...]  # any of these is right
    of_the_list: bool = False  # every member that has the latest member list agrees on it
    pod: str = ""  # if it is about one pod's health

    def __str__(self) -> str:
        return f"the status gave {self.said!r} for {self.about}, and etcd {self.true[0]!r}"


@dataclass(frozen=True, slots=True)
class WrongFact:
    """One wrong value, for as long as the status held it."""

    fact: Fact
    span: Span
    since: float  # when the fact went wrong, or this value was last true if that is later
    trails_until: float  # until then the value is only late: it was true a short while ago
    at_the_end: bool = False  # it was certainly wrong as the load stopped, and was never mended


@dataclass
class StatusReview:
    compared: set[str] = field(default_factory=set)
    wrong: list[WrongFact] = field(default_factory=list)


@once_per_cluster
def status_review(record: Record, cluster: str) -> StatusReview:
    history, review = history_of(record, cluster), StatusReview()
    if history.in_service is None:
        return review
    last_true: dict[tuple[str, object], float] = {}
    wrong_since: dict[str, float] = {}
    current: dict[str, WrongFact] = {}
    lag_s = record.begin.status_lag_s
    for piece, facts, judged, said_blindly in _facts_over_time(history, history.in_service):
        if piece.start >= history.in_service.start:
            review.compared.update(fact.about for fact in judged if fact.about != _NO_STATUS.about)
            wrong = {fact.about: fact for fact in judged if fact.said not in fact.true}
            wrong_since = {about: wrong_since.get(about, piece.start) for about in wrong}
            for about, earlier in list(current.items()):
                if about not in wrong or wrong[about].said != earlier.fact.said:
                    review.wrong.append(current.pop(about))
            for about, fact in wrong.items():
                was_true = last_true.get((about, fact.said), -inf)
                new = WrongFact(fact, piece, max(wrong_since[about], was_true), was_true + lag_s)
                begun = current.get(about, new)
                current[about] = replace(begun, span=Span(begun.span.start, piece.end))
            if said_blindly is not None:
                # While the operator can't know, a value that was only late gets no later.
                fresh = [key for key, t in last_true.items() if t + lag_s >= piece.start]
                fresh += [(fact.about, fact.said) for fact in facts if said_blindly]
                last_true.update(dict.fromkeys(fresh, piece.end))
        last_true.update({(fact.about, value): piece.end for fact in facts for value in fact.true})
    review.wrong += [replace(each, at_the_end=_stayed(history, each)) for each in current.values()]
    return review


def _stayed(history: History, wrong: WrongFact) -> bool:
    if not history.loads or lag.shown_by(wrong.since) > history.loads[-1].end:
        return False
    later = [
        each for each in history.record.of(ResourceStatus, history.cluster) if each.t > history.end
    ]
    return not any(
        fact.about == wrong.fact.about and fact.said in fact.true
        for claim in later[:1]
        for fact in _facts(history, claim, history.end, set())
    )


class _Stretch(NamedTuple):
    span: Span
    facts: list[Fact]
    judged: list[Fact]  # those of them that no excuse covers
    # Whether the operator wrote the status while it could not know all. None if it could.
    said_blindly: bool | None


def _facts_over_time(history: History, in_service: Span) -> Iterator[_Stretch]:
    said = Timeline((event.t, event) for event in history.of(ResourceStatus))
    away = excused(history, "stale status")
    partitions = [
        e for e in excuses(history.record, history.cluster) if e.allows == "partial status"
    ]
    in_doubt, struggles = merged(history.list_in_doubt), _struggles(history)
    cuts = [in_service.start, *history.change_times, *said.times]
    cuts += [t for span in (*away, *(each.span for each in partitions)) for t in span]
    cuts += [t for struggling in struggles.values() for t in struggling.times]
    list_agreed, blind_since = in_service.start, None
    for piece in pieces(Span(0.0, in_service.end), cuts):
        start, middle = piece.start, Span(piece.middle, piece.middle)
        claim = said.at(start)
        slow = {pod for pod, struggling in struggles.items() if struggling.at(start)}
        facts = judged = list(_facts(history, claim, start, slow)) if claim else [_NO_STATUS]
        cut_off = {each.subject for each in partitions if each.span.holds(piece.middle)}
        if touches(in_doubt, middle):
            judged = [fact for fact in judged if not fact.of_the_list]
        if touches(away, middle):
            judged = []
        elif cut_off:
            # The operator may ask either side or none, and so may have any list since it was right.
            same_list = _list_held(history, lag.seen_at(list_agreed).earliest, start)
            judged = [
                fact
                for fact in judged
                if (
                    same_list
                    if fact.of_the_list
                    else fact.pod and not cut_off & {fact.pod, CLUSTER}
                )
            ]
        elif all(fact.said in fact.true for fact in judged if fact.of_the_list):
            list_agreed = max(list_agreed, piece.end)
        if len(judged) == len(facts) and _is_quorate(history, start):
            blind_since = None
            yield _Stretch(piece, facts, judged, None)
        else:
            blind_since = start if blind_since is None else blind_since
            yield _Stretch(piece, facts, judged, bool(claim and claim.t >= blind_since))


def _is_quorate(history: History, t: float) -> bool:
    answers = [history.answer_at(voter.pod, t) for voter in history.voters_at(t)]
    return sum(bool(answer and answer.leader) for answer in answers) >= quorum(len(answers))


_NO_STATUS = Fact("whether there is a status", False, (True,))


def _struggles(history: History) -> dict[str, Timeline[bool]]:
    """By pod, whether it held a request of the load that it served late or never."""
    spans = defaultdict(list)
    for op in history.of(Op):
        if op.outcome != "ok" or op.end - op.t > PROMPT_S:
            spans[op.pod].append(Span(op.t, op.end))
    return {
        pod: Timeline(edge for s in merged(each) for edge in ((s.start, True), (s.end, False)))
        for pod, each in spans.items()
    }


def _list_held(history: History, start: float, end: float) -> bool:
    lists = history.members.during(start, end)
    return len({frozenset((m.id, m.learner) for m in members) for members in lists}) == 1


def _facts(history: History, claim: ResourceStatus, t: float, slow: set[str]) -> Iterator[Fact]:
    members = {member.id: member for member in history.members_at(t)}
    voters = history.voters_at(t)
    answers = {each: history.answer_at(member.pod, t) for each, member in members.items()}
    serving = [v for v in voters if (answer := answers[v.id]) and answer.leader]
    quorate = _is_quorate(history, t)
    prompt = [member for member in serving if member.pod not in slow]

    if history.first_status <= t:
        # A status that goes blank, while etcd could tell it all, hides as much as a wrong one.
        yield Fact(_NO_STATUS.about, not claim.is_blank, (True,) if quorate else (True, False))
    if claim.member_count is not None:
        sizes = (len(members), len(voters))
        yield Fact("the number of members", claim.member_count, sizes, of_the_list=True)
    if claim.leader is not None and quorate and (leader := history.leaders.at(t)):
        yield Fact("the leader", claim.leader, (leader.id, history.pod_of.get(leader.id)))
    if claim.leader_ids is not None and quorate and (leader := history.leaders.at(t)):
        yield Fact("the entries flagged as leader", ", ".join(claim.leader_ids), (leader.id,))
    if claim.ready_count is not None:
        # Operators count Ready pods or healthy members, with or without learners.
        ready = {name for name, pod in history.pods_at(t).items() if pod.ready}
        certain = sum(each.pod in ready for each in prompt) if quorate else 0
        possible = len(ready | {members[each].pod for each, answer in answers.items() if answer})
        yield Fact(
            "the number of ready members",
            claim.ready_count,
            tuple(range(possible, certain - 1, -1)),
        )
    if claim.available is not None:
        desired = history.desired.at(t)
        whole = desired is not None and len(prompt) == len(members) == desired.size
        # Operators differ on whether a cluster with quorum but short of a member is available.
        true = (True,) if whole else (True, False) if quorate else (False,)
        yield Fact("availability", claim.available, true)

    named = {*(claim.member_ids or ()), *(claim.healthy_ids or ()), *(claim.learner_ids or ())}
    for each in sorted(named | members.keys() | history.pod_of.keys()):
        name, member = history.name_of(each), members.get(each)
        # Without quorum an operator may be unable to list the members.
        if claim.member_ids is not None and (quorate or each in claim.member_ids):
            said = each in claim.member_ids
            yield Fact(f"whether {name} is a member", said, (bool(member),), of_the_list=True)
        if claim.learner_ids is not None and quorate:
            learner = member is not None and member.learner
            said = each in claim.learner_ids
            yield Fact(f"whether {name} is a learner", said, (learner,), of_the_list=True)
        if claim.healthy_ids is not None:
            is_well = quorate and member in prompt
            true = (True,) if is_well else (True, False) if answers.get(each) else (False,)
            yield Fact(
                f"whether {name} is healthy",
                each in claim.healthy_ids,
                true,
                pod=member.pod if member else "",
            )
