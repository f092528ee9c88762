"""Saves logs, objects and Kubernetes events beside a scenario's record. Never Secrets."""

import contextlib
from datetime import UTC, datetime

import yaml

from stress.clients.kube import (
    BUDGETS,
    CLAIMS,
    CONFIG_MAPS,
    EVENTS,
    PODS,
    SERVICES,
    KubeError,
    Object,
)
from stress.cluster.deploy import operator_pods
from stress.record.redaction import redact
from stress.scenario.stage import Stage

LOG_LIMIT_BYTES = 20 * 2**20


def save_all(stage: Stage, with_objects: bool) -> None:
    save_member_logs(stage)
    save_operator_logs(stage)
    if with_objects:
        _save_objects(stage)
        _save_events(stage)


def save_member_logs(stage: Stage) -> None:
    """A pod's logs go with it, so this is also called before pods are meant to go."""
    for pod in stage.kube.list(PODS, stage.namespace):
        _save_logs(stage, pod, stage.target.members.container)


def save_operator_logs(stage: Stage) -> None:
    for pod in operator_pods(stage.kube, stage.target):
        _save_logs(stage, pod, stage.target.operator.container)


def _save_logs(stage: Stage, pod: Object, container: str) -> None:
    meta = pod["metadata"]
    since = datetime.fromtimestamp(stage.link.started, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    params = {"container": container, "timestamps": "true", "sinceTime": since}
    params["limitBytes"] = str(LOG_LIMIT_BYTES)
    statuses = pod.get("status", {}).get("containerStatuses", [])
    crashed = any(status.get("lastState") for status in statuses)
    (stage.folder / "logs").mkdir(exist_ok=True)
    for previous in (False, True) if crashed else (False,):
        with contextlib.suppress(KubeError):  # it never started, or has just gone
            text = stage.kube.request_text(
                "GET",
                PODS.path(meta["namespace"], meta["name"], "log"),
                params={**params, "previous": str(previous).lower()},
            )
            name = f"{meta['name']}.{meta['uid'][:8]}{'.previous' if previous else ''}.log"
            (stage.folder / "logs" / name).write_text(redact(text), encoding="utf-8")


def _save_objects(stage: Stage) -> None:
    kinds = (stage.resource_kind, PODS, CLAIMS, SERVICES, CONFIG_MAPS, BUDGETS)
    found = {kind.plural: stage.kube.list(kind, stage.namespace) for kind in kinds}
    for items in found.values():
        items[:] = [item for item in items if item["metadata"]["name"] != "kube-root-ca.crt"]
        for item in items:
            item["metadata"].pop("managedFields", None)
    (stage.folder / "objects.yaml").write_text(redact(yaml.safe_dump(found)), encoding="utf-8")


def _save_events(stage: Stage) -> None:
    lines = sorted(
        f"{event.get('lastTimestamp') or event.get('eventTime')} {event.get('type')} "
        f"{event['involvedObject'].get('kind')}/{event['involvedObject'].get('name')} "
        f"{event.get('reason')}: {event.get('message')}\n"
        for event in stage.kube.list(EVENTS, stage.namespace)
    )
    (stage.folder / "kubernetes-events.txt").write_text(redact("".join(lines)), encoding="utf-8")
