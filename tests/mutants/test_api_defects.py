"""Each patch fits today's operator, and changes what it does once the trigger comes."""

import asyncio
import inspect
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from unittest.mock import AsyncMock, Mock

import pytest

from stress.clients.kube import SERVICES, KubeError
from stress.operator import manifests, observe, steps
from stress.operator.act import Actor
from stress.operator.names import CLUSTERS, Cluster
from stress.operator.objects import Cache, Objects
from stress.operator.observation import Claim, Member, Observation, Pod
from stress.operator.plan import plan
from stress.operator.reconcile import Look, Reconciler
from stress.operator.roster import Phase, Roster, Seat
from stress.operator.rules import data, upkeep
from stress.operator.spec import Spec
from stress.sweep.faults import KINDS
from stress.sweep.operations import OPERATIONS
from tests.manual import DOCS
from tests.mutants import api_mistakes
from tests.mutants.api_defects import API_DEFECTS, Category
from tests.mutants.defects import DEFECTS

each_defect = pytest.mark.parametrize("defect", API_DEFECTS, ids=lambda defect: defect.name)

CLUSTER, KEY = Cluster("ns", "c", "uid"), ("ns", "c")
RESOURCE = {"metadata": {"namespace": "ns", "name": "c", "uid": "uid", "generation": 1}}
SPEC = Spec(1, "v3.5.26", storage={"volumeSizeRequest": "1Gi"})
POD = Pod("c-0", "pod", "a", "old", "default", "v3.5.26")
CLAIM = Claim("c-0-a", "claim", "c-0", "a")
REFUSED = KubeError(500, "refused", "InternalError")


def seen(phase=Phase.SEALED, **changes):
    """A cluster of one, with its claim and no pod."""
    roster = Roster(SPEC, "default", {"c-0": Seat("a", phase)})
    lone = Observation(CLUSTER, SPEC, 0, "default", formed=True, roster=roster, claims=(CLAIM,))
    return replace(lone, **changes)


def attempt(step, observation, failing=None):
    kube = AsyncMock()
    if failing:
        getattr(kube, failing).side_effect = REFUSED
    with suppress(KubeError):
        asyncio.run(Actor(kube, Mock(), observation).attempt(step))
    return kube


def reconcile_an_absent_cluster(kube, cache):
    asyncio.run(Reconciler(kube, cache, AsyncMock(), Mock()).reconcile(KEY))


def repeats_the_claim(fault):
    if not fault:  # with the fault, the process before this one made the claim
        attempt(steps.CreatePod("c-0", with_claim=True), seen(Phase.FOUNDING, claims=()))
    kube = attempt(steps.CreatePod("c-0", with_claim=False), seen(Phase.FOUNDING))
    return kube.create.call_count == 2


def leaves_a_stamped_pod(fault):
    kube = attempt(steps.RestartPod(POD), seen(), "delete" if fault else None)
    return kube.patch.called and (fault or not kube.delete.called)


def leaves_tuning_unowned(fault):
    kube = attempt(steps.WriteTuning("default"), seen(), "patch" if fault else None)
    written = kube.create.call_args_list + ([] if fault else kube.patch.call_args_list)
    return not any("ownerReferences" in call.args[-1]["metadata"] for call in written)


def deletes_the_successors_objects(fault):
    kube = AsyncMock()
    kube.list.return_value = [{"metadata": {"name": "c-0"}}] if fault else []
    cache = Cache(kube, None, Mock())
    cache._changed(CLUSTERS, None, RESOURCE)
    cache._changed(CLUSTERS, RESOURCE, None)
    reconcile_an_absent_cluster(kube, cache)
    return kube.delete.called


def gives_up_on_a_healthy_cluster(fault):
    plan(seen(claims=()) if fault else seen())
    members = (Member(1, "c-0", learner=False, started=True),)
    return data.quorum_is_lost_for_good(seen(pods={"c-0": POD}, members=members))


def leaves_the_service_missing(fault):
    if not fault:
        service = manifests.service(CLUSTER)
        service["metadata"] |= {"namespace": "ns", "uid": "service"}
        cache = Cache(AsyncMock(), None, Mock())
        cache._changed(SERVICES, None, service)
        cache._changed(SERVICES, service, None)
    return not upkeep.keep_service(seen())


