"""Whether voters' pods stayed Ready, which Services and disruption budgets go by."""

from stress.checks.results import (
    Findings,
    Violation,
    for_each_cluster,
    inconclusive,
    listed,
    of_kind,
    passed,
)
from stress.checks.totals import as_times, too_much_time
from stress.model.absences import unexcused_unreadiness, with_no_voter_ready
from stress.model.history import history_of
from stress.model.record import Record
from stress.model.time import merged


@of_kind("availability")
@for_each_cluster
def voters_ready(record: Record, cluster: str) -> Findings:
    history, limits = history_of(record, cluster), record.begin
    if history.in_service is None or not history.members.changes or not history.pods:
        yield inconclusive("no pod of a healthy cluster was seen")
        return
    absences = list(unexcused_unreadiness(history))
    for span in with_no_voter_ready(history):
        if (excess_s := span.seconds - limits.unready_s / 2) > 0:
            what = f"no voter was Ready for {span.seconds:.1f} s, and no fault took the leader"
            yield Violation.late(what, span, excess_s)
    for each in absences:
        if (excess_s := each.certain_s - limits.unready_s) > 0:
            what = (
                f"{each.pod} was not Ready for {each.span.seconds:.1f} s with no fault or restart"
            )
            yield Violation.late(what, each.span, excess_s)
    pods = listed({each.pod for each in absences})
    what = f"with no fault or restart, a voter ({pods}) was not Ready"
    times = as_times(merged(each.span for each in absences))
    yield from too_much_time(history, what, times, limits.unready_s, limits.unready_share)
    total_s = sum(each.amount for each in times)
    yield passed(f"voters were not Ready without a cause for {total_s:.1f} s in all")
