"""Correct ways to run a cluster that the real planner doesn't take. It lends its upkeep."""

from dataclasses import dataclass
from itertools import count

from stress.operator.names import ordinal
from stress.operator.plan import plan, repairs
from stress.operator.rules import budget, data, leadership, membership, rollout, seating
from stress.operator.steps import AddLearner, Change, Plan, Remove
from stress.record.events import Strategy


@dataclass
class Habits:
    strategy: Strategy
    leaver: str = "highest"  # or "newest", or "any"
    keeps_names: bool = True

    @property
    def are_the_real_planners(self):
        strategy = self.strategy
        ways = strategy.rollout, strategy.replaces_dead_after_s, self.leaver, self.keeps_names
        return ways == ("restart", None, "highest", True)


class Planner:
    def __init__(self, habits, random):
        self.habits, self.random = habits, random
        self._down_since, self._lots, self._names = {}, {}, set()

    def plan(self, seen, now):
        self._names |= seen.pods.keys()
        if seen.members is not None:
            down = filter(seen.is_down, seen.voters)
            self._down_since = {each.id: self._down_since.get(each.id, now) for each in down}
        if (
            self.habits.are_the_real_planners
            or seen.members is None
            or seating.wanted_roster(seen) != seen.roster
        ):
            return plan(seen)
        change = (
            membership.remove_lost_member(seen)
            or self._remove_dead(seen, now)
            or self._shrink(seen)
            or (self._restarts and rollout.update_down_member(seen))
            or membership.promote_learner(seen)
            or self._grow(seen)
            or self._roll_out(seen)
            or (Change("Waiting", "") if not all(map(seen.is_healthy, seen.voters)) else None)
        )
        step = change.step if change else None
        step = budget.raise_budget(seen, step) or step or budget.lower_budget(seen)
        return Plan((*repairs(seen), *([step] if step else [])), change)

    @property
    def _restarts(self):
        return self.habits.strategy.rollout == "restart"

    def _outdated(self, seen):
        return [voter for voter in seen.voters if rollout.needs_update(seen, voter)]

    def _wanted_size(self, seen):
        """A lone member can be replaced only by adding its successor first."""
        size, outdated = seen.accepted.spec.size, self._outdated(seen)
        if self._restarts:
            outdated = [voter for voter in outdated if data.data_dies_with_pod(seen, voter.name)]
        return size + bool(outdated and (size == 1 or self.habits.strategy.rollout == "surge"))

    def _first_to_leave(self, seen, voters):
        def rank(voter):
            lot = self._lots.setdefault(voter.id, self.random.random())
            ranks = {"highest": ordinal(voter.name), "newest": voter.id, "any": lot}
            return ranks[self.habits.leaver]

        spare = [voter for voter in voters if membership.quorum_survives_removal(seen, voter)]
        return max(spare, key=rank, default=None)

    def _remove(self, seen, member, why):
        return Change(
            why, "", member and leadership.after_handover(seen, member, Remove(member, why))
        )

    def _remove_dead(self, seen, now):
        patience_s = self.habits.strategy.replaces_dead_after_s
        for voter in seen.voters if patience_s else ():
            if now - self._down_since.get(voter.id, now) >= patience_s:
                return self._remove(seen, voter, "Dead")
        return None

    def _shrink(self, seen):
        if len(seen.members) <= self._wanted_size(seen):
            return None
        leaver = seen.learners[0] if seen.learners else self._first_to_leave(seen, seen.voters)
        return self._remove(seen, leaver, "ScalingIn")

    def _grow(self, seen):
        if len(seen.members) >= self._wanted_size(seen):
            return None
        taken = seen.accepted.seats if self.habits.keeps_names else self._names
        name = next(name for name in map(seen.cluster.member_name, count()) if name not in taken)
        ready = name not in seen.pods and seen.leader and all(map(seen.is_healthy, seen.voters))
        return Change("ScalingOut", "", AddLearner(name) if ready else None)

    def _roll_out(self, seen):
        outdated = self._outdated(seen)
        if not outdated:
            return None
        if not rollout.may_stop_a_voter(seen):
            return Change("RollingOut", "")
        if self._restarts:
            return rollout.update_healthy_member(seen)
        return self._remove(seen, self._first_to_leave(seen, outdated), "RollingOut")
