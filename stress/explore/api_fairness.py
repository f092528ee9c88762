"""What is fair to an operator whose calls are disturbed, or that is kept down."""

from stress.explore.schedule import (
    API_FAULTS,
    EDITS,
    HEALING_S,
    HINDRANCES,
    MEMBER_FAULTS,
    TRAPS,
    Step,
    effects_of,
)
from stress.explore.worst_case import WorstCaseState, destroys_data, spare
from stress.targets.target import Target


def to_action(worst_case: WorstCaseState, step: Step, target: Target) -> str | None:
    if step.do == "heal":
        return None
    if step.do in API_FAULTS and (problem := _to_fault(worst_case, step, target)):
        return problem
    if step.strikes_operator and (problem := _to_overlap(worst_case, step)):
        return problem
    if worst_case.hindrance or step.do in HINDRANCES:
        return _to_lack_of_repair(worst_case, step, target)
    return None


def to_idle_trap(worst_case: WorstCaseState, step: Step, following: Step | None) -> str | None:
    """`worst_case` is the one that follows the step's wait."""
    if step.do not in TRAPS or worst_case.busy:
        return None
    if following and following.do in (*EDITS, *MEMBER_FAULTS) and not following.when:
        return None
    return (
        f"no write is coming for `{step.do}` to catch; "
        "put an edit or a fault on a member straight after it, with no `when`"
    )


def _to_fault(worst_case: WorstCaseState, step: Step, target: Target) -> str | None:
    if not target.operator:
        return f"the target {target.name} has no operator to disturb; remove this step"
    if step.do == "cut_off_operator" and not target.operator.lease:
        return (
            f"the target {target.name} gives no `operator.lease`, which a standby needs; "
            "add that key, or remove this step"
        )
    slow = step.do in HINDRANCES and step.do in HEALING_S
    if slow and (worst_case.held or worst_case.holds_new_pods):
        return f"`{step.do}` is slow to heal, and earlier faults would wait for it; `heal` first"
    return _to_view(worst_case, step, target) if step.view else None


def _to_overlap(worst_case: WorstCaseState, step: Step) -> str | None:
    if worst_case.hindrance:
        return f"`{worst_case.hindrance}` hinders the operator already; `heal` first"
    trap = worst_case.trap
    if trap and (step.do in TRAPS or effects_of(trap).operator == "kills"):
        return f"`{trap}` may still be waiting for its write; `heal` first"
    if worst_case.standby and (step.crash_at or step.view):
        what = "`crash_at`" if step.crash_at else f"`{step.do}`"
        return f"{what} needs a lone replica; put it before `cut_off_operator`, whose standby stays"
    return None


def _to_view(worst_case: WorstCaseState, step: Step, target: Target) -> str | None:
    """The operator may work towards the size that it is shown, and then back."""
    size = worst_case.size_in(step)
    if size is None:
        return "this view must be from before a `scale`, with no rollout since; put a `scale` first"
    if step.view == "last_settling" and not worst_case.busy:
        return "nothing has changed since the last settling; put an edit or a fault before it"
    if size == worst_case.size:
        return None
    if refusal := target.strategy.refusal(worst_case.size, size):
        return f"{refusal}, and this view would ask for one; remove this step"
    if worst_case.cut:
        return "this view could replace the paused or partitioned member; `heal` first"
    return None


def _to_lack_of_repair(worst_case: WorstCaseState, step: Step, target: Target) -> str | None:
    then = worst_case.after_action(step)
    if destroys_data(step, worst_case.storage):
        return f"the operator repairs no loss of data under `{then.hindrance}`; `heal` first"
    # It may be stopped between deleting a pod, or adding a voter, and making the new pod.
    half_done = then.rolling or (then.growing and "learners" not in target.features)
    if then.away + half_done <= spare(then.fewest):
        return None
    fix = "`heal` first" if worst_case.hindrance else "add `when: settled`"
    return (
        f"the operator brings no member back under `{then.hindrance}`, so a majority of "
        f"{then.fewest} must stay up without it; start larger, or {fix}"
    )
