"""Whether members were added and removed only as the sizes asked for, and lost data, call for."""

from itertools import pairwise

from stress.checks.faults import faults_on
from stress.checks.history import SKEW_S, History, history_of, only_in
from stress.checks.record import Record
from stress.checks.results import Results, count, failed, for_each_cluster, inconclusive, passed
from stress.checks.stops import member_stops
from stress.record.events import Member, MemberStatus

# An operator may finish a step towards the old size this long after an edit.
IN_FLIGHT_S = 15.0


def was_wiped(history: History, member_id: str, by: float) -> bool:
    return any(
        member.id == member_id and member.pod in fault.pods
        for fault in faults_on(history.record, history.cluster, {"wipe"})
        if fault.start <= by
        for member in history.members_at(fault.start)
    )


def _lost_its_data(history: History, member_id: str, by: float) -> bool:
    return was_wiped(history, member_id, by) or any(
        member.id == member_id and member.pod == stop.pod.name
        for stop in member_stops(history.record, history.cluster)
        if stop.deleted and stop.cause in ("fault", "rollout") and stop.t <= by + SKEW_S
        if not any(pod.claims for pod in history.pods[stop.pod.name].values)
        for member in history.members_at(stop.t)
    )


def _was_given_up_on(history: History, member: Member, t: float) -> bool:
    """A learner that never started holds nothing, but its pod gets the time to come."""
    if member.started or not member.learner:
        return False
    if any(status.id == member.id for status in history.of(MemberStatus)):
        return False
    first_seen = next(at for at, listed in history.members.changes if not only_in([member], listed))
    return t - first_seen >= history.record.begin.recovery_s - SKEW_S


@for_each_cluster
def identity(record: Record, cluster: str) -> Results:
    history = history_of(record, cluster)
    if not history.members.changes:
        yield inconclusive("no member list was seen")
        return
    yield from _changes_were_called_for(history)
    yield from _one_cluster(history)
    added, removed = len(history.additions), len(history.removals)
    yield passed(f"{count(added, 'member')} added and {removed} removed, all called for")


def _changes_were_called_for(history: History) -> Results:
    added = removed = replaced = 0
    for (_, before), (t, after) in pairwise(history.members.changes):
        joining, leaving = only_in(after, before), only_in(before, after)
        if not joining and not leaving:
            continue
        sizes = [len(history.members.values[0])]
        sizes += [each.size for each in history.desired.values if each.t <= t]
        growth = sum(max(new - old, 0) for old, new in pairwise(sizes))
        shrinkage = sum(max(old - new, 0) for old, new in pairwise(sizes))
        since = history.changed_no_sooner_than(t) - IN_FLIGHT_S
        wanted = [each.size for each in history.desired.during(since, t)] or sizes
        going_on = f"there were {len(before)} members and {sizes[-1]} were asked for"
        for member in leaving:
            if _lost_its_data(history, member.id, t) or _was_given_up_on(history, member, t):
                replaced += 1
                continue
            removed += 1
            if removed > shrinkage or len(after) < min(wanted):
                role = "learner" if member.learner else "voter"
                name = history.name_of(member.id)
                yield failed(f"the {role} {name} was removed for no reason: {going_on}", t)
        # A replacement may join before the member that lost its data has left.
        doomed = sum(_lost_its_data(history, member.id, t) for member in after)
        for member in joining:
            added += 1
            if added > growth + replaced + doomed or len(after) - doomed > max(wanted):
                yield failed(f"{history.name_of(member.id)} was one add too many: {going_on}", t)


def _one_cluster(history: History) -> Results:
    answers = [status for status in history.of(MemberStatus) if status.answered]
    for status in answers:
        if status.cluster_id != answers[0].cluster_id:
            yield failed(
                f"{status.pod} answered for the cluster {status.cluster_id}, "
                f"not {answers[0].cluster_id}",
                status.t,
            )
            return
