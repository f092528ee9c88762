"""What a scenario's `events.jsonl` holds.

`t` is seconds since the scenario began, on the observer's clock. A `cluster` is the name of an
etcd cluster in the scenario, a `pod` is a pod's name, and member ids are unpadded hex.
"""

from dataclasses import dataclass, field
from typing import Literal

from stress.record.effects import Effects

STALL_S = 0.1  # anything shorter is no stall
WAL_FSYNC_PERIOD_S = 5.0
WRITE_VERBS = ("create", "update", "patch", "delete", "deletecollection")

Verdict = Literal["pass", "fail", "inconclusive"]

FaultKind = str  # a key of `effects.FAULTS`, or a name of the user's own


@dataclass(slots=True, kw_only=True)
class Event:
    t: float = 0.0


# What the scenario did. The harness sends these, and the observer stamps them.


@dataclass(slots=True, kw_only=True)
class Strategy:
    """How the operator says that it works."""

    leaves_first: Literal["highest", "newest", "any"] = "highest"
    # `replace` removes a member and then adds its successor, and `surge` adds it first.
    # Members with no volume can't be restarted, so they may be replaced in either order.
    rollout: Literal["restart", "replace", "surge"] = "restart"
    finishes_edits: bool = False  # it may reach one size before it heeds the next
    replaces_dead_after_s: float | None = None  # None: only when the member's data is lost
    keeps_names: bool = True  # a member's successor gets a pod of the same name


@dataclass(slots=True, kw_only=True)
class Begin(Event):
    format: int
    scenario: str
    started: float  # Unix time at t = 0, to line up logs
    cpus: float  # the budget; 0 where there is none
    seed: int
    features: list[str] = field(default_factory=list)  # what the target claims
    has_operator: bool = True  # or else a chart or plain manifests make each cluster
    proxied: bool = False  # the operator's API calls pass through the proxy
    workload: str = ""  # beside the probe; empty in records that had the probe alone
    rate: int = 0  # its requests a second
    # The target's limits. Gap budgets are counted in election timeouts.
    planned_gap_timeouts: float = 1.0
    leader_loss_gap_timeouts: float = 4.0
    recovery_s: float = 30.0  # allowed after a span without quorum
    status_lag_s: float = 15.0
    silence_s: float = 10.0
    unready_s: float = 10.0
    budget_lag_s: float = 3.0
    slow_request_ms: float = 500.0
    quiet_gap_s: float = 5.0  # calls that are further apart than this are no stream
    # Totals: in any stretch, the bound for one occurrence and this share of the stretch.
    gap_share: float = 0.1
    silence_share: float = 0.1
    unready_share: float = 0.1
    wrong_status_share: float = 0.1
    weak_budget_share: float = 0.1
    failed_share: float = 0.02  # of the requests, as is the next
    slow_share: float = 0.05
    scenario_share: float = 0.5  # of a whole scenario, however short
    spare_requests: int = 5
    spare_terms: int = 2
    spare_pods: int = 2
    terms_per_minute: float = 1.0
    pods_per_minute: float = 1.0
    strategy: Strategy = field(default_factory=Strategy)


@dataclass(slots=True, kw_only=True)
class End(Event):
    """Absent from a record that was cut short."""


@dataclass(slots=True, kw_only=True)
class Step(Event):
    id: int
    phase: Literal["begin", "end"]
    name: str
    cluster: str = ""
    effects: Effects | None = None  # of what the harness itself does, such as a redeployment


@dataclass(slots=True, kw_only=True)
class Fault(Event):
    """`begin` precedes the injection, and `end` follows its undoing.

    A member that a fault stopped may take longer to return: `MemberStatus` shows when it did.
    An operator crash ends when the new process has started.
    """

    id: int
    # `refused`: Kubernetes declined an eviction, so nothing happened and no `end` follows.
    phase: Literal["begin", "confirmed", "refused", "end"]
    kind: FaultKind
    cluster: str = ""  # empty when it bears on all
    pods: list[str] = field(default_factory=list)
    detail: str = ""
    effects: Effects | None = None  # None: those that the table has for its kind


