"""The operator's model, with the time that etcd and the kubelet take."""

from dataclasses import dataclass, replace

from stress.operator import steps
from stress.operator.names import ROLE_LABEL
from tests.operator.model import World

ELECTION_TIMEOUT_S = 1.0
HEALTH_INTERVAL_S = 5.0  # etcd adds nobody until every voter has been connected for this long


@dataclass
class Container:
    """One pod's etcd. The kubelet's account of it trails the truth."""

    starts: int = 0
    joined: bool = False  # after a start, etcd answers nobody until it has found a leader
    frozen: bool = False
    running: bool = False
    ready: bool = False
    restarts: int = 0


class TimedWorld(World):
    """Whoever alters it calls `changed`."""

    def __init__(self, clock, random, size, volumes):
        super().__init__(size, volumes=volumes)
        self.clock, self.random = clock, random
        self.watchers = []
        self.containers = {}  # by the pod's uid
        self.term = 1
        self.believed_leader = 0  # followers name a lost leader until their timers run out
        self.up_since = {}
        self.adds_voters = False
        self.claim_to_reuse = None
        self.reused_claims = {}  # by the name that a new claim would have had

    def container(self, name):
        return self.containers[self.processes[name].pod.uid]

    def is_up(self, member):
        return super().is_up(member) and not self.container(member.name).frozen

    def answers(self, member):
        return self.is_up(member) and self.container(member.name).joined

    def claim_shown(self, name):
        return self.reused_claims.get(name) or self.claims.get(name)

    def guarded_pods(self):
        pods = (process.pod for process in self.processes.values())
        return sorted(pod.name for pod in pods if pod.labels[ROLE_LABEL] == "voter")

    def may_evict(self, name):
        guarded = self.guarded_pods()
        if self.budget is None or name not in guarded:
            return True
        healthy = [
            pod
            for pod in guarded
            if self.container(pod).ready and not self.processes[pod].pod.terminating
        ]
        return len(healthy) - (name in healthy) >= self.budget

    def observe(self):
        seen = super().observe()
        pods = {
            name: replace(pod, ready=self.container(name).ready) for name, pod in seen.pods.items()
        }
        return replace(seen, pods=pods)

    def changed(self):
        self._run_raft()
        self._run_kubelet()
        for watcher in self.watchers:
            watcher()

    def _later(self, low, high, action, *arguments):
        def act():
            action(*arguments)
            self.changed()

        self.clock.after(self.random.uniform(low, high), act, key=(action, *arguments))

    # etcd

    def _run_raft(self):
        up = [member for member in self.members.values() if self.is_up(member)]
        self.up_since = {each.id: self.up_since.get(each.id, self.clock.now) for each in up}
        quorum = self.has_quorum
        if self.leader not in self.up_since or not quorum:
            self.leader = 0
        if self.leader:
            for member in up:
                self.container(member.name).joined = True
                if not member.started:
                    self.members[member.id] = replace(member, started=True)
        elif quorum or self.believed_leader:
            self._later(ELECTION_TIMEOUT_S, 2 * ELECTION_TIMEOUT_S, self._elect)

    def _elect(self):
        if self.has_quorum:
            self.lead(self.random.choice([v for v in self.voters if self.is_up(v)]))
        else:
            self.believed_leader = 0

    def lead(self, member):
        self.leader = self.believed_leader = member.id
        self.term += 1

    def followers(self):
        return [voter for voter in self.voters if voter.id != self.leader and self.answers(voter)]

    def delete_pod(self, name):
        # On SIGTERM, a leader hands over.
        if self.leader and self.ids.get(name) == self.leader and self.followers():
            self.lead(self.random.choice(self.followers()))
        super().delete_pod(name)

    def _apply_to_etcd(self, step):
        if not self.leader:
            return
        match step:
            case steps.MoveLeader(heir):
                self.lead(heir)
            case steps.AddLearner(name):
                since = self.clock.now - HEALTH_INTERVAL_S
                others = [voter for voter in self.voters if voter.id != self.leader]
                if all(self.up_since.get(voter.id, self.clock.now) <= since for voter in others):
                    super()._apply_to_etcd(step)
                    if self.adds_voters and name in self.ids:
                        super()._apply_to_etcd(steps.Promote(self.members[self.ids[name]]))
                        self.adds_voters = False
            case steps.Remove(member) if self._is_frozen(member.name):
                del self.members[member.id]  # it can't hear of that, and so doesn't exit
            case _:
                super()._apply_to_etcd(step)

    def _is_frozen(self, name):
        return name in self.processes and self.container(name).frozen

    # Kubernetes

    def _create_pod(self, seen, name, with_claim):
        super()._create_pod(seen, name, with_claim)
        process = self.processes[name]
        self.containers[process.pod.uid] = Container()
        if with_claim and self.claim_to_reuse:
            self.reused_claims[process.disk], self.claim_to_reuse = self.claim_to_reuse, None

    def _run_kubelet(self):
        for name, process in self.processes.items():
            uid, container = process.pod.uid, self.container(name)
            if not process.running:
                container.joined = container.frozen = False
            if process.pod.terminating:
                container.restarts = max(container.starts - 1, 0)  # its last status is complete
                self._later(0.4, 2, self._remove_pod, name)
            elif not process.running and (container.starts or name not in self.held):
                back_off = 10 * 2 ** (container.starts - 2) if container.starts > 1 else 0
                self._later(back_off + 1, back_off + 2.5, self._start_container, name, uid)
            if container.running != process.running:
                self._later(0, 1, self._report_running, name, uid)
            if container.ready != self._passes_probe(name):
                self._later(1, 2, self._report_ready, name, uid)
        in_use = {process.disk for process in self.processes.values()}
        for name, claim in list(self.claims.items()):
            if claim.terminating and name not in in_use:
                del self.claims[name]
                self.disks.pop(name, None)

    def _exists(self, name, uid):
        return name in self.processes and self.processes[name].pod.uid == uid

    def _passes_probe(self, name):
        container = self.container(name)
        return bool(self.leader) and container.joined and not container.frozen

    def _remove_pod(self, name):
        self.disks.pop(self.processes.pop(name).pod.uid, None)

    def _start_container(self, name, uid):
        if not self._exists(name, uid) or self.processes[name].pod.terminating:
            return
        container = self.containers[uid]
        if container.starts:
            self._later(0, 4, self._report_restarts, uid, container.starts)
        elif name in self.held:
            return
        container.starts += 1
        self._start(name, self.processes[name])

    def _report_restarts(self, uid, restarts):
        self.containers[uid].restarts = max(restarts, self.containers[uid].restarts)

    def _report_running(self, name, uid):
        if self._exists(name, uid):
            self.containers[uid].running = self.processes[name].running

    def _report_ready(self, name, uid):
        if self._exists(name, uid):
            self.containers[uid].ready = self._passes_probe(name)
