"""One cluster as the observer saw it, up to its audit."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import pairwise
from math import inf

from stress.model import lag
from stress.model.back_off import back_offs
from stress.model.faults import faults_on
from stress.model.record import E, Record, once_per_cluster
from stress.model.time import Span, Timeline, When, in_both
from stress.record.events import (
    Contents,
    Desired,
    Hash,
    Load,
    Member,
    Members,
    MemberStatus,
    Pod,
    ResourceStatus,
    Settled,
)

ETCD_ELECTION_TIMEOUT_S = 1.0


def quorum(voters: int) -> int:
    return voters // 2 + 1


@dataclass(frozen=True, slots=True)
class Leader:
    id: str
    term: int


@dataclass(frozen=True, slots=True)
class Change:
    """A member that joined or left between two member lists."""

    when: When
    member: Member

    @property
    def t(self) -> float:
        """When it showed."""
        return self.when.latest


@dataclass(frozen=True, slots=True)
class Silence:
    """A time in which a pod's etcd gave the observer no answer. It may end at infinity."""

    began: When
    ended: When
    unanswered: Span  # from the sending of the first poll that failed to that of the next answered

    @property
    def seen(self) -> Span:
        return Span(self.began.latest, self.ended.latest)

    @property
    def certain(self) -> Span:
        """When the member was certainly down. Empty if the silence was brief."""
        return Span(self.began.latest, self.ended.earliest)


