"""`python -m stress.observer.volumes KUBECONFIG FOLDER FOLDER_ON_NODES`: kind's provisioner.

It keeps spare volumes, so that a claim is bound as soon as it is made. They are `local` volumes
because the kubelet applies a pod's `fsGroup` to those, and not to a `hostPath`.
"""

import asyncio
import logging
import secrets
import shutil
import sys
from collections.abc import Iterable
from pathlib import Path

from stress.clients.kube import VOLUMES, Kube, KubeError, Object
from stress.clients.listwatch import ListWatch
from stress.observer.paths import dig

log = logging.getLogger(__name__)

STORAGE_CLASS = "standard"
LABEL = "etcd-stress/volume"
CAPACITY = "1Pi"  # nothing enforces a size, so one volume can answer any claim
# Kubernetes allows the last mode only on a volume that has no other.
SPARES = {("ReadWriteOnce", "ReadOnlyMany", "ReadWriteMany"): 24, ("ReadWriteOncePod",): 8}
# A new volume makes the scheduler retry the pods that wait for a claim, which it can otherwise
# leave for five minutes (kubernetes/kubernetes#93552). So a spare comes well after the binding.
REFILL_DELAY_S = 0.5


def volume(name: str, path: str, modes: Iterable[str]) -> Object:
    any_node = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "Exists"}]}
    return {
        "metadata": {"name": name, "labels": {LABEL: ""}},
        "spec": {
            "storageClassName": STORAGE_CLASS,
            "capacity": {"storage": CAPACITY},
            "accessModes": list(modes),
            "local": {"path": path},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [any_node]}},
        },
    }


def missing_spares(volumes: Iterable[Object]) -> list[tuple[str, ...]]:
    """The access modes of each volume that is to be made."""
    spare = [set(each["spec"]["accessModes"]) for each in volumes if not dig(each, "spec.claimRef")]
    return [modes for modes, kept in SPARES.items() for _ in range(kept - spare.count(set(modes)))]


async def tend(kube: Kube, folder: Path, folder_on_nodes: str) -> None:
    volumes = await kube.list(VOLUMES, None, LABEL)
    await asyncio.sleep(REFILL_DELAY_S)
    for modes in missing_spares(volumes):
        name = f"volume-{secrets.token_hex(6)}"
        (folder / name).mkdir()
        (folder / name).chmod(0o777)
        await kube.create(VOLUMES, None, volume(name, f"{folder_on_nodes}/{name}", modes))
    for released in volumes:
        if dig(released, "status.phase") == "Released":
            name = released["metadata"]["name"]
            await asyncio.to_thread(shutil.rmtree, folder / name, ignore_errors=True)
            await kube.delete(VOLUMES, None, name)


async def provide(kubeconfig: str, folder: str, folder_on_nodes: str) -> None:
    kube, changed = await Kube.from_kubeconfig(kubeconfig), asyncio.Event()
    watch = ListWatch(kube, VOLUMES, lambda old, new: changed.set(), selector=LABEL)
    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(watch.run())
        while True:
            changed.clear()
            try:
                await tend(kube, Path(folder), folder_on_nodes)
            except KubeError as error:  # a scenario may restart the API server
                log.warning("trying again: %s", error)
                await asyncio.sleep(REFILL_DELAY_S)
            else:
                await changed.wait()


if __name__ == "__main__":
    asyncio.run(provide(*sys.argv[1:]))