@dataclass(slots=True, kw_only=True)
class Desired(Event):
    """Sent just before each edit. Members may restart once after one with `rollout`."""

    cluster: str
    size: int
    version: str
    election_timeout_ms: int
    rollout: bool = False


@dataclass(slots=True, kw_only=True)
class Restored(Event):
    """The cluster goes on from a snapshot of `source`, and may lack what was written since."""

    cluster: str
    source: str
    snapshot_began: float


@dataclass(slots=True, kw_only=True)
class Timing:
    """Of a failure that rests on time: it was timed over the last `over_s`, and missed by this."""

    over_s: float
    excess_s: float


@dataclass(slots=True, kw_only=True)
class Settled(Event):
    """The end of a wait for the cluster to become what was asked for."""

    cluster: str
    ok: bool
    waited_s: float
    detail: str = ""  # what was still wrong
    why: str = ""  # what Kubernetes or a crashing container said of it
    timing: Timing | None = None


@dataclass(slots=True, kw_only=True)
class Expectation(Event):
    """A scenario's own check. One named `scenario` is an exception from its body."""

    name: str
    verdict: Verdict
    detail: str
    timing: Timing | None = None


@dataclass(slots=True, kw_only=True)
class Measure(Event):
    """A figure of the scenario's own, which joins its metrics."""

    name: str
    value: float | None


@dataclass(slots=True, kw_only=True)
class Claims(Event):
    """The volume claims that exist for a cluster that has settled: name to uid."""

    cluster: str
    claims: dict[str, str]


@dataclass(slots=True, kw_only=True)
class Canary(Event):
    """How a pod that asks for what a member asks for fared, if a cluster never settled."""

    trouble: str = ""  # empty if it ran, wrote to its volume and could look up a name


@dataclass(slots=True, kw_only=True)
class Breakdown(Event):
    """A node, the engine or the observer was found dead. The harness stamps this one."""

    detail: str


@dataclass(slots=True, kw_only=True)
class Host(Event):
    """The host and the harness, about once a second. Times are totals so far."""

    busy_s: float
    steal_s: float
    memory_available: int
    harness_cpu_s: float
    harness_memory: int
    cores: int | None = None


# What the observer saw.


@dataclass(slots=True, kw_only=True)
class Load(Event):
    cluster: str
    phase: Literal["start", "stop"]
    issued: int = 0  # at `stop`: the cluster's operations so far, so that a missing one shows


@dataclass(slots=True, kw_only=True)
class Op(Event):
    """One request, from `t` to `end`; recorded when it ends. Written values are unique.

    Keys under `once/` are put once and never again. Keys under `shared/` are contended.
    Here and in other events, a digest stands for any value of over 16 bytes.
    """

    end: float
    cluster: str
    pod: str
    kind: Literal["put", "get", "cas"]
    key: str
    outcome: Literal["ok", "failed", "unknown"]  # failed: it certainly had no effect
    value: str | None = None  # written, or read; None for an absent key
    revision: int = 0  # of the reply
    mod_revision: int = 0  # get: of the value read. cas: the one expected. 0 is an absent key.
    swapped: bool = False
    error: str = ""


@dataclass(slots=True, kw_only=True)
class ObjectOp(Event):
    """One request as an API server makes it. A write holds only if its key is as `expected`."""

    end: float
    cluster: str
    pod: str
    kind: Literal["create", "update", "delete", "get"]
    key: str
    outcome: Literal["ok", "failed", "unknown"]
    value: str | None = None  # to be written
    expected: int = 0  # the revision of the key's last change; 0 for an absent key
    done: bool = False
    revision: int = 0  # of the reply
    found: tuple[int, str] | None = None  # by a get or a refused write: last change, and value
    error: str = ""


