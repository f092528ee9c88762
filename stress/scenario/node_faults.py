"""Faults that bear on nodes and on Kubernetes itself."""

import secrets
from collections.abc import Sequence

from stress.clients.kube import NODES, PODS, Kind, KubeError
from stress.cluster.kind import cpu_weight
from stress.errors import StressError
from stress.observer.protocol import HOG_LABELS
from stress.scenario import processes
from stress.scenario.cluster import Cluster
from stress.scenario.context import ScenarioContext
from stress.scenario.deadline import Deadline
from stress.scenario.journal import ActiveFault
from stress.waiting import poll

API_RETURN_TIMEOUT_S = 120


def hog(context: ScenarioContext, loops: int, request: str) -> ActiveFault:
    context.testbed.require("node_access")
    names = [f"hog-{secrets.token_hex(3)}" for _ in range(loops)]
    fault = context.journal.begin_fault("hog", pods=names, detail=f"each requests {request}")
    testbed = context.testbed
    cpu_weight.set_weight(testbed.engine, testbed.nodes, cpu_weight.WHEN_FULL)
    fault.undo = lambda: cpu_weight.set_weight(testbed.engine, testbed.nodes, cpu_weight.HIGHEST)
    container = {
        "name": "hog",
        "image": context.testbed.python_image,
        "imagePullPolicy": "Never",
        "command": ["python3", "-I", "-S", "-c", "while True: pass"],
        "resources": {"requests": {"cpu": request}},
    }
    spec = {"containers": [container], "restartPolicy": "Never"}
    for name in names:
        metadata = {"name": name, "labels": HOG_LABELS}
        context.kube.create(PODS, context.namespace, {"metadata": metadata, "spec": spec})
    running = processes.find(context.testbed, context.namespace, names, "hog")

    restore_weight = fault.undo

    def stop() -> None:
        running.kill()
        restore_weight()
        for name in names:
            context.kube.delete(PODS, context.namespace, name, grace_s=0)

    fault.undo = stop
    before = running.cpu_seconds()
    if poll(lambda: running.cpu_seconds() > before + 0.05 * loops, 10):
        fault.confirm()
    return fault


def delete_object(context: ScenarioContext, kind: Kind, name: str) -> bool:
    with context.journal.begin_fault("delete_object", detail=f"{kind.plural}/{name}") as fault:
        old = context.kube.get(kind, context.namespace, name)
        if not old or not context.kube.delete(kind, context.namespace, name):
            return False
        fault.confirm()

        def restored() -> bool:
            new = context.kube.get(kind, context.namespace, name)
            return new is not None and new["metadata"]["uid"] != old["metadata"]["uid"]

        return bool(Deadline(context, context.target.limits.step_s).poll(restored))


def restart_api_server(context: ScenarioContext) -> None:
    def ready() -> bool:
        context.link.require_open()
        try:
            context.kube.request_text("GET", "/readyz", timeout=2)
        except KubeError:
            return False
        return True

    name = f"kube-apiserver-{context.testbed.nodes[0].name}"
    server = processes.find(context.testbed, "kube-system", [name], "kube-apiserver")
    with context.journal.begin_fault("api_outage") as fault:
        server.kill()
        fault.confirm()
        if not poll(ready, API_RETURN_TIMEOUT_S, 0.25):
            raise StressError(f"the API server was not back in {API_RETURN_TIMEOUT_S} s")


def stop_node(context: ScenarioContext, name: str, clusters: Sequence[Cluster]) -> ActiveFault:
    node = context.testbed.node(name)
    if node is context.testbed.nodes[0]:
        raise StressError(f"{name} runs the control plane: mark the scenario needs(nodes=4)")
    victims = {
        cluster: [pod.name for pod in cluster.view().pods.values() if pod.node == name]
        for cluster in clusters
    }
    pods = [pod for each in victims.values() for pod in each]
    fault = context.journal.begin_fault("stop_node", pods=pods, detail=name)
    fault.undo = node.resume
    node.freeze()
    if all(cluster.probe().get(pod) for cluster, each in victims.items() for pod in each):
        fault.confirm()
    return fault


def drain(context: ScenarioContext, node: str, clusters: Sequence[Cluster]) -> None:
    """Cordon the node, and evict the clusters' members from it as their budgets allow."""
    with context.journal.step(f"drain {node}"):
        context.kube.patch(NODES, None, node, {"spec": {"unschedulable": True}})
        for cluster in clusters:
            for pod in cluster.view().pods.values():
                if pod.node == node:
                    cluster.evict_when_allowed(pod.name)


def uncordon(context: ScenarioContext, node: str) -> None:
    context.kube.patch(NODES, None, node, {"spec": {"unschedulable": None}})
