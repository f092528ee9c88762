"""Which API faults the generator draws, and what must follow one for it to be delivered."""

from collections.abc import Iterator
from typing import get_args

from stress.explore.schedule import (
    API_FAULTS,
    EDITS,
    MEMBER_FAULTS,
    STATUSES,
    TRAPS,
    OlderView,
    Step,
    Wait,
    effects_of,
)

CHANCE = 0.42  # at each free choice, which makes them about a quarter of the edits and faults
# The first two are slow to heal. Each status of a refusal counts as an action of its own.
WEIGHTS = {
    "cut_off_operator": 0.25,
    "break_watches": 0.4,
    "refuse_calls": 0.5,
    "crash_before_write": 1.5,
    "crash_after_write": 2.0,
    "restart_on": 2.0,  # it is seldom fair
}
_NTHS = (None, 2, 3)  # one change of membership takes few writes
_NEED_WRITES = (*TRAPS, "refuse_calls")
# The operator writes within a moment of the other states, before a step can act.
_MID_WORK = ("learner", "restarting")


def actions() -> Iterator[Step]:
    yield from (Step(do="refuse_calls", status=status) for status in STATUSES)
    yield from (Step(do="restart_on", view=view) for view in get_args(OlderView))
    for action in API_FAULTS:
        if action in TRAPS:
            yield from (Step.model_validate({"do": action, "nth": nth}) for nth in _NTHS)
        elif action not in ("refuse_calls", "restart_on"):
            yield Step.model_validate({"do": action})


def can_land(step: Step, wait: Wait | None) -> bool:
    if wait in (None, "settled"):
        return True
    if step.do == "cut_off_operator":  # the state would be over before the standby runs
        return False
    if step.do in (*_NEED_WRITES, "hold_watches"):
        return wait in _MID_WORK and not step.nth and step.status != 403
    return True


def needs_cause(step: Step, previous: Step | None) -> bool:
    """Whether the operator would have nothing to do, unless the next step gives it work."""
    if step.view or step.when not in (None, "settled"):
        return False
    just_edited = previous and previous.do in EDITS and not (step.when or previous.crash_at)
    return step.do in _NEED_WRITES or not just_edited


def is_cause(step: Step, fault: Step, size: int) -> bool:
    """Whether this step is likely to bring about the calls that the fault is for."""
    if step.when or step.crash_at:
        return False
    if step.do in EDITS:
        return not (fault.status == 403 and step.size and step.size < size)
    if fault.do not in _NEED_WRITES:
        return step.do in MEMBER_FAULTS and (
            fault.do != "hold_watches" or effects_of(step.do).members == "stops"
        )
    # The budget may refuse an eviction, and then nothing needs a repair.
    return step.do in ("wipe", "delete_pod", "hold_down")
