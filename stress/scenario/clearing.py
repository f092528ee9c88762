"""Removes what a scenario made, even if the process that ran it has died."""

from collections.abc import Iterable

from stress.clients.kube import JOBS, NAMESPACES, NODES, PODS, STATEFUL_SETS, KubeError
from stress.cluster import deploy
from stress.cluster.kind import cpu_weight
from stress.cluster.testbed import Testbed
from stress.record.events import Fault
from stress.scenario.context import custom_kinds_of
from stress.scenario.firewall import Firewall
from stress.targets.target import Target


def empty(testbed: Testbed, target: Target, namespace: str) -> None:
    """Kubernetes waits 5 s to empty a namespace, which the next scenario would feel."""
    for kind in (*custom_kinds_of(testbed, target), STATEFUL_SETS, JOBS):
        try:
            options = {"propagationPolicy": "Background"}
            testbed.kube.request("DELETE", kind.path(namespace), options)
        except KubeError as error:
            if not error.status:  # what a webhook protects goes with the namespace
                raise
    testbed.kube.request("DELETE", PODS.path(namespace), {"gracePeriodSeconds": 0})


def clear_abandoned(
    testbed: Testbed, target: Target, namespace: str, faults: Iterable[Fault], alone: bool
) -> None:
    """`faults` are its record's. Only a scenario that ran `alone` can have touched the operator."""
    if "node_access" not in testbed.lacks:
        _heal_nodes(testbed, namespace, faults, alone)
    if alone and target.operator:
        _renew_operator(testbed, target)
    if testbed.kube.get(NAMESPACES, None, namespace):
        empty(testbed, target, namespace)
        testbed.kube.delete(NAMESPACES, None, namespace)


def _heal_nodes(testbed: Testbed, namespace: str, faults: Iterable[Fault], alone: bool) -> None:
    """Any other fault goes with its pods."""
    for each in testbed.nodes if alone else ():
        each.resume()
    latest = {fault.id: fault for fault in faults}
    for fault in latest.values():
        if fault.phase not in ("begin", "confirmed"):
            continue
        if fault.kind == "hog":
            cpu_weight.set_weight(testbed.engine, testbed.nodes, cpu_weight.HIGHEST)
        else:  # later pods get the same addresses
            Firewall(testbed.nodes, namespace, fault.id).remove()
    for node in testbed.kube.list(NODES, None) if alone else ():
        if node["spec"].get("unschedulable"):
            uncordoned = {"spec": {"unschedulable": None}}
            testbed.kube.patch(NODES, None, node["metadata"]["name"], uncordoned)


def _renew_operator(testbed: Testbed, target: Target) -> None:
    """The Deployment as it was installed, and a new process, in which no failpoint is armed."""
    kube = testbed.kube
    suspects = {pod["metadata"]["uid"] for pod in deploy.operator_pods(kube, target)}
    if testbed.earlier_objects:
        deploy.install(kube, target, testbed.objects)
    deploy.reconfigure(kube, target, testbed.deployment, (), {})
    for pod in deploy.operator_pods(kube, target):
        if pod["metadata"]["uid"] in suspects:
            kube.delete(PODS, pod["metadata"]["namespace"], pod["metadata"]["name"])
    deploy.wait_until_working(kube, target)
