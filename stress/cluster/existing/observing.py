"""Starts the observer's pod, and the samplers' DaemonSet if the cluster allows it."""

import secrets
from collections.abc import Callable

from stress.clients.blocking import BlockingKube
from stress.clients.kube import PODS, SERVICE_ACCOUNTS, Kind, KubeError, Object
from stress.cluster import deploy
from stress.cluster.existing import pods, proxy
from stress.cluster.existing.ownership import Creator
from stress.cluster.existing.testbed import ExistingTestbed
from stress.errors import StressError
from stress.waiting import poll

_DAEMON_SETS = Kind("apps/v1", "daemonsets")


def start(
    testbed: ExistingTestbed,
    creator: Creator,
    image: str,
    operator_namespace: str,
    proxy_for: str = "",
) -> str:
    """`proxy_for` is the operator's account, if the API proxy is to run. Return its address."""
    kube, run = testbed.kube, testbed.name
    creator.create(pods.manifest("v1", "Namespace", run), run)
    creator.create(pods.manifest("v1", "ServiceAccount", pods.OBSERVER), run)
    for namespace in filter(None, (run, operator_namespace)):
        for item in pods.observer_rights(run, pods.pod_rules()):
            creator.create(item, namespace)
    poll(lambda: kube.get(SERVICE_ACCOUNTS, run, "default"), 30)
    if refusal := _refusal(kube, run, {"containers": [{"name": "plain", "image": image}]}):
        testbed.warnings.append(f"members may not start, as a plain pod is refused: {refusal}")
    try:
        _start_samplers(testbed, creator, image)
    except StressError as error:
        why = " ".join(str(error).split())
        testbed.lacks["cgroups"] = f"it reads cgroups, and the sampler cannot run here: {why}"
        testbed.warnings.append(f"CPU and memory are null, as the sampler cannot run here: {why}")
    address = proxy.provide(testbed, creator, operator_namespace) if proxy_for else ""
    creator.create(pods.observer(run, image, "cgroups" not in testbed.lacks, proxy_for), run)
    _await(kube, run, pods.OBSERVER, lambda found: any(map(deploy.is_ready, found)))
    try:
        testbed.greet_observer()
    except StressError as error:
        log = kube.request_text("GET", PODS.path(run, pods.OBSERVER, "log"))
        raise StressError(f"cannot reach the observer: {error}\n{log[-2000:]}") from None
    return address


def _start_samplers(testbed: ExistingTestbed, creator: Creator, image: str) -> None:
    kube, run = testbed.kube, testbed.name
    samplers = pods.samplers(image, testbed.labels)
    # Pod security only warns of a DaemonSet, and then refuses each of its pods.
    if refusal := _refusal(kube, run, samplers["spec"]["template"]["spec"]):
        raise StressError(refusal)
    token = {"token": secrets.token_urlsafe(32)}
    creator.create(pods.manifest("v1", "Secret", pods.SAMPLER, stringData=token), run)
    creator.create(samplers, run)

    def on_every_node(_: list[Object]) -> bool:
        status = (kube.get(_DAEMON_SETS, run, pods.SAMPLER) or {}).get("status", {})
        return bool(0 < status.get("desiredNumberScheduled", 0) == status.get("numberReady"))

    try:
        _await(kube, run, pods.SAMPLER, on_every_node)
    except StressError:
        kube.delete(_DAEMON_SETS, run, pods.SAMPLER)
        raise


def _await(kube: BlockingKube, run: str, role: str, ready: Callable[[list[Object]], bool]) -> None:
    def listed() -> list[Object]:
        return [pod for pod in kube.list(PODS, run) if pod["metadata"]["name"].startswith(role)]

    def started() -> bool:
        found = listed()
        for pod in found:
            deploy.raise_if_hopeless(kube, pod)
        return ready(found)

    if not poll(started, deploy.READY_TIMEOUT_S, 0.25):
        troubles = [
            f"{pod['metadata']['name']}: {condition['message']}"
            for pod in listed()
            for condition in pod.get("status", {}).get("conditions", [])
            if condition["status"] == "False" and condition.get("message")
        ]
        why = "; ".join(list(dict.fromkeys(troubles))[:3]) or "no pod of it has a status"
        raise StressError(f"the {role} was not ready within {deploy.READY_TIMEOUT_S} s: {why}")


def _refusal(kube: BlockingKube, namespace: str, spec: Object) -> str:
    """Why the API server would refuse such a pod; empty if it wouldn't."""
    trial = pods.manifest("v1", "Pod", "trial", spec=spec)
    try:
        kube.request("POST", PODS.path(namespace), trial, params={"dryRun": "All"})
    except KubeError as error:
        if not error.status:
            raise
        return str(error)
    return ""
