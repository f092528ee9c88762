"""What the harness and the observer say to each other."""

from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Literal

from stress.record.events import ApiCall, Member, MemberStatus, Pod

TLS_KEYS = ("ca.crt", "tls.crt", "tls.key")
KEY_ROOT = "/etcd-stress"
DEFAULT_RATES = {"light": 4, "kubernetes": 50}  # requests a second, beside the probe's
HOG_LABELS = {"etcd-stress/role": "hog"}  # the sampler follows pods that carry these


@dataclass(slots=True, kw_only=True)
class Session:
    """One scenario's connection. Closing it stops everything that it started."""

    namespace: str
    seed: int
    operator_namespace: str  # empty if there is no operator
    operator_selector: str
    workload: Literal["light", "kubernetes"] = "light"
    rate: int = DEFAULT_RATES["light"]


@dataclass(slots=True, kw_only=True)
class StatusPaths:
    """Dotted paths into the resource; an empty one is something that the operator doesn't say."""

    member_count: str = ""
    leader: str = ""
    available_condition: str = ""  # a type in status.conditions
    members: str = ""  # a list; the next four are paths inside each of its items
    member_id: str = ""
    member_healthy: str = ""
    member_learner: str = ""
    member_leader: str = ""
    ready_count: str = ""
    # The values of those fields that mean yes, where they are words.
    healthy_words: list[str] = field(default_factory=list)
    learner_words: list[str] = field(default_factory=list)
    leader_words: list[str] = field(default_factory=list)


@dataclass(slots=True, kw_only=True)
class SecretKey:
    secret: str
    key: str


@dataclass(slots=True, kw_only=True)
class Watch:
    """One etcd cluster, and the resource that stands for it."""

    cluster: str
    labels: dict[str, str]  # of its members' pods
    api_version: str  # these two are empty if there is no resource
    plural: str
    resource_name: str = ""  # if it is not `cluster`
    earlier_pods: list[str] = field(default_factory=list)  # uids, of a namesake that was deleted
    container: str = "etcd"
    client_port: int = 2379
    peer_port: int = 2380
    client_service: str = ""  # empty: applications use the advertised URLs
    key_root: str = KEY_ROOT  # all keys of the load begin with it
    inherited_root: str = ""  # that of the cluster which this one was restored from
    user: str = ""
    password: SecretKey | None = None
    tls_secret: str = ""  # holds ca.crt, tls.crt and tls.key
    tls: list[SecretKey] = field(default_factory=list)  # or those three, wherever they are
    tls_server_name: str = ""  # `{pod}` stands for the pod's name
    status: StatusPaths = field(default_factory=StatusPaths)

    @property
    def tls_sources(self) -> list[SecretKey]:
        """Where the CA, the client's certificate and its key are. Empty without TLS."""
        if self.tls_secret:
            return [SecretKey(secret=self.tls_secret, key=key) for key in TLS_KEYS]
        return self.tls


@dataclass(slots=True, kw_only=True)
class View:
    """A cluster as the observer sees it now."""

    t: float
    serial: int  # rises with each change to what follows
    members: list[Member]
    pods: dict[str, Pod]  # by name; none that has gone
    statuses: dict[str, MemberStatus]  # by pod; none from an earlier pod of that name


@dataclass(slots=True, kw_only=True)
class ServedTls:
    """What one member's handshakes show."""

    certificates: list[str]  # in PEM: its client port's, and its peer port's if that has TLS
    trusts_earlier_client: bool  # it asks for a certificate, and takes the remembered one


PROXY_PORT = 6444
PROXY_FOLDER = "/proxy"  # holds the next two
PROXY_CERTIFICATE = "proxy.pem"  # with its key
API_SERVER_CA = "ca.crt"


@dataclass(slots=True, kw_only=True)
class Call:
    """One call of the operator to the API server, in the words of `ApiCall`."""

    verb: str
    kind: str
    name: str = ""
    namespace: str = ""
    by: str = ""
    content: str = ""  # of a write that a trap has caught
    request: str = ""  # a digest of all that such a write says, which a retry of it shares


@dataclass(frozen=True, slots=True, kw_only=True)
class Calls:
    """Some calls. In a kind or a name, `*` stands for any text."""

    verbs: list[str]
    kinds: list[str] = field(default_factory=lambda: ["*"])
    name: str = "*"

    def matches(self, call: Call | ApiCall) -> bool:
        return (
            call.verb in self.verbs
            and any(fnmatchcase(call.kind, kind) for kind in self.kinds)
            and fnmatchcase(call.name, self.name)
        )


@dataclass(slots=True)
class Rule:
    """What the proxy does to some calls. A trap keeps one waiting until the rule is removed."""

    does: Literal["trap before", "trap after", "refuse", "hold", "older view", "cut off"]
    calls: Calls
    fault: int = 0  # its id, for the calls that it disturbs
    skip: int = 0  # matching calls that succeed first
    times: int = 0  # 0: any number
    stops_caller: bool = False  # a trap: the caller's later calls wait too
    status: int = 0  # refuse
    version: str = ""  # older view
    pod: str = ""  # cut off


@dataclass(slots=True, kw_only=True)
class RuleState:
    hits: int = 0  # the calls that it has met, or for a hold, the pieces of the scenario's news
    caught: Call | None = None  # by a trap
    status: int = 0  # with which that call ended, or an older list failed
    watches: int = 0  # that it held when it was removed
