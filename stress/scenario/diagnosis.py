"""What Kubernetes, or a crashing container, says of a cluster that does not settle."""

import contextlib
import re
from collections.abc import Sequence

from stress.clients.kube import EVENTS, PODS, KubeError, Object
from stress.cluster.deploy import is_ready, operator_pods
from stress.observer.objects import dig
from stress.record.redaction import learn, redact
from stress.scenario.context import ScenarioContext

MOST_PODS = 3
LINES = 4
LINE_LENGTH = 300

# What follows such a line is a stack trace, or a list of all flags.
_FATAL = re.compile(
    r'^(panic: |fatal error: |flag provided but|invalid .*value .* flag)|"level": ?"(fatal|panic)"'
)


def why_stuck(context: ScenarioContext, members: Sequence[Object]) -> str:
    """Empty if no pod, the operator's included, is in trouble."""
    found: list[str] = []
    for pod in (*members, *operator_pods(context.kube, context.target)):
        learn(pod)
        if len(found) < MOST_PODS and not is_ready(pod) and (why := _trouble(context, pod)):
            found.append(f"{pod['metadata']['name']} {why}")
    return redact("\n".join(found))


def schedulers_word(pod: Object) -> str | None:
    """Why the pod has no node. None if it has one."""
    if dig(pod, "spec.nodeName"):
        return None
    said = (each.get("message") for each in dig(pod, "status.conditions") or [])
    return next(filter(None, said), "the scheduler said nothing")


def _trouble(context: ScenarioContext, pod: Object) -> str | None:
    if said := schedulers_word(pod):
        return f"has no node: {said}"
    for key in ("status.initContainerStatuses", "status.containerStatuses"):
        for container in dig(pod, key) or []:
            if why := _container_trouble(context, pod, container):
                return why
    warnings = [
        event
        for event in context.kube.list(EVENTS, pod["metadata"]["namespace"])
        if event["involvedObject"].get("uid") == pod["metadata"]["uid"]
        and event.get("type") == "Warning"
    ]
    last = max(warnings, key=lambda event: event.get("lastTimestamp") or "", default=None)
    if not last:
        return None
    return f"is not ready: {redact(last.get('message', ''))[:LINE_LENGTH].strip()}"


def _container_trouble(context: ScenarioContext, pod: Object, container: Object) -> str | None:
    now = dig(container, "state.terminated")
    ended = now or dig(container, "lastState.terminated")
    if ended and not container.get("ready"):
        meta, lines = pod["metadata"], []
        params = {"container": container["name"], "tailLines": "1000"}
        # A container that waits to restart still has the log of its last run.
        params["previous"] = str(dig(container, "state.running") is not None).lower()
        with contextlib.suppress(KubeError):
            path = PODS.path(meta["namespace"], meta["name"], "log")
            lines = last_words(context.kube.request_text("GET", path, params=params))
        headline = f"keeps ending: {container['name']} exited with code {ended.get('exitCode')}"
        return "\n  ".join([f"{headline} ({ended.get('reason')})", *lines])
    waiting = dig(container, "state.waiting") or {}
    return (
        f"cannot start: {waiting.get('reason')}: {waiting['message']}"
        if waiting.get("message")
        else None
    )


def last_words(log: str) -> list[str]:
    """The last lines before any stack trace or usage. Secrets are masked before a line is cut."""
    lines = [line for line in redact(log).splitlines() if line.strip()]
    end = next((number for number, line in enumerate(lines, 1) if _FATAL.search(line)), len(lines))
    return [line[:LINE_LENGTH] for line in lines[:end][-LINES:]]
