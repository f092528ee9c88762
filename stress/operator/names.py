"""The names, labels and addresses of what a cluster owns."""

import hashlib
from dataclasses import dataclass

from stress.clients.kube import Kind

API_VERSION = "operator.etcd.io/v1alpha1"
CLUSTERS = Kind(API_VERSION, "etcdclusters")

CLIENT_PORT = 2379
PEER_PORT = 2380
PROBE_PORT = 2381

APP_LABEL = "app.kubernetes.io/name"
INSTANCE_LABEL = "app.kubernetes.io/instance"
ROLE_LABEL = "operator.etcd.io/role"
ANY_CLUSTER = f"{APP_LABEL}=etcd"

INCARNATION_ANNOTATION = "operator.etcd.io/incarnation"
REVISION_ANNOTATION = "operator.etcd.io/revision"
PROFILE_ANNOTATION = "operator.etcd.io/profile"
MANAGED_ANNOTATION = "operator.etcd.io/managed-keys"
NEEDS_ROOT_ANNOTATION = "operator.etcd.io/needs-root"  # on a claim
SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict"

ROSTER_SUFFIX = "-members"
TUNING_SUFFIX = "-tuning"
CLIENT_SUFFIX = "-client"
LONGEST_SERVICE_NAME = 63


@dataclass(frozen=True, slots=True)
class Cluster:
    """Which EtcdCluster this is. One made again under the same name has another `uid`."""

    namespace: str
    name: str
    uid: str = ""

    @property
    def labels(self) -> dict[str, str]:
        return {APP_LABEL: "etcd", INSTANCE_LABEL: self.name}

    @property
    def roster_name(self) -> str:
        return self.name + ROSTER_SUFFIX

    @property
    def tuning_name(self) -> str:
        return self.name + TUNING_SUFFIX

    @property
    def client_service_name(self) -> str:
        """A name that leaves no room for the suffix is cut, and kept apart by a digest."""
        room = LONGEST_SERVICE_NAME - len(CLIENT_SUFFIX)
        digest = hashlib.sha256(self.name.encode()).hexdigest()[:6]
        stem = self.name if len(self.name) <= room else self.name[: room - len(digest)] + digest
        return stem + CLIENT_SUFFIX

    def member_name(self, ordinal: int) -> str:
        return f"{self.name}-{ordinal}"

    def peer_url(self, member: str) -> str:
        return f"http://{member}.{self.name}.{self.namespace}.svc:{PEER_PORT}"

    def client_url(self, member: str) -> str:
        return f"http://{member}.{self.name}.{self.namespace}.svc:{CLIENT_PORT}"

    def member_at(self, peer_url: str) -> str | None:
        """The member that has this URL, or None if it is no URL of this cluster's."""
        member = peer_url.removeprefix("http://").partition(".")[0]
        prefix, _, number = member.rpartition("-")
        ours = prefix == self.name and number.isdecimal() and self.peer_url(member) == peer_url
        return member if ours else None


def ordinal(member: str) -> int:
    return int(member.rpartition("-")[2])


def claim_name(member: str, incarnation: str) -> str:
    """Never reused, so a new member can't be handed the volume of a removed one."""
    return f"{member}-{incarnation}"