class History:
    def __init__(self, record: Record, cluster: str) -> None:
        self.record = record
        self.cluster = cluster
        self.end = self._audited_at()
        self.desired = Timeline((event.t, event) for event in self.of(Desired))
        self.members = Timeline(self._placed_members())
        statuses, pods = defaultdict(list), defaultdict(list)
        for status in self.of(MemberStatus):
            statuses[status.pod].append((status.t, status))
        for pod in self.of(Pod):
            pods[pod.name].append((pod.t, pod))
        self.statuses = {name: Timeline(changes) for name, changes in statuses.items()}
        self.pods = {name: Timeline(changes) for name, changes in pods.items()}

    def _placed_members(self) -> Iterator[tuple[float, list[Member]]]:
        """A member keeps its pod's name while that pod is being replaced."""
        lists = self.of(Members)
        firsts = {m.id: m.pod for each in reversed(lists) for m in each.members if m.pod}
        latest = self.pod_of | firsts
        for event in lists:
            latest |= {m.id: m.pod for m in event.members if m.pod}
            yield event.t, [replace(m, pod=latest.get(m.id, "")) for m in event.members]

    def _audited_at(self) -> float:
        """What follows the audit, a deletion or a wreck, is not the operator's doing."""
        loads = self.record.of(Load, self.cluster)
        if not loads or loads[-1].phase == "start":
            return self.record.duration
        audit = (*self.record.of(Contents, self.cluster), *self.record.of(Hash, self.cluster))
        return max(event.t for event in (loads[-1], *audit))

    def of(self, kind: type[E]) -> list[E]:
        return [event for event in self.record.of(kind, self.cluster) if event.t <= self.end]

    @cached_property
    def loads(self) -> list[Span]:
        spans, start = [], None
        for load in self.of(Load):
            if load.phase == "start" and start is None:
                start = load.t
            elif load.phase == "stop" and start is not None:
                spans.append(Span(start, load.t))
                start = None
        return spans if start is None else [*spans, Span(start, self.end)]

    @cached_property
    def settled_times(self) -> list[float]:
        return [settled.t for settled in self.of(Settled) if settled.ok]

    @cached_property
    def in_service(self) -> Span | None:
        """From the first healthy moment to the audit."""
        starts = [*self.settled_times, *(load.start for load in self.loads)]
        return Span(min(starts), self.end) if starts else None

    @cached_property
    def change_times(self) -> list[float]:
        kinds = (Members, Desired, MemberStatus, Pod)
        return sorted({event.t for kind in kinds for event in self.of(kind)})

    def members_at(self, t: float) -> list[Member]:
        return self.members.at(t) or []

    def member_at(self, pod: str, t: float) -> Member | None:
        return next((member for member in self.members_at(t) if member.pod == pod), None)

    def voters_at(self, t: float) -> list[Member]:
        return voters_among(self.members_at(t))

    def settled_after(self, t: float) -> float:
        """When the cluster next settled; the audit if it never did."""
        return next((each for each in self.settled_times if each > t), self.end)

    @cached_property
    def lists(self) -> list[tuple[When, list[Member]]]:
        """Each member list, with when it came into force."""
        return [
            (When(lag.seen_at(self._blind_since(t)).earliest, t), members)
            for t, members in self.members.changes
        ]

    def possible_voters(self, when: When) -> list[list[Member]]:
        """Each set of voters that there may have been at that moment."""
        replaced = [*(each.latest for each, _ in self.lists[1:]), inf]
        return [
            voters_among(members)
            for (began, members), until in zip(self.lists, replaced, strict=False)
            if began.earliest <= when.latest and when.earliest < until
        ]

    def _blind_since(self, t: float) -> float:
        """The observer cannot read the member list while no voter answers.

        So a list that shows just after they return may be from any time in their silence.
        """
        lists = self.members.values[: bisect_right(self.members.times, t)][-2:]
        pods = {voter.pod for members in lists for voter in voters_among(members)}
        silences = [self.silent_spans(pod) for pod in pods]
        blind = reduce(in_both, silences) if silences else []
        return min((span.start for span in blind if span.overlaps(lag.seen_at(t).span)), default=t)

    @cached_property
    def list_in_doubt(self) -> list[Span]:
        """When the operator may have known of a newer member list than the observer could."""
        shown = (t for (_, old), (t, new) in pairwise(self.members.changes) if old != new)
        spans = (Span(self._blind_since(t), t) for t in shown)
        return [span for span in spans if span.start < span.end]

    def pod_at(self, name: str, t: float) -> Pod | None:
        pod = self.pods[name].at(t) if name in self.pods else None
        return None if pod is None or pod.gone else pod

    def pods_at(self, t: float) -> dict[str, Pod]:
        return {name: pod for name in self.pods if (pod := self.pod_at(name, t))}

    def statuses_of(self, pod: str) -> list[MemberStatus]:
        return self.statuses[pod].values if pod in self.statuses else []

    def answer_at(self, pod: str, t: float) -> MemberStatus | None:
        """The member's status, if it was answering."""
        status = self.statuses[pod].at(t) if pod in self.statuses else None
        if status is None or not status.answered:
            return None
        return None if any(s.start <= t < s.end for s in self._absences(pod)) else status

    def _absences(self, pod: str) -> Iterator[Span]:
        """Polling ends with the pod, so its last status may still say that it answers."""
        for gone in self._gone_times.get(pod, ()):
            times = self.statuses[pod].times
            yield Span(gone, next((t for t in times if t > gone), inf))

    @cached_property
    def _gone_times(self) -> dict[str, list[float]]:
        return {name: [p.t for p in pods.values if p.gone] for name, pods in self.pods.items()}

    @cached_property
    def silences(self) -> dict[str, list[Silence]]:
        return {pod: list(self._silences_of(pod)) for pod in self.statuses}

    def silent_spans(self, pod: str) -> list[Span]:
        return [silence.seen for silence in self.silences.get(pod, ())]

    def _silences_of(self, pod: str) -> Iterator[Silence]:
        asked = {status.t: status.asked for status in self.statuses_of(pod)}
        since = None
        times = sorted({*asked, *self._gone_times.get(pod, ())})
        # A member that answers from a pod of another name is silent no longer.
        moved = [t for _, t in self.successors.get(pod, ()) if t > times[-1]]
        end = min(moved, default=inf)
        for t in [*times, end]:
            if t < end and self.answer_at(pod, t) is None:
                since = t if since is None else since
            elif since is not None:
                unanswered = Span(asked.get(since, since), asked.get(t, t))
                yield Silence(lag.seen_at(since), lag.seen_at(t), unanswered)
                since = None

    @cached_property
    def successors(self) -> dict[str, list[tuple[str, float]]]:
        """By pod, those of other names in which its member later ran, with their first answers."""
        homes: dict[str, dict[str, float]] = defaultdict(dict)
        for status in self.of(MemberStatus):
            if status.answered and not self.record.begin.strategy.keeps_names:
                homes[status.id].setdefault(status.pod, status.t)
        return {
            pod: list(each.items())[index + 1 :]
            for each in homes.values()
            for index, pod in enumerate(each)
        }

    @cached_property
    def leaders(self) -> Timeline[Leader]:
        changes: list[tuple[float, Leader]] = []
        last = Leader("", 0)
        for status in self.of(MemberStatus):
            seen = Leader(status.leader, status.term)
            # Term and leader are not read together, so within a term only the leader is believed.
            corrects = seen.term == last.term and seen != last and status.id == status.leader
            if status.answered and seen.id and (seen.term > last.term or corrects):
                changes.append((status.t, last := seen))
        return Timeline(changes)

    @cached_property
    def pod_of(self) -> dict[str, str]:
        """Member id to pod."""
        pods = {status.id: status.pod for status in self.of(MemberStatus) if status.answered}
        return pods | {m.id: m.pod for each in self.of(Members) for m in each.members if m.pod}

    def name_of(self, member_id: str) -> str:
        pod = self.pod_of.get(member_id)
        return f"{pod} ({member_id})" if pod else member_id

    @cached_property
    def additions(self) -> list[Change]:
        """Members that were not in the first list, as they were first seen."""
        lists = pairwise(self.lists)
        return [Change(when, m) for (_, old), (when, new) in lists for m in only_in(new, old)]

    @cached_property
    def removals(self) -> list[Change]:
        lists = pairwise(self.lists)
        return [Change(when, m) for (_, old), (when, new) in lists for m in only_in(old, new)]

    @cached_property
    def promotions(self) -> list[Change]:
        """Members as they were first seen to vote, but for those of the first list."""
        lists = pairwise((when, voters_among(members)) for when, members in self.lists)
        return [Change(when, m) for (_, old), (when, new) in lists for m in only_in(new, old)]

    @cached_property
    def new_terms(self) -> list[tuple[When, Leader, Leader]]:
        """Those that began under load, each with the old leader and the new."""
        return [
            (lag.seen_at(t), old, new)
            for (_, old), (t, new) in pairwise(self.leaders.changes)
            if new.term > old.term and any(load.holds(t) for load in self.loads)
        ]

    def sizes_heeded(self, when: When) -> list[int]:
        """The sizes towards which the operator may have been working at that moment."""
        edits = [each for each in self.desired.values if each.t <= when.latest]
        overtaken = (
            e.size for e, later in pairwise(edits) if when.earliest <= self._heeded_until(e, later)
        )
        return [*overtaken, *(each.size for each in edits[-1:])]

    def last_rest(self, within: Span, members: int) -> float | None:
        """The last moment at which that many members were all that the operator could want."""
        moments = [within.end, *(t - 1e-6 for t in reversed(self.desired.times))]
        restful = (t for t in moments if set(self.sizes_heeded(When(t, t))) == {members})
        return next(filter(within.holds, restful), None)

    @cached_property
    def _calls_disturbed(self) -> list[Span]:
        faults = [f.span for f in faults_on(self.record, self.cluster) if f.effects.calls]
        return sorted([*faults, *back_offs(self.record)])

    def _known_from(self, edit: Desired) -> float:
        """From when no fault of its calls kept the operator from learning of the edit."""
        t = edit.t
        for span in self._calls_disturbed:
            if span.overlaps(Span(t, lag.shown_by(t))):
                t = span.end
        return t

    def _heeded_until(self, edit: Desired, later: Desired) -> float:
        until = self._known_from(later) + lag.IN_FLIGHT_S
        if self.record.begin.strategy.finishes_edits:
            sizes = ((t, len(voters_among(members))) for t, members in self.members.changes)
            reached = next((t for t, size in sizes if t >= edit.t and size == edit.size), inf)
            was_there = len(self.voters_at(edit.t)) == edit.size
            # It takes the whole spec, with any rollout that it had not yet got to.
            rollouts = (each for each in (*self.overtaken_by(edit), edit) if each.rollout)
            done = (self.rollout_of(each, born=0.0).end for each in rollouts)
            return max(until, *done, until if was_there else reached)
        if self.settled_after(edit.t) <= later.t and later.size != edit.size:
            # No step was left to take, and a settling at another size shows that it has moved on.
            return min(until, self.settled_after(later.t))
        return until

    def overtaken_by(self, edit: Desired) -> list[Desired]:
        """The earlier edits that were still under way when this one was made."""
        return [e for e in self.desired.values if e.t < edit.t < self.settled_after(e.t)]

    def rollout_of(self, edit: Desired, born: float) -> Span:
        """When a rollout may reach a pod or a member that was first seen at `born`."""
        settled = self.settled_after(edit.t)
        if self.record.begin.strategy.finishes_edits and self.overtaken_by(edit):
            return Span(edit.t, self.end)  # the cluster can look settled between the two
        # The wait knows nothing of one that was on its way, with the old settings.
        is_early = edit.t < born <= min(settled, self._known_from(edit) + lag.IN_FLIGHT_S)
        was_on_its_way = is_early and self._had_other_work(edit, born)
        return Span(edit.t, settled + (lag.IN_FLIGHT_S if was_on_its_way else 0.0))

    def _had_other_work(self, edit: Desired, t: float) -> bool:
        """Whether a fault or an earlier edit may have called for a pod by `t`."""
        # A cluster can look settled before the operator has begun on an edit.
        lately = (e for e in self.desired.values[1:] if e.t < edit.t)
        return (
            bool(self.overtaken_by(edit))
            or any(edit.t < self.settled_after(e.t) + lag.IN_FLIGHT_S for e in lately)
            or any(fault.start <= t for fault in faults_on(self.record, self.cluster))
        )

    @cached_property
    def first_status(self) -> float:
        """When the operator first said anything of the cluster."""
        return next((said.t for said in self.of(ResourceStatus) if not said.is_blank), inf)

    def lately(self, t: float) -> Span:
        """What the record shows throughout this span was certainly so."""
        return lag.seen_at(t).span

    def has_volume(self, name: str) -> bool:
        return name in self.pods and any(pod.claims for pod in self.pods[name].values)

    def election_timeouts_s(self, span: Span) -> list[float]:
        """Every timer that a member may have had: all asked for since the cluster last settled."""
        began = lag.seen_at(span.start).earliest
        since = max((t for t in self.settled_times if t <= began), default=-inf)
        asked = self.desired.during(since, span.end)
        return [each.election_timeout_ms / 1000 for each in asked] or [ETCD_ELECTION_TIMEOUT_S]


def voters_among(members: list[Member]) -> list[Member]:
    return [member for member in members if not member.learner]


def only_in(these: list[Member], those: list[Member]) -> list[Member]:
    ids = {member.id for member in those}
    return [member for member in these if member.id not in ids]


@once_per_cluster
def history_of(record: Record, cluster: str) -> History:
    return History(record, cluster)
