"""Learns the secrets of a scenario's namespace and the operator's, and clears its files of them."""

import json
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from stress.clients.kube import CONFIG_MAPS, PODS, SECRETS, STATEFUL_SETS, KubeError, Object
from stress.cluster.testbed import Testbed
from stress.record import redaction
from stress.record.codec import dumps
from stress.record.redaction import learn, redact, redact_record
from stress.record.run_folder import EVENTS
from stress.record.summary import CheckResult
from stress.scenario.context import ScenarioContext
from stress.targets.target import Target

# Beside the cluster's kubeconfig, and as private. Workers meet here, since the operator's log
# that one saves tells of the others' clusters too.
SHARED_FILE = "secrets.jsonl"


@contextmanager
def guard(testbed: Testbed, target: Target, namespace: str, folder: Path) -> Iterator[None]:
    """Secrets and pods are watched, as one may be gone by the time that a log is saved."""
    _exchange(testbed)
    learn(testbed.deployment)
    with ExitStack() as stack:
        stack.callback(_sweep, testbed, folder)
        for each in _namespaces(target, namespace):
            stack.callback(testbed.kube.follow(SECRETS, each, _learn_secret))
        stack.callback(testbed.kube.follow(PODS, namespace, learn))
        yield


def gather(context: ScenarioContext) -> None:
    """Learn from what the namespaces hold now, as far as the harness may read it."""
    for namespace in _namespaces(context.target, context.namespace):
        own = (STATEFUL_SETS, *context.custom_kinds) if namespace == context.namespace else ()
        for kind in (SECRETS, PODS, CONFIG_MAPS, *own):
            try:
                for item in context.kube.list(kind, namespace):
                    (_learn_secret if kind == SECRETS else learn)(item)
            except KubeError as error:
                if not error.status:  # each further request would wait as long
                    return
    _exchange(context.testbed)


def masked(checks: list[CheckResult]) -> list[CheckResult]:
    redaction.known.add_names(*(check.name for check in checks))
    return [
        replace(check, detail=redact(check.detail), step=check.step and redact(check.step))
        for check in checks
    ]


def _namespaces(target: Target, own: str) -> list[str]:
    return [own, target.operator.namespace] if target.operator else [own]


def _learn_secret(item: Object) -> None:
    if item.get("type") != "helm.sh/release.v1":  # a whole chart, compressed
        learn(item | {"kind": "Secret"})  # the items of a list name no kind


def _exchange(testbed: Testbed) -> None:
    redaction.known.exchange(testbed.kubeconfig.with_name(SHARED_FILE))


def _sweep(testbed: Testbed, folder: Path) -> None:
    """For the observer's own words, and for what was saved before its secret was known."""
    _exchange(testbed)
    for log in folder.glob("logs/*.log"):
        _rewrite(log, redact)
    with suppress(FileNotFoundError):
        _rewrite(folder / EVENTS, lambda text: "\n".join(map(_masked_line, text.split("\n"))))


def _masked_line(line: str) -> str:
    try:
        event = json.loads(line)
    except ValueError:
        return redact(line)
    return line if (copy := redact_record(event)) == event else dumps(copy)


def _rewrite(file: Path, change: Callable[[str], str]) -> None:
    before = file.read_bytes().decode(errors="surrogateescape")
    if (after := change(before)) != before:
        draft = file.with_name(f".{file.name}.draft")
        try:
            draft.write_bytes(after.encode(errors="surrogateescape"))
            draft.replace(file)
        finally:
            draft.unlink(missing_ok=True)
