"""The verbs of a scenario, played on a simulated cluster and recorded as the harness does."""

from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import count
from random import Random

from stress.record import FORMAT
from stress.record import events as ev
from stress.record.effects import FAULTS, TRANSFER
from stress.scenario.cluster import AFTERWATCH_S
from stress.scenario.settling import Goal, shortfall, status_agrees
from tests.operator.model import CLUSTER, majority
from tests.simulation.clock import Clock
from tests.simulation.controller import Controller
from tests.simulation.load import Load
from tests.simulation.observer import Observer
from tests.simulation.world import ELECTION_TIMEOUT_S, TimedWorld

NAME = CLUSTER.name
FEATURES = ["learners", "volume-cleanup", "status", "disruption-budget"]
PATIENCE_S = 300


class Stuck(Exception):
    """The cluster did not settle, and the record says so."""


class Harness:
    def __init__(self, seed, habits, size, volumes):
        self.random = random = Random(seed)
        self.clock = Clock()
        self.world = TimedWorld(self.clock, random, size, volumes)
        self.controller = Controller(self.world, habits, random)
        self.view = Observer(self.world, self.controller, random, random.choice([0.3, 1.5, 1.5]))
        self.load = Load(self.world)
        self.goal = Goal(size, self.world.spec.version, int(ELECTION_TIMEOUT_S * 1000))
        self.lost_writes = 0  # a defect
        self.begin = ev.Begin(
            format=FORMAT, scenario=str(seed), started=0, cpus=2, seed=0, features=FEATURES,
            strategy=habits.strategy,
        )  # fmt: skip
        self.mark, self.sleep = self.view.mark, self.clock.run
        self._ids, self._load_start = count(1), None

    def play(self, story):
        """Create the cluster, play `story` on it and audit it. Returns the record's events."""
        self.mark(self.begin)
        self.mark(ev.Pod(cluster="", name="operator", uid="op", running=True, ready=True))
        with suppress(Stuck):
            with self.step(f"create {self.goal.size}"):
                self._edit()
                self.settle()
            story(self)
            self._wind_down()
        self._audit()
        return sorted(self.view.events, key=lambda event: event.t)

    @contextmanager
    def step(self, name, effects=None):
        begin = ev.Step(id=next(self._ids), phase="begin", name=name, cluster=NAME, effects=effects)
        self.mark(begin)
        try:
            yield
        finally:
            self.mark(replace(begin, phase="end"))

    def wait_for(self, holds, timeout_s=PATIENCE_S):
        deadline = self.clock.now + timeout_s
        while not holds() and self.clock.now < deadline:
            self.sleep(0.1)
        return holds()

    # Edits, which don't wait

    def scale(self, size):
        with self.step(f"scale {self.goal.size} to {size}"):
            self.goal.size = size
            self._edit(size=size)

    def upgrade(self):
        series, _, patch = self.goal.version.rpartition(".")
        self.goal.version = f"{series}.{int(patch) + 1}"
        with self.step(f"upgrade to {self.goal.version}"):
            self._edit(rollout=True, version=self.goal.version)

    def set_options(self):
        with self.step("change etcd's options"):
            self.goal.outdated = {pod.uid for pod in self.view.pods.values()}
            self._edit(rollout=True, options=[f"--snapshot-count={next(self._ids)}"])

    def _edit(self, rollout=False, **changes):
        goal = self.goal
        self.mark(
            ev.Desired(
                cluster=NAME,
                size=goal.size,
                version=goal.version,
                election_timeout_ms=goal.election_timeout_ms,
                rollout=rollout,
            )
        )
        self.sleep(0.02)
        self.world.edit(**changes)
        self.world.changed()

    def settle(self):
        started, world = self.clock.now, self.world
        ok = self.wait_for(lambda: not self._problem())
        waited_s = self.clock.now - started
        self.mark(ev.Settled(cluster=NAME, ok=ok, waited_s=waited_s, detail=self._problem()))
        if not ok:
            raise Stuck
        if self._load_start is None:
            self._load_start = self.clock.now
            self.mark(ev.Load(cluster=NAME, phase="start"))
        self.wait_for(lambda: world.claims.keys() <= {p.disk for p in world.processes.values()}, 15)
        claims = map(world.claim_shown, world.claims)
        self.mark(ev.Claims(cluster=NAME, claims={claim.name: claim.uid for claim in claims}))

    def _problem(self):
        if problem := shortfall(self.view, self.goal):
            return problem
        world = self.world
        serving = {voter.name for voter in world.voters if world.leader and world.answers(voter)}
        return "" if self.view.pods.keys() <= serving else "a member serves no linearizable read"

    def move_leader(self, member):
        with self.step(f"move leadership to {member.name}", TRANSFER):
            self.world.lead(member)
            self.world.changed()
            heir, statuses = f"{member.id:x}", self.view.statuses
            self.wait_for(lambda: any(s.id == s.leader == heir for s in statuses.values()), 2)

    # Faults

    def can_survive(self, kind, name):
        """Whether the data outlives it. Quorum may go for a while."""
        world, effects = self.world, FAULTS[kind]
        if effects.asks_budget and not world.may_evict(name):
            return False
        if effects.destroys_data or (effects.deletes_pod and not world.spec.storage):
            return world.can_spare_data_of(name)
        return True

    def spare_voters(self):
        voters = self.world.voters
        return len(voters) - majority(len(voters))

    def inject(self, kind, *names):
        """Returns what heals the fault, if it lasts."""
        world, effects = self.world, FAULTS[kind]
        fault = ev.Fault(id=next(self._ids), phase="begin", kind=kind, cluster=NAME, pods=[*names])
        self.mark(fault)
        uids = {world.processes[name].pod.uid for name in names}
        for name in names:
            if effects.holds_pods:
                world.held.add(name)
            if effects.members == "freezes":
                world.container(name).frozen = True
            elif effects.deletes_pod:
                world.delete_pod(name)
            else:
                (world.wipe if effects.destroys_data else world.stop)(name)
        world.changed()
        self.sleep(0.05)
        if effects.deletes_pod:
            self.wait_for(lambda: not uids & {pod.uid for pod in self.view.pods.values()})
        self.mark(replace(fault, phase="confirmed"))

        def heal():
            world.held -= set(names)
            for uid in uids:
                world.containers[uid].frozen = False
            world.changed()
            self.mark(replace(fault, phase="end"))

        if effects.lasts:
            return heal
        self.mark(replace(fault, phase="end"))
        return None

    # The end

    def _wind_down(self):
        def agree():
            size, keeps = self.goal.size, self.view.budget.keeps
            guarded = size == 1 or (keeps or 0) >= majority(size)
            return guarded and status_agrees(self.view.status, self.view)

        with self.step("final audit"):
            self.settle()
            self.sleep(AFTERWATCH_S)
            if shortfall(self.view, self.goal):
                self.settle()
            self.wait_for(agree, self.begin.status_lag_s + 2)

    def _audit(self):
        events, load = self.view.events, self.load
        ops = load.operations(self._load_start, self.clock.now)
        events += ops
        self.mark(ev.Load(cluster=NAME, phase="stop", issued=len(ops)))
        self.sleep(0.05)
        once = [key for key in load.contents if key.startswith("once/")]
        for key in self.random.sample(once, self.lost_writes):
            del load.contents[key]
        if self.world.leader:
            revision = load.revision
            self.mark(ev.Contents(cluster=NAME, revision=revision, values=load.contents, last=True))
            for member in filter(self.world.answers, self.world.members.values()):
                self.mark(ev.Hash(cluster=NAME, pod=member.name, revision=revision, hash=7))
        roles = ("node", "etcd", "operator", "observer")
        events += [ev.Cgroup(group=role, role=role) for role in roles]
        for t in range(int(self.clock.now) + 1):
            cpu_s = dict.fromkeys(roles, t / 10) | {"node": t / 2}
            events.append(ev.Usage(t=t, cpu_s=cpu_s, memory=dict.fromkeys(roles, 1000)))
        self.mark(ev.End())
