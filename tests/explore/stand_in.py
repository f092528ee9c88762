"""A scenario that notes its calls, and a cluster that does as it is told at once."""

import inspect
from contextlib import nullcontext
from types import SimpleNamespace

from stress.checks import Record
from stress.explore.generator import Generator
from stress.explore.schedule import Schedule
from stress.observer.protocol import View
from stress.record.events import Member, MemberStatus, Pod
from stress.scenario import Cluster, Scenario
from stress.scenario.api import Api, Version
from stress.scenario.journal import ActiveFault, Journal
from stress.scenario.operator import Operator
from stress.scenario.traps import Trap
from stress.targets import load_target
from stress.targets.sections import StrategySection

REFERENCE = load_target("reference")


def working(**strategy):
    return REFERENCE.model_copy(update={"strategy": StrategySection(**strategy)})


def schedule(size, *steps, **start):
    return Schedule.model_validate({"start": {"size": size, **start}, "steps": list(steps)})


def drawn(seed, count, target=REFERENCE, proxy=True):
    generator = Generator(target, seed, max_size=5, upgrades=True, proxy=proxy)
    return [generator.draw().schedule for _ in range(count)]


def view_of(size, leader=0, learners=(), silent=(), restarts=0):
    names = {number: f"etcd-{number}" for number in range(size)}
    return View(
        t=0,
        serial=0,
        members=[
            Member(id=f"id{n}", pod=pod, peer_url="", learner=n in learners, started=True)
            for n, pod in reversed(names.items())
        ],
        pods={p: Pod(cluster="etcd", name=p, uid=p, restarts=restarts) for p in names.values()},
        statuses={
            pod: MemberStatus(
                cluster="etcd",
                pod=pod,
                asked=0,
                answered=n not in silent,
                id=f"id{n}",
                leader=f"id{leader}",
            )
            for n, pod in names.items()
        },
    )


class Noting:
    """Takes only the calls that `real` has."""

    def __init__(self, real, calls):
        self._real, self.calls = real, calls

    def __getattr__(self, name):
        def call(*args, **keys):
            inspect.signature(getattr(self._real, name)).bind(self, *args, **keys)
            self.calls.append((name, *args, *keys.items()))

        return call


class InstantCluster(Noting):
    leads = 0

    def view(self):
        return view_of(self.size, min(self.leads, self.size - 1))

    def voters(self):
        return sorted(self.view().pods)

    def oldest_first(self):
        return self.voters()

    def founder(self):
        return self.oldest_first()[0]

    def looks_settled(self, view):
        return True

    def probe(self):
        return {}

    def scale(self, size, wait):
        self.size = size
        self.calls.append(("scale", size, wait))

    def move_leader(self, pod):
        self.leads = int(pod[-1])
        self.calls.append(("move_leader", pod))


class Injecting(Noting):
    """As with the real verbs, a fault shows whether it was delivered only once it is healed."""

    def __init__(self, real, etcd):
        super().__init__(real, etcd.calls)
        self._etcd = etcd

    def __getattr__(self, name):
        def call(*args, **keys):
            Noting.__getattr__(self, name)(*args, **keys)
            gives = inspect.signature(getattr(self._real, name)).return_annotation
            if gives not in (ActiveFault, Trap):
                return None
            injected = gives.__new__(gives)
            injected.faults, injected.caught_at = [], None
            self._etcd.unhealed.append(injected)
            return injected

        return call


class StandIn(Noting):
    def __init__(self, hits=1, events=(), target=REFERENCE, delivers=True):
        super().__init__(Scenario, [])
        self.target, self.settings = target, SimpleNamespace(cpus=2)
        self.operator = Injecting(Operator, self)
        self.operator.hits = lambda site: hits
        self.unhealed, self._delivers = [], delivers
        self.api = SimpleNamespace(
            optional=Injecting(Api, self), version=lambda: Version("1", self.now())
        )
        self.context = SimpleNamespace(
            journal=SimpleNamespace(heal_all=self._heal_all),
            testbed=SimpleNamespace(lacks={}),
            link=SimpleNamespace(is_proxied=lambda: True),
        )
        self.record = lambda: Record(events)
        self.now = lambda: len(self.calls)
        self.step = lambda name: nullcontext()

    def _heal_all(self):
        Noting(Journal, self.calls).heal_all()
        while self.unhealed:
            injected = self.unhealed.pop()
            injected.confirmed, injected.refused = self._delivers, not self._delivers
            injected.faults += [injected] * self._delivers

    def create(self, size, **keys):
        self.calls.append(("create", size, *keys.items()))
        self.cluster = InstantCluster(Cluster, self.calls)
        self.cluster.size = size
        return self.cluster
