"""Everything that `plan` may know, as plain values."""

from dataclasses import dataclass, field

from stress.operator.bundles import Bundle
from stress.operator.names import Cluster
from stress.operator.roster import Roster
from stress.operator.sources import Source
from stress.operator.spec import Spec


def quorum(voters: int) -> int:
    return voters // 2 + 1


@dataclass(frozen=True, slots=True)
class Pod:
    name: str
    uid: str
    incarnation: str
    revision: str
    profile: str
    version: str
    labels: dict[str, str] = field(default_factory=dict)
    annotations: dict[str, str] = field(default_factory=dict)
    ip: str = ""
    running: bool = False
    ready: bool = False
    terminating: bool = False
    finished: bool = False  # the kubelet will never start it again
    data_unusable: bool = False  # etcd's last words were that its data is missing or broken
    keeps_failing: bool = False  # etcd gives up soon after each start, in whatever words
    access_denied: bool = False  # its last words were that it may not open a file
    as_root: bool = False
    bundle: str = ""  # the Secret that it mounts


@dataclass(frozen=True, slots=True)
class Task:
    """A pod that takes a snapshot, or restores one."""

    name: str
    uid: str
    job: str
    phase: str
    message: str = ""  # its last words, or what it waits for
    bundle: str = ""
    terminating: bool = False


@dataclass(frozen=True, slots=True)
class Snapshot:
    name: str
    file: str
    started: int
    phase: str = "Running"  # and then Complete or Failed
    message: str = ""

    @property
    def is_over(self) -> bool:
        return self.phase != "Running"


@dataclass(frozen=True, slots=True)
class Claim:
    name: str
    uid: str
    member: str
    incarnation: str
    terminating: bool = False
    needs_root: bool = False  # etcd could not use it as any other user


@dataclass(frozen=True, slots=True)
class Member:
    """A line of etcd's member list."""

    id: int
    name: str | None  # by its peer URL; None if that is not one of ours
    learner: bool
    started: bool


@dataclass(frozen=True, slots=True)
class Answer:
    """What the etcd in a pod said of itself."""

    member_id: int
    cluster_id: int
    leader_id: int
    version: str
    serving: bool  # it completed a linearizable read
    alarms: tuple[str, ...] = ()  # of the whole cluster, such as NOSPACE


@dataclass(frozen=True, slots=True)
class Observation:
    cluster: Cluster
    requested: Spec
    cpu_request_m: int
    platform_profile: str

    # From the resource's status, for when nothing else can tell.
    formed: bool = False
    last_profile: str = ""
    last_version: str = ""
    snapshots: tuple[Snapshot, ...] = ()

    roster: Roster | None = None
    roster_version: str | None = None  # None if its ConfigMap is missing
    tuning: str | None = None  # None if its ConfigMap is missing
    tuning_version: str | None = None
    service_intact: bool = False
    client_service_due: bool = False  # it is missing or edited, and not someone else's
    min_available: int | None = None  # None if the budget is missing, or edited out of shape
    pods: dict[str, Pod] = field(default_factory=dict)
    claims: tuple[Claim, ...] = ()  # oldest first

    answers: dict[str, Answer] = field(default_factory=dict)
    members: tuple[Member, ...] | None = None  # read linearizably, so None without quorum
    wants_a_user: bool = False  # a member refused to say even that much without one

    now: float = 0.0  # Unix time
    tasks: dict[str, Task] = field(default_factory=dict)
    bundles: tuple[Bundle, ...] = ()  # oldest first
    source: Source | None = None
    client_secret: dict[str, str] = field(default_factory=dict, repr=False)

    @property
    def bundle(self) -> Bundle | None:
        """The one for new pods, and for the operator's own connections."""
        return self.bundles[-1] if self.bundles else None

    @property
    def awaits_snapshot(self) -> bool:
        """Whether a lone member must stay until the status has told of its window's snapshot."""
        roster = self.accepted
        is_told = any(each.name == roster.window and each.is_over for each in self.snapshots)
        return bool(roster.spec.snapshots) and len(roster.seats) == 1 and not is_told

    @property
    def accepted(self) -> Roster:
        """The roster, for the rules that run only once it is up to date."""
        assert self.roster is not None
        return self.roster

    @property
    def voters(self) -> list[Member]:
        return [member for member in self.members or () if not member.learner]

    @property
    def learners(self) -> list[Member]:
        return [member for member in self.members or () if member.learner]

    @property
    def leader(self) -> Member | None:
        """None unless every serving voter names the same one, and that one is serving too."""
        serving = [voter for voter in self.voters if self.is_healthy(voter)]
        named = {self.answers[voter.name].leader_id for voter in serving if voter.name}
        return next((voter for voter in serving if named == {voter.id}), None)

    def pod_of(self, member: Member) -> Pod | None:
        return self.pods.get(member.name or "")

    def is_healthy(self, member: Member) -> bool:
        """A voter must serve. A learner can't, so it need only answer and follow a leader."""
        answer, pod = self.answers.get(member.name or ""), self.pod_of(member)
        if not answer or not pod or pod.terminating or answer.member_id != member.id:
            return False
        return bool(answer.leader_id) if member.learner else answer.serving

    def is_down(self, member: Member) -> bool:
        """The kubelet must agree: one slow answer is not enough to act on. It may still vote."""
        pod = self.pod_of(member)
        return not self.is_healthy(member) and (not pod or pod.terminating or not pod.ready)

    def can_spare(self, member: Member) -> bool:
        """Whether quorum is known to hold without it. Silence does not show that it has no vote."""
        pod = self.pod_of(member)
        if member.learner or (pod and not pod.running and pod.name not in self.answers):
            return True
        return self.has_quorum_without(member)

    def has_quorum_without(self, member: Member) -> bool:
        others = [voter for voter in self.voters if voter != member]
        return sum(map(self.is_healthy, others)) >= quorum(len(self.voters))

    def claim_of(self, name: str) -> Claim | None:
        wanted = name, self.accepted.seats[name].incarnation
        return next((c for c in self.claims if (c.member, c.incarnation) == wanted), None)
