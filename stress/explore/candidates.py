"""Smaller schedules that may fail as a larger one did, the most promising first."""

from collections.abc import Collection, Iterator, Sequence

from stress.explore import fairness
from stress.explore.schedule import API_FAULTS, Schedule, Start, Step, keys_of
from stress.explore.worst_case import WorstCaseState
from stress.targets.sections import StrategySection
from stress.targets.target import Target


def weight(schedule: Schedule) -> tuple[int, int, int]:
    """Steps, then sizes, then details. Every candidate weighs less, so shrinking ends."""
    details = len(keys_of(schedule.start)) + sum(len(keys_of(step)) for step in schedule.steps)
    return len(schedule.steps), sum(schedule.sizes()), details


def candidates(
    schedule: Schedule, target: Target, begun: int, skipped: Collection[int]
) -> Iterator[Schedule]:
    """Only fair ones. `begun` steps came before the failure's moment."""
    seen = set()
    for start, steps in (
        *_fewer_steps(schedule, begun, skipped),
        *_without_partitions(schedule),
        *_smaller_sizes(schedule, target.strategy),
        *_fewer_details(schedule),
    ):
        candidate = _mended(start, steps, target)
        if candidate not in seen and weight(candidate) < weight(schedule):
            seen.add(candidate)
            if not fairness.objection(candidate, target):
                yield candidate


_Draft = tuple[Start, Sequence[Step]]


def _fewer_steps(schedule: Schedule, begun: int, skipped: Collection[int]) -> Iterator[_Draft]:
    start, steps = schedule.start, schedule.steps
    taken = [step for index, step in enumerate(steps) if index not in skipped]
    before = [step for index, step in enumerate(steps[:begun]) if index not in skipped]
    # A fault that is healed at once does nothing, so its length goes with it.
    heal = [step for step in steps[begun:] if step.do == "heal"][:1]
    if before:
        yield _from_step(start, [*before, *heal], len(before) - 1)
        yield start, [*before, *heal]
    yield start, taken
    for index in range(len(steps)):
        alone = _from_step(start, steps[: index + 1], index)
        if steps[index].do not in ("heal", "move_leader"):
            yield alone[0], [*alone[1], *heal]
        if steps[index].do in API_FAULTS:  # it does nothing without the work that it disturbs
            ending = [step for step in steps[index + 2 :] if step.do == "heal"][:1]
            yield _from_step(start, [*steps[: index + 2], *ending], index)
    if len(steps) > 3:
        yield start, steps[: len(steps) // 2]
        yield _from_step(start, steps, len(steps) // 2)
    yield _from_step(start, steps, 1)
    for index in reversed(range(len(steps))):
        yield start, [*steps[:index], *steps[index + 1 :]]


def _from_step(start: Start, steps: Sequence[Step], first: int) -> _Draft:
    """Start as the steps before `first` would have left the cluster."""
    for step in steps[:first]:
        edits = {
            key: value for key in ("size", "profile", "version") if (value := getattr(step, key))
        }
        start = start.model_copy(update=edits)
        if step.do == "move_leader":
            start = start.model_copy(
                update={"leader": "last" if step.member == "last" else "first"}
            )
    return start, steps[first:]


def _without_partitions(schedule: Schedule) -> Iterator[_Draft]:
    """A fault inside a partition may do as much harm to the same member outside it."""
    steps, partition = schedule.steps, None
    for index, step in enumerate(steps):
        if step.do == "partition":
            partition = index
        elif step.member == "cut_off" and partition is not None:
            alone = steps[partition].model_copy(update={"do": step.do})
            rest = [*steps[partition + 1 : index], *steps[index + 1 :]]
            yield schedule.start, [*steps[:partition], alone, *rest]


def _smaller_sizes(schedule: Schedule, strategy: StrategySection) -> Iterator[_Draft]:
    """It counts in rungs of the ladder of sizes that the strategy allows."""
    start, steps = schedule.start, schedule.steps
    ladder = list(filter(strategy.allows_size, range(1, max(schedule.sizes()) + 1)))
    rungs = [ladder.index(size) for size in schedule.sizes()]

    def resized(new_rungs: Sequence[int]) -> _Draft:
        sizes = (ladder[rung] for rung in new_rungs)
        return start.model_copy(update={"size": next(sizes)}), [
            step.model_copy(update={"size": next(sizes)}) if step.size else step for step in steps
        ]

    ranks = sorted(set(rungs))
    for lowest in range(ranks[0] + 1):  # the same ups and downs, one rung apart
        yield resized([lowest + ranks.index(rung) for rung in rungs])
    for drop in range(ranks[0], 0, -1):
        yield resized([rung - drop for rung in rungs])
    for index, rung in enumerate(rungs):
        if rung > 0:
            yield resized([*rungs[:index], rung - 1, *rungs[index + 1 :]])


def _fewer_details(schedule: Schedule) -> Iterator[_Draft]:
    start, steps = schedule.start, schedule.steps
    for plain in ({"crash_at": None}, {"nth": None}, {"when": None, "after_s": 0.0}):
        for index, step in enumerate(steps):
            yield start, [*steps[:index], step.model_copy(update=plain), *steps[index + 1 :]]
    for index, step in enumerate(steps):
        if step.view:  # the crash alone may do the harm
            crash = step.model_copy(update={"do": "crash_operator", "view": None})
            yield start, [*steps[:index], crash, *steps[index + 1 :]]
    yield start.model_copy(update={"profile": None, "version": None}), steps
    yield start.model_copy(update={"storage": True}), steps
    yield start.model_copy(update={"leader": "first"}), steps


def _mended(start: Start, steps: Sequence[Step], target: Target) -> Schedule:
    """Without the waits and heals that have lost their cause."""
    if start.size == 1:
        start = start.model_copy(update={"leader": "first"})
    worst_case, kept = WorstCaseState.at(start, target.strategy), []
    for step in steps:
        needless = step.when == "settled" and not (worst_case.busy or worst_case.in_force)
        if needless or fairness.to_wait(worst_case, step, target):
            step = step.model_copy(update={"when": None})
        if not (worst_case.busy or worst_case.in_force):
            step = step.model_copy(update={"after_s": 0.0})
        if step.do != "heal" or worst_case.in_force:
            kept.append(step)
            worst_case = worst_case.after(step)
    return Schedule(start=start, steps=kept)
