"""Draws fair schedules from a seed.

It steers by what it has planned, never by what happened, so a seed always gives the same ones.
"""

import itertools
import random
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar, get_args

from stress.config.settings import ETCD_RELEASES
from stress.errors import StressError
from stress.explore import api_choices, fairness
from stress.explore.coverage import Pair, action_name, state_name
from stress.explore.schedule import (
    API_FAULTS,
    MAX_DELAY_S,
    MAX_SIZE,
    MEMBER_FAULTS,
    ON_A_WELL_MEMBER,
    ON_CUT_OFF,
    STATE_WAIT_S,
    Role,
    Schedule,
    Start,
    Step,
    Wait,
)
from stress.explore.worst_case import WorstCaseState, spare
from stress.targets.target import Target

T = TypeVar("T")

DEFAULT_MAX_SIZE = 5
# Cluster time is scarce: schedules begin short and small, and lengthen as pairs run out.
_SIZE_WEIGHTS = {1: 3, 2: 2, 3: 8, 5: 2}
_LONGER_EVERY = 25
_MOST_STEPS = 7
_STORAGELESS_CHANCE = 0.1
_DELAYS_S = (0.0, 0.0, 0.0, 0.5, 1.0, 3.0)
_FAULT_LENGTHS_S = (2.0, 4.0, 8.0)
# Resizes are the operator's main work, and lead to most of the other states.
_ACTION_WEIGHTS = {"grow": 8.0, "shrink": 8.0, "move_leader": 0.3, "heal": 0.3}
_ACTION_WEIGHTS |= {"compact": 0.3, "defragment": 0.3, "corrupt": 0.3}  # the last takes 40 s
_RELIEF_WEIGHT = 8.0  # of a heal under a hindrance, which rules out most other steps
_SITE_WEIGHT = 3.0  # that one action stands for many sites
_AIM_WEIGHTS = {"founder": 0.5, "cut_off": 4.0}  # the chance to strike inside a partition is rare
# Chance alone seldom lines up a partition, a fault inside it and a long wait, so some begin so.
_CUT_OFF_EVERY = 5
_CUT_OFF_ROLES: tuple[Role, ...] = ("founder", "leader", "last")
_CUT_OFF_S = 15.0  # for the member to start again, and the operator to act, while it is cut off


@dataclass(frozen=True, slots=True)
class GeneratorPlan:
    schedule: Schedule
    pairs: list[Pair]  # one for each step, if the cluster is as expected


