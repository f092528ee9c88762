"""Finds the operator's Lease, metrics port and worker count, from its running pod."""

import re

from prometheus_client.parser import text_string_to_metric_families

from stress.clients.kube import LEASES
from stress.cluster import deploy
from stress.discovery.draft import Draft
from stress.observer.paths import dig
from stress.scenario.context import ScenarioContext

_WORKERS = "controller_runtime_max_concurrent_reconciles"


def describe(context: ScenarioContext, draft: Draft) -> None:
    """Call it once the operator has done some work, which it does only when it leads."""
    pod = deploy.operator_pods(context.kube, context.target)[0]
    for lease in context.kube.list(LEASES, pod["metadata"]["namespace"]):
        if (dig(lease, "spec.holderIdentity") or "").startswith(pod["metadata"]["name"]):
            draft.found("operator.lease", lease["metadata"]["name"], "The operator's pod holds it.")
    (container,) = (
        c for c in pod["spec"]["containers"] if c["name"] == draft.get("operator.container")
    )
    named = re.findall(r"metrics\S*[=:](\d+)\b", " ".join(container.get("args") or []))
    declared = [each["containerPort"] for each in container.get("ports") or []]
    draft.guess(
        "operator.workers", 1, "It serves no metric that tells. More lets scenarios overlap."
    )
    for port in dict.fromkeys([*map(int, named), *declared, 8080]):
        status, text = context.link.http("GET", f"http://{pod['status']['podIP']}:{port}/metrics")
        if status == 200 and "controller_runtime_" in text:
            draft.found("operator.metrics_port", port, "It served controller-runtime's metrics.")
            draft.claim("metrics", "See `operator.metrics_port`.")
            families = text_string_to_metric_families(text)
            pools = [s.value for each in families if each.name == _WORKERS for s in each.samples]
            if pools and min(pools) >= 1:
                draft.found("operator.workers", int(min(pools)), f"From its metric {_WORKERS}.")
            return
