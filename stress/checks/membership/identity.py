"""Whether members were added and removed only as edits, and excused replacements, call for."""

from itertools import pairwise
from math import inf

from stress.checks.results import (
    Results,
    count,
    failed,
    for_each_cluster,
    inconclusive,
    of_kind,
    passed,
)
from stress.model.excuses import excused
from stress.model.history import History, history_of, only_in
from stress.model.record import Record
from stress.model.time import Span, touches
from stress.record.events import MemberStatus


@of_kind("membership")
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
    since, size_then = -inf, len(history.members.values[0])
    for (earlier, before), (when, after) in pairwise(history.lists):
        joining, leaving, t = only_in(after, before), only_in(before, after), when.latest
        if not joining and not leaving:
            continue
        # What an edit called for and did not use is not kept for later.
        if (
            rest := history.last_rest(Span(earlier.latest, when.earliest), len(before))
        ) is not None:
            since, size_then = rest, len(before)
            added = removed = replaced = 0
        sizes = [size_then, *(each.size for each in history.desired.values if since < each.t <= t)]
        growth = sum(max(new - old, 0) for old, new in pairwise(sizes))
        shrinkage = sum(max(old - new, 0) for old, new in pairwise(sizes))
        wanted = history.sizes_heeded(when) or sizes
        going_on = f"there were {len(before)} members and {sizes[-1]} were asked for"
        replaceable, renewable, surging = (
            {
                m.id
                for m in (*before, *joining)
                if touches(excused(history, allows, subject=m.id), when.span)
            }
            for allows in ("replacement", "renewal", "surge")
        )
        # Several changes may show in one list. The replacements among them may have come last.
        kept = len(after) + sum(member.id in replaceable | renewable for member in leaving)
        for member in leaving:
            if member.id in replaceable | renewable or (
                member.id in surging and len(after) >= min(wanted)
            ):
                replaced += 1
                continue
            removed += 1
            if removed > shrinkage or kept < min(wanted):
                role = "learner" if member.learner else "voter"
                name = history.name_of(member.id)
                yield failed(f"the {role} {name} was removed for no reason: {going_on}", t)
        # A successor may join before the member that it replaces has left.
        staying = {member.id for member in after} - {member.id for member in joining}
        doomed = len(replaceable & staying) + bool(surging & staying - replaceable)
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
