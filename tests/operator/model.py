"""A model of etcd's rules and of a kubelet, which fails a test when the planner does harm.

It counts majorities by itself, and starts members from the roster's published keys alone.
"""

from dataclasses import dataclass, replace
from itertools import count

from stress.operator import manifests, steps
from stress.operator.names import ROLE_LABEL, Cluster
from stress.operator.observation import Answer, Claim, Member, Observation, Pod
from stress.operator.plan import plan
from stress.operator.roster import Phase, Roster
from stress.operator.spec import Spec
from stress.operator.status import status_of

CLUSTER = Cluster("ns", "c", "0123abcd-uid")
STORAGE = {"volumeSizeRequest": "1Gi"}
BROKEN_OPTION = "--no-such-flag"
# The last two ignore fsGroup, and differ in who may write to a new volume.
STORAGE_KINDS = HONOURS_FS_GROUP, OPEN_TO_ALL, ROOT_ONLY = "fs-group", "open-to-all", "root-only"


def majority(voters: int) -> int:
    return voters // 2 + 1


@dataclass
class Process:
    pod: Pod
    disk: str  # a claim's name, or for an emptyDir the pod's uid
    broken: bool
    running: bool = False
    data_unusable: bool = False
    access_denied: bool = False
    failed_starts: int = 0


