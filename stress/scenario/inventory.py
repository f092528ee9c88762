"""What an operator has made in a scenario's namespace, and how busy it is."""

import time
from collections.abc import Collection
from dataclasses import dataclass

from stress.clients.kube import CLAIMS, Kind, Object
from stress.cluster.deploy import MANAGER
from stress.record.events import Usage
from stress.scenario.context import ScenarioContext
from stress.scenario.deadline import Deadline
from stress.scenario.prometheus import metric_in

# Kubernetes makes these itself, and takes them away in its own time.
NOT_THE_OPERATORS = (
    "events/",
    "endpoints/",
    "endpointslices/",
    "serviceaccounts/default",
    "configmaps/kube-root-ca.crt",
)
# The API server counts here the calls of every pod outside kube-system.
_CALLS = "apiserver_flowcontrol_dispatched_requests_total"


@dataclass(frozen=True)
class Activity:
    calls_per_s: float
    operator_cores: float


def activity(context: ScenarioContext, seconds: float) -> Activity:
    """Over the next `seconds`. It covers the whole testbed, so the scenario must run alone."""

    def counts() -> tuple[float, float, Usage]:
        lines = context.kube.request_text("GET", "/metrics").splitlines()
        reply = 200, "\n".join(line for line in lines if line.startswith(_CALLS))  # all is slow
        calls = metric_in(reply, "the API server", _CALLS, {"flow_schema": "service-accounts"})
        return time.monotonic(), calls, context.record().of(Usage)[-1]

    began, calls_before, before = counts()
    time.sleep(seconds)
    ended, calls, after = counts()
    cpu_s = after.cpu_s.get("operator", 0.0) - before.cpu_s.get("operator", 0.0)
    return Activity((calls - calls_before) / (ended - began), cpu_s / (after.t - before.t))


def made_for_clusters(context: ScenarioContext) -> list[str]:
    """As `plural/name`. Claims count only if the target says that it cleans them up."""
    keeps_claims = "volume-cleanup" not in context.target.features
    found = (
        f"{kind.plural}/{item['metadata']['name']}"
        for kind in context.namespaced_kinds
        if not (keeps_claims and kind == CLAIMS)
        for item in context.kube.list(kind, context.namespace)
        if not _made_by_the_harness(item)
    )
    return sorted(name for name in found if not name.startswith(NOT_THE_OPERATORS))


def await_removal(context: ScenarioContext) -> list[str]:
    """Give all of that a step's time to go, and return what is left."""
    deadline = Deadline(context, context.target.limits.step_s)
    deadline.poll(lambda: not made_for_clusters(context), 1)
    return made_for_clusters(context)


def kinds_named(context: ScenarioContext, plurals: Collection[str]) -> list[Kind]:
    return [kind for kind in context.namespaced_kinds if kind.plural in plurals]


def _made_by_the_harness(item: Object) -> bool:
    """What the harness made, such as a certificate, is not the operator's to delete."""
    managers = item["metadata"].get("managedFields") or []
    going = item["metadata"].get("deletionTimestamp")
    return not going and any(each["manager"] == MANAGER for each in managers)
