"""Whether voters kept answering while nothing had stopped them."""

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
from stress.model.absences import unexcused_silences
from stress.model.history import history_of
from stress.model.record import Record
from stress.model.time import merged


@of_kind("availability")
@for_each_cluster
def voters_answer(record: Record, cluster: str) -> Findings:
    history, limits = history_of(record, cluster), record.begin
    if history.in_service is None or not history.members.changes or not history.statuses:
        yield inconclusive("no voter of a healthy cluster was seen to answer")
        return
    silences = list(unexcused_silences(history))
    for each in silences:
        if (excess_s := each.certain_s - limits.silence_s) > 0:
            what = f"{each.pod} was silent for {each.span.seconds:.1f} s with no fault or restart"
            yield Violation.late(what, each.span, excess_s)
    what = (
        f"with no fault or restart, a voter ({listed({each.pod for each in silences})}) was silent"
    )
    times = as_times(merged(each.span for each in silences))
    yield from too_much_time(history, what, times, limits.silence_s, limits.silence_share)
    total_s = sum(each.amount for each in times)
    yield passed(f"voters were silent without a cause for {total_s:.1f} s in all")