class World:
    def __init__(
        self,
        size=3,
        *,
        volumes=True,
        version="v3.5.26",
        tuning=None,
        storage_kind=HONOURS_FS_GROUP,
        all_root=False,
    ):
        self.spec = Spec(size, version, storage=STORAGE if volumes else None)
        self.tuning = tuning
        self.storage_kind = storage_kind
        self.all_root = all_root  # the operator is a release that runs every member as root
        self.written_by_root: set[str] = set()  # disks
        self.platform_profile = "default"
        self.status = {}
        self.roster: Roster | None = None
        self.service = False
        self.client_service = False
        self.budget: int | None = None
        self.processes: dict[str, Process] = {}
        self.claims: dict[str, Claim] = {}
        self.disks: dict[str, int] = {}  # the member whose data each holds
        self.members: dict[int, Member] = {}
        self.founders: dict[str, int] = {}
        self.leader = 0
        self.held: set[str] = set()  # these can't run, and keep their data
        self.silent: set[str] = set()  # these vote, but give the operator no answer
        self.unready: set[str] = set()  # these vote, but fail the kubelet's probe
        self.corrupt: set[str] = set()  # disks, on which etcd fails in words that nobody knows
        self.history: list[steps.Step] = []
        self.last_plan: steps.Plan | None = None
        self._numbers = count(1)

    # What is true

    def id_in(self, name):
        process = self.processes.get(name)
        return self.disks.get(process.disk) if process else None

    def is_up(self, member):
        process = self.processes.get(member.name)
        return bool(process and process.running and self.id_in(member.name) == member.id)

    @property
    def voters(self):
        return [member for member in self.members.values() if not member.learner]

    @property
    def has_quorum(self):
        return sum(map(self.is_up, self.voters)) >= majority(len(self.voters))

    @property
    def ids(self):
        return {member.name: member.id for member in self.members.values()}

    def only_root_can_use(self, disk):
        if disk not in self.claims or self.storage_kind == HONOURS_FS_GROUP:
            return False
        return self.storage_kind == ROOT_ONLY or disk in self.written_by_root

    @property
    def root_members(self):
        return {name for name, process in self.processes.items() if process.pod.as_root}

    def can_spare_data_of(self, name):
        doomed = {name for name, claim in self.claims.items() if claim.terminating}
        doomed |= {p.pod.uid for p in self.processes.values() if p.pod.terminating}
        kept = {member for disk, member in self.disks.items() if disk not in doomed | self.corrupt}
        others = [voter for voter in self.voters if voter.name != name and voter.id in kept]
        return len(others) >= majority(len(self.voters))

    def observe(self) -> Observation:
        up = [member for member in self.members.values() if self.is_up(member) and member.started]
        leader = self.leader if self.has_quorum else 0
        heard = [member for member in up if member.name not in self.silent]
        serving = any(not member.learner for member in heard) and bool(leader)
        pods = {
            name: replace(
                process.pod,
                running=process.running,
                ready=bool(leader) and name in {m.name for m in up} - self.unready,
                keeps_failing=not process.running and process.failed_starts > 2,
                data_unusable=process.data_unusable,
                access_denied=process.access_denied,
            )
            for name, process in self.processes.items()
        }
        return Observation(
            cluster=CLUSTER,
            requested=self.spec,
            cpu_request_m=50,
            platform_profile=self.platform_profile,
            formed="clusterID" in self.status,
            last_profile=self.status.get("profile", ""),
            last_version=self.status.get("currentVersion", ""),
            roster=self.roster,
            tuning=self.tuning,
            service_intact=self.service,
            client_service_due=not self.client_service,
            min_available=self.budget,
            pods=pods,
            claims=tuple(self.claims.values()),
            answers={
                m.name: Answer(m.id, 1, leader, pods[m.name].version[1:], serving and not m.learner)
                for m in heard
            },
            members=tuple(self.members.values()) if serving else None,
        )

    # Kubernetes and etcd, by themselves

    def tick(self):
        for name, process in list(self.processes.items()):
            if process.pod.terminating:
                del self.processes[name]
                self.disks.pop(process.pod.uid, None)
            elif not process.running and name not in self.held:
                if process.broken or process.disk in self.corrupt:
                    process.failed_starts += 1
                else:
                    self._start(name, process)
        in_use = {process.disk for process in self.processes.values()}
        for name, claim in list(self.claims.items()):
            if claim.terminating and name not in in_use:
                del self.claims[name]
                self.disks.pop(name, None)
        if self.has_quorum:
            for member in filter(self.is_up, list(self.members.values())):
                self.members[member.id] = replace(member, started=True)
            up = [voter.id for voter in self.voters if self.is_up(voter)]
            self.leader = self.leader if self.leader in up else up[-1]

    def _start(self, name, process):
        environment = self.roster.to_data(CLUSTER) if self.roster else {}
        if f"{name}.state" not in environment or not self.service:
            return
        if self.spec.storage and process.disk not in self.claims:
            return
        peers = {peer.partition("=")[0] for peer in environment[f"{name}.peers"].split(",")}
        process.data_unusable = False
        process.access_denied = not process.pod.as_root and self.only_root_can_use(process.disk)
        if process.access_denied:
            return
        if process.pod.as_root:
            self.written_by_root.add(process.disk)
        if process.disk in self.disks:
            process.running = self.disks[process.disk] in self.members
        elif environment[f"{name}.state"] == "new":
            self._found(name, process, peers)
        elif peers == {name}:
            process.data_unusable = True
        elif peers == set(self.ids) and any(map(self.is_up, self.voters)):
            process.data_unusable = self.members[self.ids[name]].started
            if not process.data_unusable:
                self.disks[process.disk], process.running = self.ids[name], True

    def _found(self, name, process, peers):
        if not self.founders:
            self.founders = {peer: next(self._numbers) for peer in sorted(peers)}
            self.members = {i: Member(i, peer, False, False) for peer, i in self.founders.items()}
        assert peers == set(self.founders), "a second cluster was founded"
        member = self.members.get(self.founders[name])
        if member and member.started:
            # Only a peer can tell it that it has run before. A majority needs none.
            seats = self.roster.to_data(CLUSTER)
            unsealed = [peer for peer in peers if seats.get(f"{peer}.state") == "new"]
            assert not self.status.get("clusterID") or len(unsealed) < majority(len(peers))
            process.data_unusable = True
        elif member:
            self.disks[process.disk], process.running = member.id, True

    # Faults

    def stop(self, name):
        if name in self.processes:
            self.processes[name].running = False

    def hold(self, name):
        self.held.add(name)
        self.stop(name)

    def delete_pod(self, name):
        if process := self.processes.get(name):
            process.pod, process.running = replace(process.pod, terminating=True), False

    def wipe(self, name):
        if process := self.processes.get(name):
            self.disks.pop(process.disk, None)
            process.running = False

    def damage(self, name):
        if (process := self.processes.get(name)) and process.disk in self.disks:
            self.corrupt.add(process.disk)
            process.running = False

    def hide(self, name):
        """It goes on voting, but looks down."""
        self.silent.add(name)
        self.unready.add(name)

    def delete_claim(self, name):
        for claim in list(self.claims.values()):
            if claim.member == name:
                self.claims[claim.name] = replace(claim, terminating=True)

    def edit(self, **changes):
        self.spec = replace(self.spec, **changes)

    # The operator's steps

    def check(self, step):
        """Fail if `step`, taken in the world as it was seen, does harm."""
        match step:
            case steps.Remove(member):
                assert member.id != self.leader, "removed the leader"
                staying = [voter for voter in self.voters if voter.id != member.id]
                assert sum(map(self.is_up, staying)) >= majority(len(staying)), (
                    "removal lost quorum"
                )
                if not member.learner and self.is_up(member) and member.name not in self.unready:
                    assert self.budget - 1 >= majority(len(staying)), "budget too low to remove"
            case steps.Promote(member):
                assert self.is_up(member), "promoted a learner that is down"
                assert self.budget >= majority(len(self.voters) + 1), "budget too low to promote"
            case steps.MoveLeader(heir):
                assert self.is_up(heir), "handed over to a member that is down"
            case steps.WriteBudget(count) if self.has_quorum and len(self.voters) > 1:
                assert count >= majority(len(self.voters)), "budget below quorum"
            case steps.CreatePod(name) if self.roster.seats[name].phase is Phase.FOUNDING:
                assert self.budget is not None, "founded with no budget"
            case steps.DeleteClaim(claim):
                assert self.disks.get(claim.name) not in self.members, "deleted a member's data"
            case steps.MarkNeedsRoot(claim):
                assert self.only_root_can_use(claim.name), "fell back to root with no need"
            case steps.DeletePod(pod) | steps.RestartPod(pod):
                self._check_stop(step, self.members.get(self.id_in(pod.name)))

    def _check_stop(self, step, member):
        if not member or not member.started:
            return
        assert self.spec.storage, "deleted a member's emptyDir"
        if self.is_up(member) and not member.learner and member.name in self.silent:
            assert sum(map(self.is_up, self.voters)) > majority(len(self.voters)), (
                "stopped a voter that quorum needs"
            )
        elif self.is_up(member) and not member.learner:
            assert all(map(self.is_up, self.members.values())), "stopped a second member"
            assert len(self.voters) == len(self.members), "restarted during a membership change"
            assert len(self.voters) > 2 or step.outage, "unannounced outage"
            assert member.id != self.leader or len(self.voters) == 1, "stopped the leader"

    def apply(self, seen, step):
        self.history.append(step)
        match step:
            case steps.WriteRoster(roster):
                self.roster = roster
            case steps.WriteTuning(profile):
                self.tuning = profile
            case steps.WriteService():
                self.service = True
            case steps.WriteClientService():
                self.client_service = True
            case steps.WriteBudget(count):
                self.budget = count
            case steps.CreatePod(name, with_claim):
                self._create_pod(seen, name, with_claim)
            case steps.PatchPod(pod, labels, annotations) if pod.name in self.processes:
                process = self.processes[pod.name]
                process.pod = replace(
                    process.pod,
                    labels=_merged(pod.labels, labels),
                    annotations=_merged(pod.annotations, annotations),
                )
            case steps.DeletePod(pod) | steps.RestartPod(pod):
                self.delete_pod(pod.name)
            case steps.DeleteClaim(claim) if claim.name in self.claims:
                self.claims[claim.name] = replace(claim, terminating=True)
            case steps.MarkNeedsRoot(claim) if claim.name in self.claims:
                self.claims[claim.name] = replace(self.claims[claim.name], needs_root=True)
            case _ if self.has_quorum:
                self._apply_to_etcd(step)

    def _apply_to_etcd(self, step):
        match step:
            case steps.AddLearner(name):
                no_learner = len(self.voters) == len(self.members)
                if no_learner and name not in self.ids and all(map(self.is_up, self.voters)):
                    member = Member(next(self._numbers), name, learner=True, started=False)
                    self.members[member.id] = member
            case steps.Promote(member):
                self.members[member.id] = replace(self.members[member.id], learner=False)
            case steps.Remove(member):
                del self.members[member.id]  # as if the operator then crashed: the pod stays
                self.stop(member.name)
            case steps.MoveLeader(heir):
                self.leader = heir.id

    def _create_pod(self, seen, name, with_claim):
        roster, uid = seen.accepted, f"uid-{next(self._numbers)}"
        incarnation = roster.seats[name].incarnation
        disk = f"{name}-{incarnation}" if roster.spec.storage else uid
        if with_claim:
            self.claims[disk] = Claim(disk, uid, name, incarnation)
        security = manifests.pod(seen, name)["spec"]["securityContext"]
        pod = Pod(
            name,
            uid,
            incarnation,
            manifests.revision(seen),
            roster.profile,
            roster.spec.version,
            *manifests.live_metadata(seen, name),
            as_root=self.all_root or not security.get("runAsUser"),
        )
        self.processes[name] = Process(pod, disk, broken=BROKEN_OPTION in roster.spec.options)

    def reconcile(self):
        seen = self.observe()
        planned = plan(seen)
        for step in planned.steps:
            self.check(step)
        for step in planned.steps:
            self.apply(seen, step)
        if not planned.steps:
            resource = {"metadata": {"generation": 1}, "status": self.status}
            self.status = status_of(seen, planned, resource, "now")
        return planned

    def run(self, rounds):
        """Stop early, and say so, once the cluster has settled."""
        for _ in range(rounds):
            self.tick()
            if self.reconcile().settled:
                return True
        return False

    def settle(self):
        assert self.run(400), f"stuck at {plan(self.observe())}"
        return self

    def taken(self, *kinds):
        return [step for step in self.history if isinstance(step, kinds)]

    def condition(self, kind):
        found = next(each for each in self.status["conditions"] if each["type"] == kind)
        return found["status"], found["reason"]

    def assert_converged(self):
        seen, size = self.observe(), self.spec.size
        assert len(self.voters) == len(self.members) == size
        assert all(map(self.is_up, self.voters))
        assert set(self.processes) == set(self.ids)
        assert {pod.revision for pod in seen.pods.values()} == {manifests.revision(seen)}
        assert {pod.labels[ROLE_LABEL] for pod in seen.pods.values()} == {"voter"}
        assert self.budget == (majority(size) if size > 1 else 0)
        assert self.service
        assert self.client_service
        if self.spec.storage:
            kept = {name for name, claim in self.claims.items() if not claim.terminating}
            assert kept == {process.disk for process in self.processes.values()}


def settled(size=3, **options) -> World:
    world = World(size, **options).settle()
    world.history.clear()
    world.all_root = False  # the operator is upgraded
    return world


def _merged(old, patch):
    return {key: value for key, value in (old | patch).items() if value is not None}