def ignores_the_successors_members(fault):
    def ask(cluster_id):
        etcd = AsyncMock()
        etcd.status.return_value = Mock(member_id=1, cluster_id=cluster_id, is_learner=False)
        etcd.members.return_value = [Mock(id=1, peer_urls=[CLUSTER.peer_url("c-0")])]
        return asyncio.run(observe.ask(seen(), POD, etcd))

    assert ask(1)
    if not fault:
        reconcile_an_absent_cluster(AsyncMock(), Cache(AsyncMock(), None, Mock()))
    return ask(2) is None


def never_retries_the_pod(fault):
    attempt(steps.CreatePod("c-0", with_claim=False), seen(), "create" if fault else None)
    return not upkeep.create_missing_pods(seen())


def deletes_a_claim_with_data(fault):
    step = steps.CreatePod("c-0", with_claim=False)
    return attempt(step, seen(), "create" if fault else None).delete.called


def never_retries_the_status(fault):
    kube = AsyncMock()
    kube.patch.side_effect = [REFUSED if fault else KubeError(409, "stale", "Conflict"), {}]
    reconciler = Reconciler(kube, Mock(), Mock(), Mock())
    look = Look(Objects(RESOURCE, *[None] * 5, [], [], live=True), seen(), steps.Plan())
    for _ in range(2):
        with suppress(KubeError):
            asyncio.run(reconciler._report(look))
    return kube.patch.call_count == 1


SYMPTOMS = {
    "claim-created-twice": repeats_the_claim,
    "revision-stamped-before-restart": leaves_a_stamped_pod,
    "owner-set-after-create": leaves_tuning_unowned,
    "cleanup-by-name": deletes_the_successors_objects,
    "written-off-from-cache": gives_up_on_a_healthy_cluster,
    "service-repaired-on-event": leaves_the_service_missing,
    "cluster-id-kept-by-name": ignores_the_successors_members,
    "failed-create-awaited": never_retries_the_pod,
    "rollback-deletes-claim": deletes_a_claim_with_data,
    "failed-status-counted-as-sent": never_retries_the_status,
}


def shows(defect, *, fault):
    for memory in api_mistakes.MEMORY:
        memory.clear()
    return SYMPTOMS[defect.name](fault)


def shape(function):
    names = [name for name in inspect.signature(function).parameters if name != "self"]
    return inspect.iscoroutinefunction(function), names


@each_defect
def test_each_patch_applies_and_is_called_like_what_it_replaces(monkeypatch, defect):
    for owner, attribute, replacement in defect.patches:
        is_async, names = shape(replacement)
        names = names[1:] if inspect.isclass(owner) else names
        assert (is_async, names) == shape(getattr(owner, attribute))
    defect.apply(monkeypatch.setattr)
    assert all(getattr(owner, attribute) is new for owner, attribute, new in defect.patches)


@each_defect
def test_the_symptom_needs_both_the_defect_and_its_trigger(monkeypatch, defect):
    assert not shows(defect, fault=True)
    defect.apply(monkeypatch.setattr)
    assert not shows(defect, fault=False)
    assert shows(defect, fault=True)


def test_the_names_are_new_and_every_category_has_two_or_more():
    assert len({defect.name for defect in API_DEFECTS} - set(DEFECTS)) == len(API_DEFECTS)
    counts = Counter(defect.category for defect in API_DEFECTS)
    assert all(counts[category] >= 2 for category in Category)


@each_defect
def test_it_is_described_and_a_sweep_can_be_aimed_at_it(defect):
    assert all((defect.mistake, defect.trigger, defect.harm, defect.sources))
    assert defect.fault in KINDS
    assert set(defect.operations.split(",")) <= set(OPERATIONS)


@pytest.mark.parametrize("defect", [each for each in API_DEFECTS if each.scenario])
def test_the_scenario_that_catches_it_exists(defect):
    file, _, function = defect.scenario.partition("::")
    name, _, parameter = function.removesuffix("]").partition("[")
    source = (DOCS.parent / file).read_text()
    assert (f"def {name}(" in source, parameter in source, bool(defect.checks)) == (True,) * 3
