"""What became of a step."""

from dataclasses import dataclass, replace

from stress.explore.coverage import Pair
from stress.explore.schedule import Step
from stress.scenario.journal import ActiveFault
from stress.scenario.traps import Trap

Injected = ActiveFault | Trap

_REFUSALS = {
    "restart_on": "the operator lists only the latest state",
    "conflict": "the write does not depend on the object's version",
}


@dataclass(frozen=True, slots=True)
class Played:
    step: Step
    t: float  # when it acted, or was given up
    pair: Pair | None  # what really happened; None if it was skipped, or not delivered
    missed: str = ""  # why it was skipped, or went otherwise than written


def as_delivered(played: Played, injected: Injected) -> Played:
    """For an API fault. Only a heal makes the answer final."""
    faults = injected.faults if isinstance(injected, Trap) else [injected]
    if any(fault.confirmed for fault in faults):
        return played
    if any(fault.refused for fault in faults):
        missed = _REFUSALS.get(played.step.do, "it met no call")
    else:
        missed = "it was not confirmed" if faults else "its write did not come"
    if played.pair and played.step.view:  # it was still a crash
        return replace(played, pair=Pair(played.pair.state, "crash_operator"), missed=missed)
    return replace(played, pair=None, missed=missed)