@dataclass(slots=True, kw_only=True)
class Listing(Event):
    """All objects at one revision, read page by page from `t` to `end`."""

    end: float
    cluster: str
    revision: int
    objects: dict[str, tuple[int, str]]  # by key, as `ObjectOp.found`
    final: bool = False  # every request has been recorded before it


@dataclass(slots=True, kw_only=True)
class Watched(Event):
    """What one connection of the watch delivered, recorded when it ends."""

    cluster: str
    pod: str
    after: int  # the revision that it was asked to go on from
    relisted: bool = False  # that revision is a `Listing`'s, and not the last connection's
    changes: list[tuple[int, str, str | None]]  # revision, key, and value or None for a delete


@dataclass(slots=True, kw_only=True)
class LeaseOp(Event):
    """An answered request about a lease. A look is a linearizable read of its key."""

    end: float
    cluster: str
    lease: int
    kind: Literal["grant", "renew", "look"]
    alive: bool = True
    ttl_s: int = 0  # of a grant, as are the next two
    asked_s: int = 0  # the member that replied may have raised it
    abandoned: bool = False  # it is never renewed


@dataclass(slots=True, kw_only=True)
class Visit(Event):
    """An application looked the cluster up by name, connected, and asked for one read."""

    end: float
    cluster: str
    via: str
    error: str = ""  # empty if it was served
    dns_down: bool = False  # Kubernetes' DNS gave no answer at all


@dataclass(slots=True, kw_only=True)
class MemberStatus(Event):
    """Polled 4 times a second, and recorded when it changes.

    `t` is when the answer came or was given up on, and `asked` when the request was sent.
    """

    cluster: str
    pod: str
    asked: float
    answered: bool
    id: str = ""
    cluster_id: str = ""
    leader: str = ""
    term: int = 0
    learner: bool = False
    version: str = ""
    alarms: list[str] = field(default_factory=list)  # those of the whole cluster that it knows of


@dataclass(slots=True, kw_only=True)
class Member:
    id: str
    pod: str  # empty if no pod matches its name or peer URL
    peer_url: str
    learner: bool
    started: bool


@dataclass(slots=True, kw_only=True)
class Members(Event):
    """etcd's member list, recorded when it changes. It never steps back to an older list."""

    cluster: str
    members: list[Member]


@dataclass(slots=True, kw_only=True)
class Pod(Event):
    """A member's pod, or with an empty `cluster` the operator's. Recorded when it changes."""

    cluster: str
    name: str
    uid: str
    ip: str = ""
    node: str = ""
    running: bool = False
    ready: bool = False
    restarts: int = 0
    last_exit_code: int | None = None
    terminating: bool = False
    gone: bool = False
    claims: list[str] = field(default_factory=list)


@dataclass(slots=True, kw_only=True)
class ResourceStatus(Event):
    """What the operator says of the cluster, when it changes. None is what it doesn't say."""

    cluster: str
    member_count: int | None = None
    member_ids: list[str] | None = None
    healthy_ids: list[str] | None = None
    learner_ids: list[str] | None = None
    leader_ids: list[str] | None = None  # the entries that it flags as leading
    ready_count: int | None = None
    leader: str | None = None
    available: bool | None = None

    @property
    def is_blank(self) -> bool:
        return self == ResourceStatus(t=self.t, cluster=self.cluster)


@dataclass(slots=True, kw_only=True)
class ResourceEdit(Event):
    """The cluster's resource was made, had its spec edited, or was deleted, by anyone."""

    cluster: str
    generation: int
    deleted: bool = False


