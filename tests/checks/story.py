"""Builds the record of a scenario, as a correct operator and observer would leave it."""

from dataclasses import replace
from itertools import count

from stress.checks import Record, judge
from stress.record import FORMAT
from stress.record import events as ev
from stress.record.effects import TRANSFER

FEATURES = ["learners", "volume-cleanup", "status", "disruption-budget"]


class Story:
    """A cluster that is healthy at 2 s. Each verb happens at `now`, and `wait` moves that on."""

    def __init__(
        self, size=3, *, cluster="c", features=FEATURES, timeout_ms=1000, claims=True, idle_s=15
    ):
        self.cluster, self.with_claims = cluster, claims
        self.now, self.events, self.serial = 0.0, [], count(1)
        self.members, self.pods, self.claims, self.silent = {}, {}, {}, set()
        self.freezes, self.term = [], 2
        self.truthful = self.guarded = True
        self.emit(
            ev.Begin(format=FORMAT, scenario="s", started=0, cpus=2, seed=1, features=features)
        )
        self.emit(ev.Pod(cluster="", name="operator", uid="op", running=True))
        for role in ("node", "etcd", "operator", "observer"):
            self.emit(ev.Cgroup(group=role, role=role))
        self.desired = ev.Desired(
            cluster=cluster, size=size, version="v3.5.16", election_timeout_ms=timeout_ms
        )
        self.desire()
        self.wait(1)
        for index in range(size):
            self.new_member(index, learner=False, started=True)
            self.new_pod(index)
        self.leader = 0
        self.publish()
        self.wait(1).settle()
        self.load_start = self.now
        self.emit(ev.Load(cluster=cluster, phase="start"))
        self.wait(idle_s)

    def name(self, index):
        return f"{self.cluster}-{index}"

    def emit(self, event):
        self.events.append(replace(event, t=self.now))
        return self

    def wait(self, seconds):
        self.now = round(self.now + seconds, 6)
        return self

    def step(self, name):
        return self.emit(ev.Step(id=next(self.serial), phase="begin", name=name))

    def desire(self, **changes):
        self.desired = replace(self.desired, **{"rollout": False, **changes})
        return self.emit(self.desired)

    def settle(self):
        self.emit(ev.Settled(cluster=self.cluster, ok=True, waited_s=1))
        return self.emit(ev.Claims(cluster=self.cluster, claims=dict(self.claims)))

    def freeze(self, seconds):
        """No write is acknowledged for this long from now."""
        self.freezes.append((self.now, self.now + seconds))
        return self

    def stall(self, seconds, source="observer"):
        return self.emit(ev.Stall(end=self.now + seconds, source=source))

    def fault(self, kind, *indexes, confirmed=True):
        pods = [self.name(index) for index in indexes]
        fault = ev.Fault(
            id=next(self.serial), phase="begin", kind=kind, cluster=self.cluster, pods=pods
        )
        self.emit(fault)
        if confirmed:
            self.emit(replace(fault, phase="confirmed"))
        return fault

    def heal(self, fault):
        return self.emit(replace(fault, phase="end"))

    def publish(self):
        """Records etcd's state, and what a truthful operator makes of it."""
        cluster, members = self.cluster, self.members
        self.emit(ev.Members(cluster=cluster, members=list(members.values())))
        leader = members[self.leader].id if self.leader in members else ""
        for index, member in members.items():
            status = ev.MemberStatus(
                cluster=cluster, pod=member.pod, asked=self.now, answered=False
            )
            if index not in self.silent:
                status = replace(status, answered=True, id=member.id, cluster_id="c1")
                status = replace(status, leader=leader, term=self.term, learner=member.learner)
                status = replace(status, version=self.desired.version.lstrip("v"))
            self.emit(status)
        voters = [index for index, member in members.items() if not member.learner]
        if self.truthful:
            self.claim = ev.ResourceStatus(
                cluster=cluster,
                member_count=len(members),
                member_ids=[member.id for member in members.values()],
                healthy_ids=[members[index].id for index in voters if index not in self.silent],
                learner_ids=[member.id for member in members.values() if member.learner],
                leader=leader,
                available=len(set(voters) - self.silent) > len(voters) // 2,
            )
            self.emit(self.claim)
        if self.guarded:
            keeps = len(voters) // 2 + 1 if len(voters) > 1 else 0
            self.emit(ev.Budget(cluster=cluster, keeps=keeps, pods=[self.name(i) for i in voters]))
        return self

    def new_member(self, index, *, learner, started):
        self.members[index] = ev.Member(
            id=f"{next(self.serial):x}",
            pod=self.name(index),
            peer_url=f"http://{self.name(index)}",
            learner=learner,
            started=started,
        )

    def new_pod(self, index):
        claims = [f"data-{index}"] if self.with_claims else []
        for claim in claims:
            self.claims.setdefault(claim, f"claim-{next(self.serial)}")
        uid = f"pod-{next(self.serial)}"
        self.pods[index] = ev.Pod(
            cluster=self.cluster, name=self.name(index), uid=uid, running=True, claims=claims
        )
        return self.change_pod(index, ready=index not in self.silent)

    def change_pod(self, index, **changes):
        self.pods[index] = replace(self.pods[index], **changes)
        return self.emit(self.pods[index])

    def restart(self, index, exit_code=137):
        restarts = self.pods[index].restarts + 1
        return self.change_pod(index, restarts=restarts, last_exit_code=exit_code)

    def down(self, *indexes):
        self.silent |= set(indexes)
        return self.publish()

    def up(self, *indexes):
        self.silent -= set(indexes)
        return self.publish()

    def elect(self, index):
        self.leader, self.term = index, self.term + 1
        return self.publish()

    def transfer(self, index):
        """By the harness."""
        step = ev.Step(id=next(self.serial), phase="begin", name="move", effects=TRANSFER)
        return self.emit(step).elect(index).emit(replace(step, phase="end"))

    def limited(self, **limits):
        self.events[0] = replace(self.events[0], **limits)
        return self

    def proxied(self):
        """The operator's calls are recorded, of which the first renews its Lease."""
        renewal = ev.ApiCall(end=0.01, verb="update", kind="leases", status=200, outside=True)
        self.events.append(renewal)
        return self.limited(proxied=True)

    def call(self, verb, kind, name="", status=200, **fields):
        fields = {"cluster": self.cluster, "end": self.now + 0.005, **fields}
        return self.emit(ev.ApiCall(verb=verb, kind=kind, name=name, status=status, **fields))

    def api_fault(self, kind, phase="confirmed", detail=""):
        fault = ev.Fault(id=next(self.serial), phase="begin", kind=kind)
        self.emit(fault).emit(replace(fault, phase=phase, detail=detail))
        return fault

    def add(self, index, *, learner=True):
        self.new_member(index, learner=learner, started=False)
        return self.down(index).new_pod(index)

    def start(self, index, *, learner=False):
        self.members[index] = replace(self.members[index], started=True, learner=learner)
        return self.up(index).change_pod(index, ready=True)

    def join(self, index):
        return self.add(index).wait(1).start(index, learner=True).wait(1).start(index).wait(4)

    def remove(self, index):
        del self.members[index]
        return self.publish()

    def delete_pod(self, index):
        self.change_pod(index, terminating=True).wait(0.2).down(index)
        return self.wait(0.3).change_pod(index, gone=True)

    def replace_pod(self, index, seconds=3):
        self.delete_pod(index).wait(0.1).new_pod(index)
        return self.wait(seconds).up(index).change_pod(index, ready=True)

    def leave(self, index, *, keep_claim=False):
        self.remove(index).wait(0.1).delete_pod(index)
        if not keep_claim:
            self.claims.pop(f"data-{index}", None)
        return self.wait(1)

    def scale(self, size, **leaving):
        self.desire(size=size).wait(0.1)
        while len(self.members) < size:
            self.join(len(self.members))
        while len(self.members) > size:
            self.leave(len(self.members) - 1, **leaving)
        return self.settle().wait(1)

    def finish(self):
        """Settles, stops the load and audits. Returns every event, for doctoring."""
        cluster, contents, revision = self.cluster, {}, 1
        self.wait(3).settle()
        for tick in range(int((self.now - self.load_start) * 25)):
            t = round(self.load_start + tick / 25, 6)
            op = ev.Op(
                t=t, end=t + 0.005, cluster=cluster, pod=self.name(0), kind="put",
                key=f"once/{tick}", value=f"v{tick}", outcome="unknown",
            )  # fmt: skip
            if not any(start + 0.005 < op.end < end for start, end in self.freezes):
                revision += 1
                op.outcome, op.revision, contents[op.key] = "ok", revision, op.value
            self.events.append(op)
        self._give_reads_their_revisions()
        self.emit(ev.Load(cluster=cluster, phase="stop", issued=tick + 1)).wait(0.1)
        self.emit(ev.Contents(cluster=cluster, revision=revision, values=contents, last=True))
        for member in self.members.values():
            self.emit(ev.Hash(cluster=cluster, pod=member.pod, revision=revision, hash=7))
        for tick in range(int(self.now * 4)):
            t = tick / 4
            cpu = {"node": t, "etcd": t / 2, "operator": t / 10, "observer": t / 20}
            self.events.append(ev.Usage(t=t, cpu_s=cpu, memory=dict.fromkeys(cpu, 1000 + tick)))
        self.wait(0.1).emit(ev.End())
        return self.events

    def _give_reads_their_revisions(self):
        """That which the writes had reached as the read was answered, unless it states one."""
        revision = 1
        for op in sorted(only(self.events, ev.Op), key=lambda op: op.end):
            if op.outcome == "ok":
                op.revision = op.revision or revision
                revision = max(revision, op.revision)


def results(story):
    events = story.finish() if isinstance(story, Story) else story
    return {result.name: result for result in judge(Record(events))}


def alarms(story):
    """The verdict of each check that did not pass."""
    found = results(story)
    assert not [result for result in found.values() if "crashed:" in result.detail]
    assert not [r for r in found.values() if r.verdict == "fail" and r.t is None]
    return {name: result.verdict for name, result in found.items() if result.verdict != "pass"}


def only(events, kind):
    return [event for event in events if isinstance(event, kind)]


def without(events, kind):
    return [event for event in events if not isinstance(event, kind)]
