"""Whether an application that knows only the cluster's name was served."""

from stress.checks.results import (
    Findings,
    Violation,
    count,
    for_each_cluster,
    inconclusive,
    of_kind,
    passed,
)
from stress.checks.totals import as_times, too_much_time
from stress.model.history import history_of
from stress.model.record import Record
from stress.model.visits import telling_visits, unreached_spans
from stress.record.events import Visit


@of_kind("availability")
@for_each_cluster
def clients(record: Record, cluster: str) -> Findings:
    """It does not apply where there is no Service, and no advertised URL that a pod could use."""
    history, limits = history_of(record, cluster), record.begin
    if not history.of(Visit):
        return
    visits, spans = telling_visits(history), unreached_spans(history)
    for span in spans:
        if (excess_s := span.seconds - limits.unready_s) > 0:
            last = next(each for each in reversed(visits) if each.error and each.t <= span.end)
            what = f"an application could not reach {last.via} for {span.seconds:.1f} s"
            yield Violation.late(f"{what}, while etcd was serving: {last.error}", span, excess_s)
    if len(spans) > 1:
        what, spare_s = "an application could not reach the cluster", limits.unready_s
        yield from too_much_time(
            history, what, as_times(spans), spare_s, limits.unready_share, least_s=spare_s
        )
    if served := [each for each in visits if not each.error]:
        yield passed(
            f"{len(served)} of {count(len(visits), 'visit')} served, as by {served[0].via}"
        )
    else:
        yield inconclusive(f"no application was served: {history.of(Visit)[-1].error}")
