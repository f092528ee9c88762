"""Whether what the operator says of a cluster is what etcd says."""

from collections import defaultdict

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
from stress.model.history import History, history_of
from stress.model.record import Record
from stress.model.status import WrongFact, status_review
from stress.model.time import Span, merged
from stress.record.events import End, ResourceStatus


@of_kind("reporting")
@for_each_cluster
def status(record: Record, cluster: str) -> Findings:
    if "status" not in record.begin.features:
        return
    history, limits = history_of(record, cluster), record.begin
    if history.in_service is None or not history.of(ResourceStatus) or not history.members.changes:
        yield inconclusive("no status of a healthy cluster was seen")
        return
    review, lag_s = status_review(record, cluster), limits.status_lag_s
    for each in review.wrong:
        lasted = Span(each.since, each.span.end)
        if lasted.seconds > lag_s:
            what = f"for over {lag_s:g} s {each.fact}"
            yield Violation.late(what, lasted, lasted.seconds - lag_s)
        elif each.at_the_end and record.of(End):
            if each.trails_until < lasted.end:
                yield Violation.late(f"at the end {each.fact}", lasted, lasted.seconds / 2)
            else:
                yield inconclusive(
                    f"the record ends while {each.fact}, which may only be late", each.since
                )
    yield from _totals(history, review.wrong)
    if review.compared:
        yield passed(f"{count(len(review.compared), 'fact')} agreed with etcd within {lag_s:g} s")
    else:
        yield inconclusive("the status said nothing that could be compared with etcd")


def _totals(history: History, wrong: list[WrongFact]) -> Findings:
    """Each is named for its largest part. The rest is added up again, so no cause hides another."""
    lag_s, share = history.record.begin.status_lag_s, history.record.begin.wrong_status_share
    # A value that was true a short while ago is only late, and the lag is its only bound.
    untrue = [
        (each.fact, Span(max(each.span.start, each.trails_until), each.span.end))
        for each in wrong
        if each.trails_until < each.span.end
    ]
    while untrue:
        seconds: dict[str, float] = defaultdict(float)
        for fact, span in untrue:
            seconds[fact.about] += span.seconds
        largest = max((fact for fact, _ in untrue), key=lambda fact: seconds[fact.about])
        times = as_times(merged(span for _, span in untrue))
        # One bad probe by the operator stands until its next look, which can fill a short scenario.
        what = f"{largest}, and the status was wrong"
        found = list(too_much_time(history, what, times, lag_s, share, lag_s / 3))
        if not found:
            return
        yield from found
        untrue = [(fact, span) for fact, span in untrue if fact.about != largest.about]
