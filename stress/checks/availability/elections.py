"""Whether leadership moved only by a transfer or a fault, and no more often than called for."""

from dataclasses import replace

from stress.checks.results import (
    Findings,
    Occurrence,
    Violation,
    count,
    for_each_cluster,
    inconclusive,
    of_kind,
    passed,
)
from stress.checks.totals import too_many
from stress.model.elections import TIMED_OUT, elections
from stress.model.history import history_of
from stress.model.operations import operations
from stress.model.record import Record


@of_kind("availability")
@for_each_cluster
def no_unplanned_election(record: Record, cluster: str) -> Findings:
    history, limits = history_of(record, cluster), record.begin
    if not history.loads or not history.leaders.changes:
        yield inconclusive("no leader was seen under load")
        return
    held = elections(record, cluster)
    for each in held:
        if not each.planned:
            what = f"an unplanned election: term {each.term} followed {each.why}"
            late = Violation.late(what, each.lead_up, each.excess_s)
            yield replace(late, t=each.t, doubt=operations(record, cluster).doubt)
    # A follower that the machine held up for a whole timeout may call an election by itself.
    needless = [
        Occurrence(e.lead_up, e.needless, TIMED_OUT * min(history.election_timeouts_s(e.lead_up)))
        for e in held
        if e.needless
    ]
    what = "new terms that no edit or fault called for"
    yield from too_many(what, needless, limits.spare_terms, limits.terms_per_minute)
    yield passed(f"{count(len(held), 'new term')}, none unplanned")