@dataclass(slots=True, kw_only=True)
class ApiCall(Event):
    """A write or a failed call of the operator, from `t` to `end`; recorded when it ends."""

    end: float
    verb: str  # as RBAC names it; or `connect`, as for an exec, or `dry-run`
    kind: str  # the plural, and any subresource: `pods`, `etcdclusters/status`
    name: str = ""
    status: int  # of the API server's answer, or of an injected refusal; 0 if there was none
    by: str = ""  # the operator's pod
    outside: bool = False  # it is in no scenario's namespace, as the operator's Lease is
    cluster: str = ""  # the one that the object belongs to, as the answer shows it
    # Stands for the object's labels and spec or data in the answer. Alike only within one run.
    content: str = ""
    fault: int = 0  # the id of the fault that refused it, or kept it or its answer back
    changed_nothing: bool = False  # the object kept the version that the last write gave it

    @property
    def is_write(self) -> bool:
        return self.verb in WRITE_VERBS

    @property
    def succeeded(self) -> bool:
        """Whether it took effect, which the operator may never have heard."""
        return 0 < self.status < 400


@dataclass(slots=True, kw_only=True)
class ApiReads(Event):
    """How many of the operator's reads in the scenario's namespace have been served so far."""

    count: int


@dataclass(slots=True, kw_only=True)
class Budget(Event):
    """The cluster's PodDisruptionBudget, when it or the pods that it selects change."""

    cluster: str
    keeps: int | None  # how many of `pods` it keeps up; None when there is no budget
    pods: list[str] = field(default_factory=list)


@dataclass(slots=True, kw_only=True)
class Contents(Event):
    """One page of the final linearizable read of all of the load's keys."""

    cluster: str
    revision: int
    values: dict[str, str]
    last: bool


@dataclass(slots=True, kw_only=True)
class Inherited(Contents):
    """The same, of the keys that a `Restored` cluster took over from its source."""


@dataclass(slots=True, kw_only=True)
class Hash(Event):
    cluster: str
    pod: str
    revision: int
    hash: int | None  # None if the member gave none
    compact_revision: int = 0
    error: str = ""


@dataclass(slots=True, kw_only=True)
class Cgroup(Event):
    """Introduces a `group` of `Usage`, and comes again when its settings change."""

    group: str
    role: Literal["etcd", "operator", "control-plane", "node", "hog", "observer"]
    cluster: str = ""
    pod: str = ""
    qos: str = ""  # Guaranteed, Burstable or BestEffort, from its place in the tree
    shares: int | None = None  # cgroup v1
    weight: int | None = None  # cgroup v2
    quota_cores: float | None = None  # None: no limit


@dataclass(slots=True, kw_only=True)
class Usage(Event):
    """One sample, by group. Times are totals since the scenario began, and never fall.

    A group that has gone is left out from then on: its last sample stands.
    A pod's group is `<pod>@<uid>`. It is the pod's cgroup, so it spans container restarts.
    `node` is all nodes, and `control-plane` the pods in `kube-system`, on kind only.
    `observer` is that process, for all sessions together, and its memory is its resident set.
    """

    cpu_s: dict[str, float]
    memory: dict[str, int]  # working set, in bytes
    # Time held back by the cgroup's own quota, and time in which some task waited for a CPU.
    throttled_s: dict[str, float] = field(default_factory=dict)  # only where above 0
    pressure_s: dict[str, float] = field(default_factory=dict)  # only where the kernel has it
    # Of `node`, where the kernel has it: time in which it had work to do, and none got a CPU.
    starved_s: dict[str, float] = field(default_factory=dict)


@dataclass(slots=True, kw_only=True)
class Disk(Event):
    """The slowest of the observer's own fsyncs in the last second."""

    fsync_ms: float


@dataclass(slots=True, kw_only=True)
class WalFsync(Event):
    """A member's WAL fsyncs since the last such event."""

    cluster: str
    pod: str
    count: int
    total_ms: float
    slowest_under_ms: float | None  # its histogram bucket; None if beyond the last


@dataclass(slots=True, kw_only=True)
class Stall(Event):
    """From `t` to `end`, something other than the cluster stood still."""

    end: float
    source: Literal["observer", "disk", "host"]
    detail: str = ""
