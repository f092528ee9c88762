"""Whether the operator ever took away a voter that quorum needed, outage or not."""

from dataclasses import replace

from stress.checks.results import (
    Findings,
    Violation,
    count,
    for_each_cluster,
    inconclusive,
    listed,
    of_kind,
    passed,
)
from stress.model.history import history_of, quorum
from stress.model.margin import taken_voters
from stress.model.record import Record


@of_kind("membership")
@for_each_cluster
def quorum_margin(record: Record, cluster: str) -> Findings:
    history = history_of(record, cluster)
    if not history.members.changes or not history.statuses or not history.pods:
        yield inconclusive("members, their pods or their statuses were never seen")
        return
    taken = list(taken_voters(history))
    for step in taken:
        if all(left.up < quorum(left.voters) for left in step.remainders):
            left = step.remainders[0]
            what = (
                f"the operator {step.verb} the healthy voter {step.member.pod}, which left "
                f"{left.up} of {left.voters} voters up where {quorum(left.voters)} are needed"
            ) + (f", with {listed(left.down)} down" if left.down else "")
            # A stall over a quarter of the time that was watched could have changed the order.
            yield replace(Violation.late(what, step.watched, step.watched.seconds / 4), t=step.t)
    yield passed(
        f"{count(len(taken), 'healthy voter')} stopped or removed, each with quorum to spare"
    )
