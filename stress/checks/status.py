"""Whether what the operator says of a cluster is what etcd says."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from math import inf

from stress.checks.faults import OPERATOR_FAULTS, faults_on
from stress.checks.history import SKEW_S, History, history_of, quorum
from stress.checks.record import Record
from stress.checks.results import Results, count, failed, for_each_cluster, inconclusive, passed
from stress.checks.timeline import Span, Timeline, merged, pieces
from stress.record.events import End, Op, ResourceStatus

# A member reports its leader from memory, even when it is too slow to pass a health probe.
PROMPT_S = 1.0


@dataclass(frozen=True, slots=True)
class Fact:
    about: str
    said: object
    true: tuple[object, ...]  # any of these is right
    of_the_list: bool = False  # every member that has the latest member list agrees on it


@for_each_cluster
def status(record: Record, cluster: str) -> Results:
    if "status" not in record.begin.features:
        return
    history, lag = history_of(record, cluster), record.begin.status_lag_s
    said = Timeline((event.t, event) for event in history.of(ResourceStatus))
    if history.in_service is None or not said.changes or not history.members.changes:
        yield inconclusive("no status of a healthy cluster was seen")
        return
    excused = [fault.span for fault in faults_on(record, cluster, OPERATOR_FAULTS)]
    partitions = [fault.span for fault in faults_on(record, cluster, {"partition"})]
    cuts = [*history.change_times, *said.times, *(t for span in excused + partitions for t in span)]
    struggles = _struggles(history)
    cuts += [t for struggling in struggles.values() for t in struggling.times]
    wrong: dict[str, tuple[float, Fact]] = {}
    last_true: dict[tuple[str, object], float] = {}
    compared: set[str] = set()
    list_agreed = history.in_service.start
    for start, end in pieces(history.in_service, cuts):
        claim = said.at(start)
        if any(span.holds((start + end) / 2) for span in excused):
            wrong = {}
            continue
        slow = {pod for pod, struggling in struggles.items() if struggling.at(start)}
        facts = list(_facts(history, claim, start, slow)) if claim else [_NO_STATUS]
        if any(span.holds((start + end) / 2) for span in history.list_in_doubt):
            facts = [fact for fact in facts if not fact.of_the_list]
        if any(span.holds((start + end) / 2) for span in partitions):
            # The operator may ask either side or none, and so may have any list since it was right.
            same_list = _list_held(history, list_agreed - SKEW_S, start)
            facts = [fact for fact in facts if fact.of_the_list and same_list]
        elif all(fact.said in fact.true for fact in facts if fact.of_the_list):
            list_agreed = end
        compared.update(fact.about for fact in facts if claim)
        wrong = {
            fact.about: (wrong.get(fact.about, (start,))[0], fact)
            for fact in facts
            if fact.said not in fact.true
        }
        for since, fact in wrong.values():
            # A status that trails a changing cluster is late, and no later than its value is old.
            since = max(since, last_true.get((fact.about, fact.said), -inf))
            if end - since > lag:
                yield failed(f"for over {lag:g} s {_described(fact)}", since)
                return
        last_true.update({(fact.about, value): end for fact in facts for value in fact.true})
    load_end = history.loads[-1].end if history.loads else -inf
    for since, fact in wrong.values():
        if since <= load_end and record.of(End):
            yield failed(f"at the end {_described(fact)}", since)
    if compared:
        yield passed(f"{count(len(compared), 'fact')} agreed with etcd within {lag:g} s")
    else:
        yield inconclusive("the status said nothing that could be compared with etcd")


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


def _described(fact: Fact) -> str:
    return f"the status gave {fact.said!r} for {fact.about}, and etcd {fact.true[0]!r}"


def _facts(history: History, claim: ResourceStatus, t: float, slow: set[str]) -> Iterator[Fact]:
    members = {member.id: member for member in history.members_at(t)}
    voters = history.voters_at(t)
    answers = {each: history.answer_at(member.pod, t) for each, member in members.items()}
    serving = [v for v in voters if (answer := answers[v.id]) and answer.leader]
    quorate = len(serving) >= quorum(len(voters))
    prompt = [member for member in serving if member.pod not in slow]

    if claim.member_count is not None:
        sizes = (len(members), len(voters))
        yield Fact("the number of members", claim.member_count, sizes, of_the_list=True)
    if claim.leader is not None and quorate and (leader := history.leaders.at(t)):
        yield Fact("the leader", claim.leader, (leader.id, history.pod_of.get(leader.id)))
    if claim.available is not None:
        desired = history.desired.at(t)
        whole = desired is not None and len(prompt) == len(members) == desired.size
        # Operators differ on whether a cluster with quorum but short of a member is available.
        true = (True,) if whole else (True, False) if quorate else (False,)
        yield Fact("availability", claim.available, true)

    named = {*(claim.member_ids or ()), *(claim.healthy_ids or ()), *(claim.learner_ids or ())}
    for each in sorted(named | members.keys()):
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
            certain = quorate and member in prompt
            true = (True,) if certain else (True, False) if answers.get(each) else (False,)
            yield Fact(f"whether {name} is healthy", each in claim.healthy_ids, true)
