"""Asks the operator for a snapshot, on a volume that outlives the cluster."""

from dataclasses import dataclass, replace

import pytest

from stress.clients.kube import Object
from stress.observer.paths import dig
from stress.scenario import applying
from stress.scenario.context import ScenarioContext
from stress.scenario.deadline import Deadline
from stress.scenario.resource import Resource
from stress.targets.day_two import Snapshots
from stress.targets.templates import fill

CLAIM = "snapshots"
_CLAIM_SPEC = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "4Gi"}}}
# When the operator gives a snapshot up. A scenario may hold up one that must succeed, so only the
# scenario's own deadline, which allows for a busy machine, may end that one.
_TO_SUCCEED_S, _TO_FAIL_S = 3600, 15


@dataclass(frozen=True)
class Snapshot:
    """Make one yourself for a snapshot that was taken by other means."""

    cluster: str
    began: float  # all that was acknowledged before this time is in it
    name: str = ""
    file: str = ""


def section_of(context: ScenarioContext, key: str) -> Snapshots:
    """Skips the scenario unless the target gives this key."""
    if not (context.target.snapshots and getattr(context.target.snapshots, key)):
        pytest.skip(f"the target {context.target.name} does not give snapshots.{key}")
    return context.target.snapshots


def filled(template: Object, context: ScenarioContext, resource: Resource, of: Snapshot) -> Object:
    values = {"name": resource.name, "namespace": context.namespace}
    body: Object = fill(template, **values, claim=CLAIM, snapshot=of.name, file=of.file)
    return body


def make_claim(context: ScenarioContext) -> None:
    kind = {"apiVersion": "v1", "kind": "PersistentVolumeClaim"}
    applying.apply(context, [{**kind, "metadata": {"name": CLAIM}, "spec": _CLAIM_SPEC}])


def take(context: ScenarioContext, cluster: str, resource: Resource) -> Snapshot:
    section = section_of(context, "take")
    snapshot = Snapshot(cluster, context.link.now(), f"snapshot-{context.journal.new_id()}")
    request = filled(section.take, context, resource, snapshot)
    make_claim(context)
    if kind := applying.kind_of(context, request) if "kind" in request else None:
        applying.apply(context, [request])
    else:
        resource.patch(request)

    def at(path: str) -> object:
        name = dig(request, "metadata.name")
        holder = context.kube.get(kind, context.namespace, name) if kind else resource.get()
        return dig(holder, fill(path, snapshot=snapshot.name))

    deadline = Deadline(context, context.target.limits.step_s)
    if not deadline.poll(lambda: at(section.phase) in (section.complete, section.failed), 0.25):
        deadline.fail("snapshot", f"the snapshot is {section.complete}, not {at(section.phase)}")
    assert at(section.phase) == section.complete, f"the snapshot is {at(section.phase)}"
    return replace(snapshot, file=str(at(section.file) or ""))


def ask_before_maintenance(context: ScenarioContext, resource: Resource, with_claim: bool) -> None:
    template = section_of(context, "before_maintenance").before_maintenance
    if with_claim:
        make_claim(context)
    timeout_s = _TO_SUCCEED_S if with_claim else _TO_FAIL_S
    resource.patch(fill(template, claim=CLAIM, timeout_s=str(timeout_s)))
