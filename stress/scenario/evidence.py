"""Saves logs, objects and Kubernetes events beside a scenario's record. Never Secrets."""

import contextlib
from datetime import UTC, datetime

import yaml

from stress.clients.kube import (
    BUDGETS,
    CLAIMS,
    CONFIG_MAPS,
    EVENTS,
    JOBS,
    PODS,
    SERVICES,
    STATEFUL_SETS,
    KubeError,
    Object,
)
from stress.cluster.deploy import operator_pods
from stress.record.redaction import learn, redact, redact_object
from stress.scenario.context import ScenarioContext

LOG_LIMIT_BYTES = 20 * 2**20


def save_all(context: ScenarioContext, with_objects: bool) -> None:
    save_member_logs(context)
    save_operator_logs(context)
    if with_objects:
        _save_objects(context)
        _save_events(context)


def save_member_logs(context: ScenarioContext) -> None:
    """A pod's logs go with it, so this is also called before pods are meant to go."""
    for pod in context.kube.list(PODS, context.namespace):
        main = context.target.members.container
        for container in _statuses(pod):
            _save_logs(context, pod, container, "" if container == main else f".{container}")


def save_operator_logs(context: ScenarioContext) -> None:
    for pod in operator_pods(context.kube, context.target):
        _save_logs(context, pod, context.target.required_operator.container)


def _statuses(pod: Object) -> dict[str, Object]:
    status = pod.get("status", {})
    every = (*status.get("initContainerStatuses", []), *status.get("containerStatuses", []))
    return {each["name"]: each for each in every}


def _save_logs(context: ScenarioContext, pod: Object, container: str, suffix: str = "") -> None:
    learn(pod)
    meta = pod["metadata"]
    since = datetime.fromtimestamp(context.link.started, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    params = {"container": container, "timestamps": "true", "sinceTime": since}
    params["limitBytes"] = str(LOG_LIMIT_BYTES)
    crashed = _statuses(pod).get(container, {}).get("lastState")
    (context.folder / "logs").mkdir(exist_ok=True)
    for previous in (False, True) if crashed else (False,):
        with contextlib.suppress(KubeError):  # it never started, or has just gone
            text = context.kube.request_text(
                "GET",
                PODS.path(meta["namespace"], meta["name"], "log"),
                params={**params, "previous": str(previous).lower()},
            )
            name = f"{meta['name']}.{meta['uid'][:8]}{suffix}{'.previous' if previous else ''}.log"
            (context.folder / "logs" / name).write_text(redact(text), encoding="utf-8")


def _save_objects(context: ScenarioContext) -> None:
    built_in = (STATEFUL_SETS, JOBS, PODS, CLAIMS, SERVICES, CONFIG_MAPS, BUDGETS)
    found: dict[str, list[Object]] = {}
    for kind in dict.fromkeys((*context.custom_kinds, *built_in)):
        with contextlib.suppress(KubeError):  # one kind's webhook may be down
            listed = context.kube.list(kind, context.namespace)
            found.setdefault(kind.plural, []).extend(listed)
    for items in found.values():
        items[:] = [item for item in items if item["metadata"]["name"] != "kube-root-ca.crt"]
        for item in items:
            item["metadata"].pop("managedFields", None)
    learn(found)
    # Masked before it is YAML, which folds long strings and takes the mask for a list.
    text = yaml.safe_dump(redact_object(found))
    (context.folder / "objects.yaml").write_text(text, encoding="utf-8")


def _save_events(context: ScenarioContext) -> None:
    lines = sorted(
        f"{event.get('lastTimestamp') or event.get('eventTime')} {event.get('type')} "
        f"{event['involvedObject'].get('kind')}/{event['involvedObject'].get('name')} "
        f"{event.get('reason')}: {event.get('message')}\n"
        for event in context.kube.list(EVENTS, context.namespace)
    )
    (context.folder / "kubernetes-events.txt").write_text(redact("".join(lines)), encoding="utf-8")
