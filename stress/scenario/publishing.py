"""Waits for what an operator publishes: its status, its budget and the way in for clients."""

from stress.model import lag
from stress.model.budget import weak_budgets
from stress.model.history import history_of
from stress.model.status import status_review
from stress.model.visits import telling_visits
from stress.scenario.context import ScenarioContext
from stress.scenario.deadline import Deadline

MARGIN_S = 2.0


def await_mending(context: ScenarioContext, cluster: str) -> None:
    """However short the scenario, what is wrong at its end gets its time to mend."""
    if seconds := _time_to_mend_s(context, cluster):
        deadline = Deadline(context, seconds + MARGIN_S)
        deadline.poll(lambda: not _time_to_mend_s(context, cluster), 0.5)


def _time_to_mend_s(context: ScenarioContext, cluster: str) -> float:
    record, limits = context.record(), context.target.limits
    history = history_of(record, cluster)
    times = [e.allowed_s for e in weak_budgets(record, cluster) if e.span.end == history.end]
    if "status" in record.begin.features:
        wrong = status_review(record, cluster).wrong
        times += [limits.status_lag_s for each in wrong if each.span.end == history.end]
    if any(visit.error for visit in telling_visits(history)[-1:]):
        times.append(lag.READINESS_S + limits.unready_s)  # an earlier fault may excuse the first
    return max(times, default=0.0)
