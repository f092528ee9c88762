"""Gives a new cluster its volumes."""

from stress.clients.blocking import BlockingKube
from stress.clients.kube import NAMESPACES, Kind

STORAGE_CLASSES = Kind("storage.k8s.io/v1", "storageclasses")
DEFAULT_CLASS = "storageclass.kubernetes.io/is-default-class"


def provide_volumes(kube: BlockingKube) -> None:
    """A stock node's provisioner ties a volume to its node, so use the shared folder instead."""
    kube.delete(NAMESPACES, None, "local-path-storage")
    kube.delete(STORAGE_CLASSES, None, "standard")
    kube.create(
        STORAGE_CLASSES,
        None,
        {
            "apiVersion": STORAGE_CLASSES.api_version,
            "kind": "StorageClass",
            "metadata": {"name": "standard", "annotations": {DEFAULT_CLASS: "true"}},
            "provisioner": "kubernetes.io/host-path",
        },
    )
