"""Whether the PodDisruptionBudget would have kept quorum against any eviction."""

from stress.checks.faults import OPERATOR_FAULTS, faults_on
from stress.checks.history import History, history_of, quorum
from stress.checks.record import Record
from stress.checks.results import (
    Results,
    failed_unless,
    for_each_cluster,
    inconclusive,
    listed,
    passed,
)
from stress.checks.stalls import stall_evidence
from stress.checks.timeline import Span, Timeline, pieces
from stress.record.events import Budget

# etcd and Kubernetes are watched apart, and cannot be written together.
GRACE_S = 3.0
# One voter's budget protects nothing and two voters' must protect both, so no order of writes is
# safe. On the way down, etcd may refuse the removal for 5 s after the budget has changed.
GRACE_AT_TWO_S = 10.0


@for_each_cluster
def disruption_budget(record: Record, cluster: str) -> Results:
    if "disruption-budget" not in record.begin.features:
        return
    history = history_of(record, cluster)
    if history.in_service is None or not history.members.changes:
        yield inconclusive("the cluster was never seen healthy")
        return
    if all(len(history.voters_at(t)) < 2 for t in history.members.times):
        return
    budgets = Timeline((event.t, event) for event in history.of(Budget))
    if not budgets.changes:
        yield inconclusive("the disruption budget was never observed")
        return
    deleted = [
        Span(fault.start, fault.end + record.begin.status_lag_s)
        for fault in faults_on(record, cluster, {"delete_object"})
    ]
    away = [
        Span(fault.start, fault.end + record.begin.status_lag_s)
        for fault in faults_on(record, cluster, OPERATOR_FAULTS)
    ]
    cuts = [*history.change_times, *budgets.times, *(t for each in deleted + away for t in each)]
    since: float | None = None
    voters = 0
    for start, end in pieces(history.in_service, cuts):
        voters_before, voters = voters, len(history.voters_at(start))
        excused = [*deleted, *history.list_in_doubt, *(away if voters == 2 else ())]
        flaw = _flaw(history, budgets.at(start), start) if voters > 1 else None
        if flaw is None or any(span.holds((start + end) / 2) for span in excused):
            since = None
            continue
        if since is None or (voters_before == 2 and voters != 2):
            since = start
        grace = GRACE_AT_TWO_S if voters == 2 else GRACE_S
        if end - since > grace:
            what = f"for over {grace:g} s {flaw}"
            stall = stall_evidence(record, Span(since, end), end - since - grace)
            yield failed_unless(stall, what, since)
            if not stall:
                return
    yield passed("the budget always kept a quorum of voters, and selected no learner")


def _flaw(history: History, budget: Budget | None, t: float) -> str | None:
    voters = {voter.pod for voter in history.voters_at(t)}
    size = len(history.voters_at(t))
    if budget is None or budget.keeps is None:
        return f"there was no disruption budget for {size} voters"
    if learners := {m.pod for m in history.members_at(t) if m.learner} & set(budget.pods):
        return f"the budget selected the learner {listed(learners)}"
    pods = history.pods_at(t)
    ready = {name for name, pod in pods.items() if pod.ready and not pod.terminating}
    # The worst evictions take every voter that is not selected, and spare whatever is no voter.
    stand_ins = (set(budget.pods) & ready) - voters
    # A removed member exits at once, though the kubelet calls it ready for a while yet.
    kept = budget.keeps - sum(history.answer_at(pod, t) is not None for pod in stand_ins)
    if (voters & ready) - set(budget.pods):
        kept = min(kept, len(voters & set(budget.pods)) + len(voters - ready - set(budget.pods)))
    if kept < quorum(size):
        return f"the budget kept {max(kept, 0)} of {size} voters, where quorum is {quorum(size)}"
    return None
