"""The pairs of cluster state and action that an exploration counts."""

from collections.abc import Mapping
from typing import NamedTuple

from stress.explore.schedule import Step
from stress.explore.worst_case import spare

STATES = ("lone", "steady", "growing", "learner", "shrinking", "rolling", "degraded", "no quorum")
# A fault on one of these counts as an action of its own.
AIMS = {"founder": "founder", "cut_off": "cut off"}


class Pair(NamedTuple):
    state: str
    action: str


def state_name(*, voters: int, down: int, wanted: int, learner: bool, rolling: bool) -> str:
    """The first that holds."""
    holds = {
        "no quorum": down > spare(voters),
        "learner": learner,
        "rolling": rolling,
        "degraded": down > 0,
        "growing": voters < wanted,
        "shrinking": voters > wanted,
        "lone": voters == 1,
    }
    return next((name for name, true in holds.items() if true), "steady")


def action_name(step: Step, size_before: int) -> str:
    if step.status:
        return f"{step.do}, {step.status}"
    if not step.size:
        return f"{step.do}, {AIMS[step.member]}" if step.member in AIMS else step.do
    direction = "grow" if step.size > size_before else "shrink"
    return f"{direction}, crash at a site" if step.crash_at else direction


def grid(counts: Mapping[Pair, int]) -> list[list[str]]:
    """The headings, then a row for each action. A pair that is not listed shows as a dot."""
    rows = [
        [action, *(str(counts.get(Pair(state, action), ".")) for state in STATES)]
        for action in sorted({pair.action for pair in counts})
    ]
    return [["action", *STATES], *rows]
