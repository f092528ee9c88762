"""Whether members joined safely: as learners, one at a time."""

from dataclasses import replace

from stress.checks.results import (
    Findings,
    Violation,
    count,
    failed,
    for_each_cluster,
    inconclusive,
    listed,
    of_kind,
    passed,
)
from stress.model.history import history_of
from stress.model.record import Record
from stress.record.events import MemberStatus

# The least time in which a learner's pod can start and catch up, unseen.
QUICKEST_JOIN_S = 0.5


@of_kind("membership")
@for_each_cluster
def learners(record: Record, cluster: str) -> Findings:
    history = history_of(record, cluster)
    if not history.members.changes:
        yield inconclusive("no member list was seen")
        return
    seen = {status.id for status in history.of(MemberStatus) if status.learner}
    for t, members in history.members.changes:
        ids = {member.id for member in members if member.learner}
        seen |= ids
        if len(ids) > 1:
            yield failed(f"{len(ids)} learners at once: {listed(map(history.name_of, ids))}", t)
    added = history.additions
    as_learners = sum(addition.member.id in seen for addition in added)
    if "learners" in record.begin.features:
        # A learner can be promoted before it has published its name, so that alone proves nothing.
        for addition in added:
            if addition.member.id not in seen and not addition.member.started:
                what = f"{history.name_of(addition.member.id)} was added as a voter, not a learner"
                unseen = Violation.late(what, addition.when.span, QUICKEST_JOIN_S)
                yield replace(unseen, t=addition.t)
        if added and not as_learners:
            yield inconclusive(f"of {count(len(added), 'new member')}, none was seen joining")
    yield passed(f"at most one at a time; {as_learners} of {len(added)} new members seen as one")
