"""What an exploration has found and covered so far."""

from collections import Counter
from dataclasses import dataclass, field

from stress.explore.coverage import AIMS, Pair, action_name
from stress.explore.schedule import Schedule
from stress.explore.shrinker import Shrunk


@dataclass
class Finding:
    check: str
    found_after_s: float
    seen_in: list[int]  # the schedules' numbers
    shrunk: Shrunk
    wake: set[str] = field(default_factory=set)  # the checks that fail with it, once shrunk

    @property
    def checks(self) -> set[str]:
        return {self.check, *self.wake}

    def repeats(self, earlier: "Finding") -> bool:
        return (self.check, self.shrunk.schedule) == (earlier.check, earlier.shrunk.schedule)

    def accounts_for(self, schedule: Schedule) -> bool:
        """Whether the schedule holds this one's actions in order, and would shrink to it again."""
        mine, theirs = self.shrunk.schedule, iter(_actions(schedule))
        if mine.start.storage != schedule.start.storage:
            return False
        return self.shrunk.failed > 0 and all(
            any(action == other or action == other[:1] for other in theirs)
            for action in _actions(mine)
        )


@dataclass
class ExplorationResults:
    findings: list[Finding] = field(default_factory=list)
    pairs: Counter[Pair] = field(default_factory=Counter)  # 0 for one that was only planned
    missed: list[str] = field(default_factory=list)  # steps that did not go as written
    steps: int = 0

    @property
    def covered(self) -> int:
        return sum(map(bool, self.pairs.values()))


def _actions(schedule: Schedule) -> list[tuple[str, ...]]:
    """Each step's action, followed by its site or its special aim if it has one."""
    actions: list[tuple[str, ...]] = []
    size = schedule.start.size
    for step in schedule.steps:
        name = action_name(step.model_copy(update={"crash_at": None, "member": None}), size)
        detail = step.crash_at or AIMS.get(step.member or "")
        actions.append((name, detail) if detail else (name,))
        size = step.size or size
    return actions