class Generator:
    """Without `proxy` it draws no API fault, and spends no random number on one."""

    def __init__(
        self, target: Target, seed: int, max_size: int, upgrades: bool, proxy: bool = False
    ) -> None:
        self._target = target
        self._random = random.Random(f"explore {seed}")
        self._sizes = list(filter(target.strategy.allows_size, range(1, max_size + 1)))
        if not self._sizes:
            raise StressError(
                f"the strategy of the target {target.name} allows no cluster of {max_size} or "
                f"fewer: raise --max-size, which goes up to {MAX_SIZE}, or add to `strategy.sizes`"
            )
        self._upgrades = upgrades
        self._api_faults = list(api_choices.actions()) if proxy and target.operator else []
        self._drawn = 0
        self._openings = itertools.cycle(self._cut_off_openings())
        self._pairs: Counter[Pair] = Counter()
        self._variants: Counter[object] = Counter()
        if points := target.failpoints:  # those that follow a change of membership come first
            first = {points.after_add, points.after_remove, points.after_promote}
            self._variants.update(points.sites.keys() - first)

    def draw(self) -> GeneratorPlan:
        length = self._random.randint(2, min(3 + self._drawn // _LONGER_EVERY, _MOST_STEPS))
        self._drawn += 1
        opening = next(self._openings, None) if self._drawn % _CUT_OFF_EVERY == 2 else None
        start, steps = (opening.start, list(opening.steps)) if opening else (self._start(), [])
        worst_case = WorstCaseState.at(start, self._target.strategy)
        pairs: list[Pair] = []
        while (index := len(pairs)) < max(length, len(steps)):
            if index == len(steps):
                api_fault = self._api_fault(worst_case, steps[-1] if steps else None)
                steps += api_fault or [self._next_step(worst_case)]
            pairs.append(_expected_pair(worst_case, steps[index]))
            self._pairs[pairs[-1]] += 1
            worst_case = worst_case.after(steps[index])
        if worst_case.in_force:
            steps.append(self._timed(worst_case, Step(do="heal")))
            pairs.append(_expected_pair(worst_case, steps[-1]))
        # What no step changes is left to the run's own flags.
        unused = {
            key: None
            for key in ("profile", "version")
            if not any(getattr(step, key) for step in steps)
        }
        return GeneratorPlan(Schedule(start=start.model_copy(update=unused), steps=steps), pairs)

    def _cut_off_openings(self) -> Iterator[Schedule]:
        """The first wipes the founder while another leads: it may then found a second cluster."""
        size = next((size for size in self._sizes if spare(size)), self._sizes[-1])
        start = Start(size=size, leader="last", storage="volumes" in self._target.features)
        for role, action in itertools.product(_CUT_OFF_ROLES, ON_CUT_OFF):
            steps = [
                Step(do="partition", member=role),
                Step.model_validate({"do": action, "member": "cut_off"}),
                Step(do="heal", after_s=_CUT_OFF_S),
            ]
            led = start.model_copy(update={"leader": "last" if role == "founder" else "first"})
            if not fairness.objection(opening := Schedule(start=led, steps=steps), self._target):
                yield opening

    def _start(self) -> Start:
        features, choose, sizes = self._target.features, self._random.choice, self._sizes
        (size,) = self._random.choices(sizes, [_SIZE_WEIGHTS.get(each, 1) for each in sizes])
        storageless = "data-loss-recovery" in features and size >= 3
        storageless = storageless and self._random.random() < _STORAGELESS_CHANCE
        return Start(
            size=size,
            leader="last" if size > 1 and choose((True, False)) else "first",
            storage="volumes" in features and not storageless,
            profile=choose(self._profiles()) if self._profiles() else None,
            version=ETCD_RELEASES["3.5"] if self._upgrades else None,
        )

    def _profiles(self) -> list[str]:
        profiles = self._target.profiles if "profiles" in self._target.features else None
        return sorted(profiles.election_timeouts_ms) if profiles else []

    def _next_step(self, worst_case: WorstCaseState) -> Step:
        fair = self._fair_steps(worst_case, self._actions(worst_case))
        return self._timed(worst_case, self._choose(worst_case, fair))

    def _api_fault(self, worst_case: WorstCaseState, previous: Step | None) -> list[Step]:
        """By chance: one, and the step that gives it work to disturb if it needs that."""
        if not self._api_faults or self._random.random() >= api_choices.CHANCE:
            return []
        if not (faults := list(self._fair_steps(worst_case, self._api_faults))):
            return []
        fault = self._choose(worst_case, faults)
        if not api_choices.needs_cause(fault, previous):
            return [fault]
        then = worst_case.after(fault)
        fair = self._fair_steps(then, self._actions(then))
        causes = [step for step in fair if api_choices.is_cause(step, fault, then.size)]
        return [fault, self._choose(then, causes)] if causes else []

    def _choose(self, worst_case: WorstCaseState, choices: Iterable[Step]) -> Step:
        by_pair: dict[Pair, list[Step]] = defaultdict(list)
        for step in choices:
            by_pair[_expected_pair(worst_case, step)].append(step)
        weights = [
            _weight(worst_case, each, steps[0]) / (1 + self._pairs[each]) ** 2
            for each, steps in by_pair.items()
        ]
        (pair,) = self._random.choices(list(by_pair), weights)
        return self._least_used(
            by_pair[pair], lambda s: s.crash_at or (pair.action, s.member or s.nth or s.view)
        )

    def _least_used(self, choices: Sequence[T], variant: Callable[[T], object]) -> T:
        least = min(self._variants[variant(each)] for each in choices)
        chosen = self._random.choice([c for c in choices if self._variants[variant(c)] == least])
        self._variants[variant(chosen)] += 1
        return chosen

    def _fair_steps(self, worst_case: WorstCaseState, among: Iterable[Step]) -> Iterator[Step]:
        actions = list(among)
        for wait in (None, *filter(lambda wait: _worth_waiting(worst_case, wait), get_args(Wait))):
            waiting = Step(do="heal", when=wait)
            if fairness.to_wait(worst_case, waiting, self._target):
                continue
            then = worst_case.after_wait(waiting)
            for action in actions:
                if _can_land(then, action, wait) and not fairness.to_action(
                    then, action, self._target
                ):
                    yield action.model_copy(update={"when": wait})

    def _actions(self, worst_case: WorstCaseState) -> Iterator[Step]:
        sites = sorted(self._target.failpoints.sites) if self._target.failpoints else []
        rung = self._sizes.index(worst_case.size)
        for index, size in enumerate(self._sizes):
            nearest = abs(index - rung) == 1
            if nearest or abs(size - worst_case.size) == 2:
                yield Step(do="scale", size=size)
            if nearest:
                yield from (Step(do="scale", size=size, crash_at=site) for site in sites)
        yield from (Step(do="set_profile", profile=name) for name in self._profiles())
        yield Step(do="upgrade", version=ETCD_RELEASES["3.6"])
        for action in (*MEMBER_FAULTS, *ON_A_WELL_MEMBER):
            yield from (
                Step.model_validate({"do": action, "member": role})
                for role in get_args(Role)
                if role != "cut_off" or action in ON_CUT_OFF
            )
        for action in (
            "change_option",
            "hold_new_pods",
            "hog",
            "compact",
            "crash_operator",
            "heal",
        ):
            yield Step.model_validate({"do": action})

    def _timed(self, worst_case: WorstCaseState, step: Step) -> Step:
        if step.do == "heal" and worst_case.only_trapped:
            return step  # it waits for the trap's write
        if step.do == "heal":
            lengths: tuple[float, ...] = _FAULT_LENGTHS_S
            quorate = worst_case.away <= spare(worst_case.fewest)
            if "status" in self._target.features and worst_case.held and quorate:
                lengths += (min(self._target.limits.status_lag_s + 4, MAX_DELAY_S),)
            patience_s = self._target.strategy.replaces_dead_after_s
            if patience_s and patience_s + 4 <= MAX_DELAY_S and worst_case.held and quorate:
                lengths += (patience_s + 4,)
            if worst_case.lost_while_held:
                lengths = (_CUT_OFF_S,)
            delay_s = self._least_used(lengths, lambda length: (worst_case.held > 0, length))
        elif step.when or not (worst_case.busy or worst_case.in_force):
            return step  # the state waited for may be brief, and a quiet cluster won't change
        else:
            delay_s = self._random.choice(_DELAYS_S)
        room_s = fairness.MAX_IN_FORCE_S - worst_case.after_wait(step).in_force_s
        timed = step.model_copy(update={"after_s": min(delay_s, room_s)})
        # In that time the operator may give a member up for dead.
        unfair = fairness.to_action(worst_case.after_wait(timed), timed, self._target)
        return step if unfair else timed


def _weight(worst_case: WorstCaseState, pair: Pair, step: Step) -> float:
    if step.do in API_FAULTS:
        return api_choices.WEIGHTS.get(step.do, 1.0)
    if step.do == "heal" and worst_case.hindrance:
        return _RELIEF_WEIGHT
    if step.crash_at:
        return _SITE_WEIGHT
    return _AIM_WEIGHTS.get(step.member or "") or _ACTION_WEIGHTS.get(pair.action, 1.0)


def _worth_waiting(worst_case: WorstCaseState, wait: Wait) -> bool:
    """A state that is unlikely to show costs a whole wait, and then the step."""
    if wait == "settled":
        return worst_case.busy and (worst_case.only_trapped or not worst_case.in_force)
    if worst_case.held or (worst_case.growing and worst_case.shrinking):
        return False
    if worst_case.queued or worst_case.overdue:
        return False
    if worst_case.in_force and worst_case.longest_wait_s(Step(do="heal", when=wait)) > STATE_WAIT_S:
        return False
    if worst_case.renewing and worst_case.holds_new_pods:
        return False
    return wait != "promoted" or not worst_case.holds_new_pods


def _can_land(worst_case: WorstCaseState, step: Step, wait: Wait | None) -> bool:
    """Whether a fair step is also likely to find its victim or its site."""
    if step.do in API_FAULTS:
        return api_choices.can_land(step, wait)
    if step.crash_at:
        behind = worst_case.rolling and worst_case.strategy.finishes_edits
        return not (worst_case.in_force or worst_case.growing or worst_case.shrinking or behind)
    if step.member == "cut_off":
        return True
    if step.member == "founder" and worst_case.away:  # it may be the one that is away
        return False
    if step.member == "learner":
        # A learner is promoted as soon as it answers, so only its pod can be caught.
        return wait == "learner" and step.do in ("delete_pod", "evict", "hold_down")
    if step.do not in MEMBER_FAULTS:
        return True
    if worst_case.held > spare(worst_case.fewest) or worst_case.away >= worst_case.fewest:
        return False
    if step.member == "last":
        return worst_case.fewest > 1 and not worst_case.shrinking
    return worst_case.fewest > 1 or (step.member == "leader" and step.do != "partition")


def _expected_pair(worst_case: WorstCaseState, step: Step) -> Pair:
    then = worst_case.after_wait(step)
    state = state_name(
        voters=then.least if then.size == then.most else then.most,
        down=then.away,
        wanted=then.size,
        learner=step.when == "learner",
        rolling=then.rolling,
    )
    return Pair(state, action_name(step, then.size))
