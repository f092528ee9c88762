"""Runs a planner against the world: soon after each change, and each second while work remains."""

from dataclasses import replace

from stress.operator.status import known_members
from stress.operator.steps import AddLearner, WriteBudget
from tests.simulation.planner import Planner


class Controller:
    def __init__(self, world, habits, random):
        self.world, self.habits, self.random = world, habits, random
        self.planner = Planner(habits, random)
        self.spec = world.spec  # the edit that it is working on
        self.status = {}  # the fields of a `ResourceStatus`
        self.checked = True  # by the model, which vouches that the work is correct
        # Defects.
        self.extra_members = 0
        self.lies = {}
        self.keeps_budget = True
        world.watchers.append(self.wake)

    def wake(self):
        self.world.clock.after(self.random.uniform(0.03, 0.3), self._reconcile, key="soon")

    def _reconcile(self):
        world = self.world
        if not self.habits.strategy.finishes_edits:
            self.spec = world.spec
        wanted = replace(self.spec, size=self.spec.size + self.extra_members)
        seen = replace(world.observe(), requested=wanted)
        planned = self.planner.plan(seen, world.clock.now)
        if world.budget is None and self.keeps_budget and not world.processes:
            # The founders follow their budget within one reconcile.
            for step in (each for each in planned.steps if isinstance(each, WriteBudget)):
                world.apply(seen, step)
                seen = replace(seen, min_available=world.budget)
                planned = self.planner.plan(seen, world.clock.now)
        if planned.steps and not self.keeps_budget:
            # It carries on as if each write of the budget had worked.
            budgets = [step for step in planned.steps if isinstance(step, WriteBudget)]
            if budgets and planned.change and planned.change.step:
                planned = replace(planned, steps=(*planned.steps, planned.change.step))
            planned = replace(planned, steps=tuple(s for s in planned.steps if s not in budgets))
        for step in planned.steps if self.checked else ():
            world.check(step)
        before = self.status, dict(world.members)
        for step in planned.steps:
            world.apply(seen, step)
        self._write_status(seen)
        only_adds = all(isinstance(step, AddLearner) for step in planned.steps)  # etcd may refuse
        if not only_adds or before != (self.status, world.members):
            world.changed()
        if not planned.settled:
            world.clock.after(1, self._reconcile, key="again")
        elif self.spec != world.spec:
            self.spec = world.spec
            self.wake()

    def _write_status(self, seen):
        members = known_members(seen)
        if seen.members is not None:
            self.world.status = {"clusterID": "1"}
        self.status = {
            "member_count": len(members),
            "member_ids": _ids(members),
            "healthy_ids": _ids(filter(seen.is_healthy, members)),
            "learner_ids": _ids(member for member in members if member.learner),
            "leader": f"{seen.leader.id:x}" if seen.leader else None,
            "available": seen.members is not None,
        } | self.lies


def _ids(members):
    return sorted(f"{member.id:x}" for member in members)
