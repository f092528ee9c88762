"""What an operator has made in a scenario's namespace, and how busy it is."""

import time
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass

from stress.clients.kube import CLAIMS, Kind, Object
from stress.cluster.deploy import MANAGER
from stress.record.events import Expectation, Usage
from stress.scenario.context import ScenarioContext
from stress.scenario.deadline import Deadline
from stress.scenario.prometheus import metric_in
from stress.scenario.state import Differences, State, in_words, state_of

LOOK_EVERY_S = 0.5
# Kubernetes makes these itself, and takes them away in its own time.
_NOT_THE_OPERATORS = (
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
    return sorted(name for name in found if not name.startswith(_NOT_THE_OPERATORS))


def await_removal(context: ScenarioContext) -> list[str]:
    """Give all of that a step's time to go, and return what is left."""
    deadline = Deadline(context, context.target.limits.step_s)
    deadline.poll(lambda: not made_for_clusters(context), 1)
    return made_for_clusters(context)


def state(context: ScenarioContext, kinds: Iterable[Kind], with_status: bool = True) -> State:
    """Only a custom resource's status is the operator's."""
    custom = {kind.plural for kind in context.custom_kinds} if with_status else ()
    objects = (
        (kind.plural, item, kind.plural in custom)
        for kind in kinds
        for item in context.kube.list(kind, context.namespace)
        if not f"{kind.plural}/{item['metadata']['name']}".startswith(_NOT_THE_OPERATORS)
    )
    return state_of(objects, context.namespace)


def state_at_rest(context: ScenarioContext, look: Callable[[], State]) -> State:
    """Once nothing is being deleted, and two looks agree. Or else as it is after a step's time."""
    states = [look()]

    def is_at_rest() -> bool:
        time.sleep(LOOK_EVERY_S)
        states.append(look())
        going = any(key.endswith(" metadata.terminating") for key in states[-1])
        return states[-1] == states[-2] and not going

    Deadline(context, context.target.limits.step_s).poll(is_at_rest, 0)
    return states[-1]


def await_state(
    context: ScenarioContext, check: str, what: str, unlike: Callable[[], Differences]
) -> None:
    """If differences are left when the operator has had its time, fail the check and stop."""
    deadline = patience_for_state(context)
    if not deadline.poll(lambda: not unlike(), LOOK_EVERY_S) and (found := unlike()):
        deadline.fail(check, f"{what}, but {in_words(found)}")
    context.link.mark(Expectation(name=check, verdict="pass", detail=what))


def patience_for_state(context: ScenarioContext) -> Deadline:
    limits = context.target.limits
    return Deadline(context, max(limits.step_s, limits.status_lag_s))


def kinds_named(context: ScenarioContext, plurals: Collection[str]) -> list[Kind]:
    return [kind for kind in context.namespaced_kinds if kind.plural in plurals]


def _made_by_the_harness(item: Object) -> bool:
    """What the harness made, such as a certificate, is not the operator's to delete."""
    managers = item["metadata"].get("managedFields") or []
    going = item["metadata"].get("deletionTimestamp")
    return not going and any(each["manager"] == MANAGER for each in managers)
