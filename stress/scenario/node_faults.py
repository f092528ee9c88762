"""Faults that bear on nodes and on Kubernetes itself."""

import secrets
from collections.abc import Sequence

from stress.clients.kube import NODES, PODS, Kind, KubeError
from stress.errors import StressError
from stress.observer.protocol import HOG_LABELS
from stress.scenario import processes
from stress.scenario.cluster import Cluster
from stress.scenario.stage import Stage
from stress.scenario.timeline import ActiveFault
from stress.waiting import poll

API_RETURN_TIMEOUT_S = 120


def hog(stage: Stage, loops: int, request: str) -> ActiveFault:
    stage.testbed.require("node_access")
    names = [f"hog-{secrets.token_hex(3)}" for _ in range(loops)]
    fault = stage.timeline.begin_fault("hog", pods=names, detail=f"each requests {request}")
    container = {
        "name": "hog",
        "image": stage.testbed.python_image,
        "imagePullPolicy": "Never",
        "command": ["python3", "-I", "-S", "-c", "while True: pass"],
        "resources": {"requests": {"cpu": request}},
    }
    spec = {"containers": [container], "restartPolicy": "Never"}
    for name in names:
        metadata = {"name": name, "labels": HOG_LABELS}
        stage.kube.create(PODS, stage.namespace, {"metadata": metadata, "spec": spec})
    running = processes.find(stage.testbed, stage.namespace, names, "hog")

    def stop() -> None:
        running.kill()
        for name in names:
            stage.kube.delete(PODS, stage.namespace, name, grace_s=0)

    fault.undo = stop
    before = running.cpu_seconds()
    if poll(lambda: running.cpu_seconds() > before + 0.05 * loops, 10):
        fault.confirm()
    return fault


def delete_object(stage: Stage, kind: Kind, name: str) -> bool:
    with stage.timeline.begin_fault("delete_object", detail=f"{kind.plural}/{name}") as fault:
        old = stage.kube.get(kind, stage.namespace, name)
        if not old or not stage.kube.delete(kind, stage.namespace, name):
            return False
        fault.confirm()

        def restored() -> bool:
            new = stage.kube.get(kind, stage.namespace, name)
            return new is not None and new["metadata"]["uid"] != old["metadata"]["uid"]

        return bool(poll(restored, stage.target.limits.step_s))


def restart_api_server(stage: Stage) -> None:
    def ready() -> bool:
        try:
            stage.kube.request_text("GET", "/readyz", timeout=2)
        except KubeError:
            return False
        return True

    name = f"kube-apiserver-{stage.testbed.nodes[0].name}"
    server = processes.find(stage.testbed, "kube-system", [name], "kube-apiserver")
    with stage.timeline.begin_fault("api_outage") as fault:
        server.kill()
        fault.confirm()
        if not poll(ready, API_RETURN_TIMEOUT_S, 0.25):
            raise StressError(f"the API server was not back in {API_RETURN_TIMEOUT_S} s")


def drain(stage: Stage, node: str, clusters: Sequence[Cluster]) -> None:
    """Cordon the node, and evict the clusters' members from it as their budgets allow."""
    with stage.timeline.step(f"drain {node}"):
        stage.kube.patch(NODES, None, node, {"spec": {"unschedulable": True}})
        for cluster in clusters:
            for pod in cluster.view().pods.values():
                if pod.node == node:
                    cluster.evict_when_allowed(pod.name)


def uncordon(stage: Stage, node: str) -> None:
    stage.kube.patch(NODES, None, node, {"spec": {"unschedulable": None}})
