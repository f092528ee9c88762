"""Records the world as the observer would: each stream in order, and late by a random time."""

from collections import defaultdict, deque

from stress.record import events as ev
from tests.operator.model import CLUSTER

POLL_S = 0.25
POLL_TIMEOUT_S = 1.0
WATCH_LAG_S = 0.4


class Observer:
    """It is also the harness's view: `members`, `pods` and `statuses` are as last recorded."""

    def __init__(self, world, controller, random, poll_lag_s):
        self.world, self.controller, self.random = world, controller, random
        self.clock, self.poll_lag_s = world.clock, poll_lag_s
        self.events = []
        self.members, self.pods, self.statuses = [], {}, {}
        self.status = self.budget = None
        self._noticed, self._recorded, self._queues = {}, {}, defaultdict(deque)
        self._pods = {}
        world.watchers.append(self._look)

    def mark(self, event):
        event.t = self.clock.now
        self.events.append(event)

    def _look(self):
        world = self.world
        pods = {
            process.pod.uid: self._pod(name, process) for name, process in world.processes.items()
        }
        for uid, fields in self._pods.items():
            if uid not in pods:
                self._watch(ev.Pod, uid, fields | {"gone": True})
        for uid, fields in pods.items():
            self._watch(ev.Pod, uid, fields)
        self._pods = pods
        self._watch(ev.ResourceStatus, "", self.controller.status)
        guarded = [] if world.budget is None else world.guarded_pods()
        self._watch(ev.Budget, "", {"keeps": world.budget, "pods": guarded})
        for name, process in world.processes.items():
            if world.container(name).starts:
                self._poll((name, process.pod.uid), self._status(name, process))
        members = [(m, m.name in world.processes) for m in world.members.values()]
        if members:
            self._poll("members", members)

    def _pod(self, name, process):
        world, container = self.world, self.world.container(name)
        claim = world.claim_shown(process.disk)
        return {
            "name": name,
            "uid": process.pod.uid,
            "ip": "10.0.0.1" if container.starts else "",
            "node": "node" if container.starts or name not in world.held else "",
            "running": container.running,
            "ready": container.ready,
            "restarts": container.restarts,
            "last_exit_code": 137 if container.restarts else None,
            "terminating": process.pod.terminating,
            "claims": [claim.name] if claim else [],
        }

    def _status(self, name, process):
        world = self.world
        member = world.members.get(world.id_in(name))
        if not member or not world.answers(member):
            return {"answered": False}
        return {
            "answered": True,
            "id": f"{member.id:x}",
            "cluster_id": "c1",
            "leader": f"{world.believed_leader:x}" if world.believed_leader else "",
            "term": world.term,
            "learner": member.learner,
            "version": process.pod.version.removeprefix("v"),
        }

    # Watches miss nothing, and each kind of object is one stream.

    def _watch(self, kind, key, fields):
        if self._noticed.get((kind, key)) != fields:
            self._noticed[kind, key] = fields
            self._queues[kind].append(fields)
            self.clock.after(self.random.uniform(0.005, WATCH_LAG_S), self._deliver, kind)

    def _deliver(self, kind):
        event = kind(cluster=CLUSTER.name, **self._queues[kind].popleft())
        self.mark(event)
        if kind is ev.ResourceStatus:
            self.status = event
        elif kind is ev.Budget:
            self.budget = event
        elif event.gone:
            del self.pods[event.name]
            self.statuses.pop(event.name, None)
        else:
            self.pods[event.name] = event

    # Polls can miss a state that is brief.

    def _poll(self, stream, state):
        if self._noticed.get(stream) != state:
            self._noticed[stream] = state
            self._queues[stream].append((self.clock.now, state))
            lag = self.random.uniform(0.01, self.poll_lag_s)
            if stream != "members" and self.world.container(stream[0]).frozen:
                lag = max(lag, POLL_TIMEOUT_S)
            self.clock.after(lag, self._answer, stream)

    def _answer(self, stream):
        queue, world = self._queues[stream], self.world
        if stream == "members":
            if not any(map(world.answers, world.voters)):
                self.clock.after(POLL_S, self._answer, stream)
                return
        elif (pod := self.pods.get(stream[0])) is None or pod.uid != stream[1]:
            if stream[1] in self._pods:  # the watch has yet to show it
                self.clock.after(POLL_S, self._answer, stream)
            return
        since, state = queue.popleft()
        missed = queue and queue[0][0] - since < self.random.uniform(0, POLL_S)
        if not missed and self._recorded.get(stream) != state:
            self._recorded[stream] = state
            if stream == "members":
                self._record_members(state)
            else:
                self._record_status(stream[0], since, state)

    def _record_members(self, state):
        self.members = [
            ev.Member(
                id=f"{member.id:x}",
                pod=member.name if has_pod else "",
                peer_url=CLUSTER.peer_url(member.name),
                learner=member.learner,
                started=member.started,
            )
            for member, has_pod in state
        ]
        self.mark(ev.Members(cluster=CLUSTER.name, members=self.members))

    def _record_status(self, pod, since, state):
        now = self.clock.now
        asked = self.random.uniform(max(since, now - POLL_TIMEOUT_S), now)
        self.statuses[pod] = ev.MemberStatus(cluster=CLUSTER.name, pod=pod, asked=asked, **state)
        self.mark(self.statuses[pod])
