"""Whether the PodDisruptionBudget would have kept quorum against any eviction, and did."""

from stress.checks.results import (
    Findings,
    Violation,
    for_each_cluster,
    inconclusive,
    of_kind,
    passed,
)
from stress.checks.totals import as_times, too_much_time
from stress.model.budget import weak_budgets
from stress.model.history import history_of
from stress.model.quorum import unguarded_evictions
from stress.model.record import Record
from stress.record.events import Budget


@of_kind("reporting")
@for_each_cluster
def disruption_budget(record: Record, cluster: str) -> Findings:
    if "disruption-budget" not in record.begin.features:
        return
    history, limits = history_of(record, cluster), record.begin
    if history.in_service is None or not history.members.changes:
        yield inconclusive("the cluster was never seen healthy")
        return
    if all(len(history.voters_at(t)) < 2 for t in history.members.times):
        return
    if not history.of(Budget):
        yield inconclusive("the disruption budget was never observed")
        return
    for fault, left in unguarded_evictions(record, cluster):
        yield Violation(
            f"the budget allowed the {fault.label}, which left {left} ready", fault.start
        )
    weak = weak_budgets(record, cluster)
    for each in weak:
        if (excess_s := each.span.seconds - each.allowed_s) > 0:
            yield Violation.late(f"for over {each.allowed_s:g} s {each.flaw}", each.span, excess_s)
        elif each.at_the_end:
            yield inconclusive(f"the record ends while {each.flaw}", each.span.start)
    # One lapse that was mended in time is within its own bound, however short the scenario.
    counted = [each for each in weak if not each.passing]
    if len(counted) > 1 or any(each.at_the_end for each in counted):
        what = f"{counted[0].flaw}, and the budget was too weak"
        spare_s = 2 * max(each.allowed_s for each in counted)
        times = as_times([each.span for each in counted])
        yield from too_much_time(history, what, times, spare_s, limits.weak_budget_share)
    yield passed("the budget always kept a quorum of voters")
