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
TASK_LABEL = "operator.etcd.io/task-of"
ANY_CLUSTER = f"{APP_LABEL}=etcd"

INCARNATION_ANNOTATION = "operator.etcd.io/incarnation"
REVISION_ANNOTATION = "operator.etcd.io/revision"
PROFILE_ANNOTATION = "operator.etcd.io/profile"
MANAGED_ANNOTATION = "operator.etcd.io/managed-keys"
NEEDS_ROOT_ANNOTATION = "operator.etcd.io/needs-root"  # on a claim
SOURCE_ANNOTATION = "operator.etcd.io/made-from"  # on a Secret
JOB_ANNOTATION = "operator.etcd.io/job"  # on a task's pod
SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict"

ROSTER_SUFFIX = "-members"
TUNING_SUFFIX = "-tuning"
CLIENT_SUFFIX = "-client"
LONGEST_SERVICE_NAME = 63
PEER_NAME = "etcd-peer"  # the common name of the peers' certificate, if the operator issues it


@dataclass(frozen=True, slots=True)
class Cluster:
    """Which EtcdCluster this is. One made again under the same name has another `uid`."""

    namespace: str
    name: str
    uid: str = ""
    tls: bool = False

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
        if len(self.name) <= room:
            return self.name + CLIENT_SUFFIX
        return self.name[: room - 6] + _digest(self.name) + CLIENT_SUFFIX

    @property
    def task_labels(self) -> dict[str, str]:
        return {APP_LABEL: "etcd", TASK_LABEL: self.name}

    @property
    def ca_name(self) -> str:
        return f"{self.name}-ca-tls"

    @property
    def client_secret_name(self) -> str:
        return f"{self.name}-client-tls"

    @property
    def restore_pod(self) -> str:
        return f"{self.name}-restore"

    def bundle_name(self, number: int | str) -> str:
        return f"{self.name}-tls-{number}"

    def snapshot_pod(self, snapshot: str) -> str:
        return f"{self.name}-snapshot-x{_digest(snapshot)}"  # the letter keeps it from any member

    def snapshot_file(self, snapshot: str) -> str:
        """With the uid, or a cluster that is made again would write over its own backup."""
        return f"{self.name}-{snapshot}-{self.uid[:8]}.db"

    def member_name(self, ordinal: int) -> str:
        return f"{self.name}-{ordinal}"

    def host_of(self, member: str) -> str:
        return f"{member}.{self.name}.{self.namespace}.svc"

    @property
    def scheme(self) -> str:
        return "https" if self.tls else "http"

    def peer_url(self, member: str) -> str:
        return f"{self.scheme}://{self.host_of(member)}:{PEER_PORT}"

    def client_url(self, member: str) -> str:
        return f"{self.scheme}://{self.host_of(member)}:{CLIENT_PORT}"

    def member_at(self, peer_url: str) -> str | None:
        """The member that has this URL, or None if it is no URL of this cluster's."""
        member = peer_url.removeprefix(f"{self.scheme}://").partition(".")[0]
        prefix, _, number = member.rpartition("-")
        ours = prefix == self.name and number.isdecimal() and self.peer_url(member) == peer_url
        return member if ours else None


def ordinal(member: str) -> int:
    return int(member.rpartition("-")[2])


def claim_name(member: str, incarnation: str) -> str:
    """Never reused, so a new member can't be handed the volume of a removed one."""
    return f"{member}-{incarnation}"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:6]
