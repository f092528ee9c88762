"""Removes what carries a cluster's label."""

import contextlib
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import docker

from stress.cluster import cache

LABEL = "etcd-stress.cluster"
PROVISIONER_LABEL = "etcd-stress.provisioner"
KIND_LABEL = "io.x-k8s.kind.cluster"
KEPT = "kept"  # a file in the state folder of a cluster that outlives its run
CREATED_KINDS = "created-kinds"  # one there of a run that put objects into an existing cluster


def state_folder(name: str) -> Path:
    return cache.root() / "clusters" / name


def kept_clusters() -> list[str]:
    """Newest first."""
    marks = (cache.root() / "clusters").glob(f"*/{KEPT}")
    return [mark.parent.name for mark in sorted(marks, key=lambda mark: -mark.stat().st_mtime)]


def remove_helpers(client: docker.DockerClient, name: str) -> None:
    """Remove the containers that serve one run, and are no part of the cluster."""
    _remove_containers(client, f"{LABEL}={name}")


def remove_provisioner(client: docker.DockerClient, name: str) -> None:
    _remove_containers(client, f"{PROVISIONER_LABEL}={name}")


def remove_cluster(client: docker.DockerClient | None, name: str) -> None:
    if client:
        labels = (LABEL, PROVISIONER_LABEL, KIND_LABEL)
        _remove_containers(client, *(f"{label}={name}" for label in labels))
        for network in client.networks.list(filters={"label": f"{LABEL}={name}"}):
            network.remove()
        for volume in client.volumes.list(filters={"label": f"{LABEL}={name}"}):
            volume.remove(force=True)
    shutil.rmtree(state_folder(name), ignore_errors=True)


def _remove_containers(client: docker.DockerClient, *labels: str) -> None:
    def remove(label: str) -> None:
        for container in client.containers.list(all=True, sparse=True, filters={"label": label}):
            with contextlib.suppress(docker.errors.NotFound):
                container.remove(force=True, v=True)

    with ThreadPoolExecutor() as pool:
        list(pool.map(remove, labels))
