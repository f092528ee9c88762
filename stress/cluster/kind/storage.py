"""Gives a cluster its volumes.

Any user can write to a new one, so etcd need not be root. A volume is erased when its claim goes.
"""

from stress.clients.blocking import BlockingKube
from stress.clients.kube import CLAIMS, NAMESPACES, VOLUMES, Kind
from stress.cluster import cleanup
from stress.cluster.engine import Engine
from stress.cluster.kind import observer_container
from stress.cluster.kind.creation import VOLUME_FOLDER
from stress.cluster.node import Node
from stress.errors import StressError
from stress.observer.volumes import STORAGE_CLASS
from stress.waiting import poll

STORAGE_CLASSES = Kind("storage.k8s.io/v1", "storageclasses")
DEFAULT_CLASS = "storageclass.kubernetes.io/is-default-class"
READY_TIMEOUT_S = 60


def container_name(cluster_name: str) -> str:
    return f"{cluster_name}-volumes"


def replace_storage_class(kube: BlockingKube) -> None:
    """A stock node's provisioner ties a volume to its node, and starts a pod to make each one."""
    kube.delete(NAMESPACES, None, "local-path-storage")
    kube.delete(STORAGE_CLASSES, None, STORAGE_CLASS)
    kube.create(
        STORAGE_CLASSES,
        None,
        {
            "apiVersion": STORAGE_CLASSES.api_version,
            "kind": "StorageClass",
            "metadata": {"name": STORAGE_CLASS, "annotations": {DEFAULT_CLASS: "true"}},
            "provisioner": "kubernetes.io/no-provisioner",
        },
    )
    _let_kubelets_read_claims(kube)


def _let_kubelets_read_claims(kube: BlockingKube) -> None:
    """A kubelet can hear of a pod before the API server knows that it may read the pod's claim.

    After one such refusal it leaves the pod for 10 to 15 s.
    """
    api, name = "rbac.authorization.k8s.io", "etcd-stress-read-claims"
    rule = {"apiGroups": [""], "resources": [CLAIMS.plural, VOLUMES.plural], "verbs": ["get"]}
    binding = {
        "roleRef": {"apiGroup": api, "kind": "ClusterRole", "name": name},
        "subjects": [{"apiGroup": api, "kind": "Group", "name": "system:nodes"}],
    }
    for plural, body in (("clusterroles", {"rules": [rule]}), ("clusterrolebindings", binding)):
        kube.create(Kind(f"{api}/v1", plural), None, {"metadata": {"name": name}, **body})


def start_provisioner(engine: Engine, cluster_name: str, control_plane: Node, image: str) -> None:
    """It is part of the cluster, so unlike the observer it stays with one that is kept."""
    cleanup.remove_provisioner(engine.client, cluster_name)
    observer_container.start_beside(
        engine,
        cluster_name,
        control_plane,
        image,
        name=container_name(cluster_name),
        entrypoint=["python3", "-m", "stress.observer.volumes"],
        command=["/kubeconfig", observer_container.VOLUMES, VOLUME_FOLDER],
        labels={cleanup.PROVISIONER_LABEL: cluster_name},
        cap_add=["DAC_OVERRIDE", "FOWNER"],  # to delete what any user wrote
    )


def wait_for_volumes(kube: BlockingKube, cluster_name: str) -> None:
    if not poll(lambda: kube.list(VOLUMES, None), READY_TIMEOUT_S):
        raise StressError(
            f"the container {container_name(cluster_name)} made no volume. "
            "Run again with --stress-keep, and read its log."
        )
