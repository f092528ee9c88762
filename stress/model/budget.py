"""When the PodDisruptionBudget would not have kept quorum against every eviction."""

from dataclasses import dataclass, replace
from itertools import pairwise

from stress.model.excuses import excused
from stress.model.history import History, history_of, quorum, voters_among
from stress.model.record import Record, once_per_cluster
from stress.model.time import Span, Timeline, When, pieces
from stress.record.events import Budget

# One voter's budget protects nothing and two voters' must protect both, so no order of writes is
# safe. On the way down, etcd may refuse the removal for 5 s after the budget has changed.
EXTRA_AT_TWO_S = 7.0


@dataclass(frozen=True, slots=True)
class WeakBudget:
    span: Span
    flaw: str
    allowed_s: float  # etcd and Kubernetes cannot be written together
    passing: bool  # the cluster is at two voters, on its way from one or to one
    at_the_end: bool = False  # it lasted to the audit, and the record shows no later budget


@once_per_cluster
def weak_budgets(record: Record, cluster: str) -> list[WeakBudget]:
    history = history_of(record, cluster)
    if history.in_service is None or "disruption-budget" not in record.begin.features:
        return []
    budgets = Timeline((event.t, event) for event in history.of(Budget))
    always = excused(history, "weak budget")
    at_two = excused(history, "weak budget", "weak budget at two")
    cuts = [*history.change_times, *budgets.times, *(t for span in always + at_two for t in span)]
    found: list[WeakBudget] = []
    for piece in pieces(history.in_service, cuts):
        voters = len(history.voters_at(piece.start))
        flaw = _flaw(history, budgets.at(piece.start), piece.start) if voters > 1 else None
        if not flaw or any(
            span.holds(piece.middle) for span in (at_two if voters == 2 else always)
        ):
            continue
        goes_on = bool(found) and found[-1].passing and found[-1].span.end == piece.start
        passing = voters == 2 and (goes_on or _is_next_to_one(history, piece.start))
        allowed_s = record.begin.budget_lag_s + (EXTRA_AT_TWO_S if passing else 0.0)
        weak = WeakBudget(piece, flaw, allowed_s, passing)
        if found and (found[-1].span.end, found[-1].allowed_s) == (piece.start, allowed_s):
            weak = found.pop()
        found.append(replace(weak, span=Span(weak.span.start, piece.end)))
    later = [each for each in record.of(Budget, cluster) if each.t > history.end]
    if found and found[-1].span.end == history.end:
        is_mended = bool(later) and not _flaw(history, later[0], history.end)
        found[-1] = replace(found[-1], at_the_end=not is_mended)
    return found


def _is_next_to_one(history: History, t: float) -> bool:
    counts = [(at, len(voters_among(each))) for at, each in history.members.changes if at <= t]
    grew_at = [at for (_, old), (at, new) in pairwise(counts) if (old, new) == (1, 2)]
    changed_at = [at for (_, old), (at, new) in pairwise(counts) if old != new]
    has_just_grown = (
        bool(grew_at) and grew_at[-1] == changed_at[-1] and t <= history.settled_after(grew_at[-1])
    )
    return has_just_grown or 1 in history.sizes_heeded(When(t, t))


def _flaw(history: History, budget: Budget | None, t: float) -> str | None:
    voters = {voter.pod for voter in history.voters_at(t)}
    size = len(history.voters_at(t))
    if budget is None or budget.keeps is None:
        return f"there was no disruption budget for {size} voters"
    pods = history.pods_at(t)
    ready = {name for name, pod in pods.items() if pod.ready and not pod.terminating}
    # The worst evictions take every voter that is not selected, and spare whatever is no voter.
    stand_ins = (set(budget.pods) & ready) - voters
    # A removed member exits at once, though the kubelet calls it ready for a while yet.
    kept = budget.keeps - sum(history.answer_at(pod, t) is not None for pod in stand_ins)
    if (voters & ready) - set(budget.pods):
        kept = min(kept, len(voters & set(budget.pods)) + len(voters - ready - set(budget.pods)))
    if kept >= quorum(size):
        return None
    # One that is not Ready counts for nothing, so a budget may select it.
    learners = {m.pod for m in history.members_at(t) if m.learner} & stand_ins
    why = f": it selected the learner {', '.join(sorted(learners))}" if learners else ""
    return f"the budget kept {max(kept, 0)} of {size} voters, where quorum is {quorum(size)}{why}"
