"""Wrong ways to deal with the API server. `api_defects` says which replaces which."""

from stress.clients.etcd import Etcd
from stress.clients.kube import (
    CLAIMS,
    CONFIG_MAPS,
    PODS,
    SERVICES,
    Kind,
    KubeError,
    Object,
    label_selector,
)
from stress.clients.listwatch import Key, key_of
from stress.operator import manifests, observe, sites, status
from stress.operator.act import Actor
from stress.operator.names import CLUSTERS, REVISION_ANNOTATION, Cluster, claim_name
from stress.operator.objects import Cache
from stress.operator.observation import Answer, Observation, Pod
from stress.operator.reconcile import Look, Reconciler
from stress.operator.roster import Phase
from stress.operator.rules import data, upkeep
from stress.operator.steps import CreatePod, PatchPod, Step

# Taken before any patch, so that a mistake can build on what it replaces.
_ask = observe.ask
_changed = Cache._changed
_create_missing_pods = upkeep.create_missing_pods
_create_pod = Actor.create_pod
_keep_service = upkeep.keep_service
_quorum_is_lost_for_good = data.quorum_is_lost_for_good
_reconcile = Reconciler.reconcile
_report = Reconciler._report
_restart_pod = Actor.restart_pod
_write_tuning = Actor.write_tuning

# The defective operator's memory, which ends with its process.
_claims_made: set[tuple[Cluster, str]] = set()
_deleted: set[Key] = set()
_dead: set[Cluster] = set()
_service_touched: set[Key] = set()
_cluster_ids: dict[Key, int] = {}
_awaited_pods: set[tuple[Cluster, str]] = set()
_sent_status: dict[Cluster, Object] = {}
MEMORY = (
    _claims_made,
    _deleted,
    _dead,
    _service_touched,
    _cluster_ids,
    _awaited_pods,
    _sent_status,
)


def _key(seen: Observation) -> Key:
    return seen.cluster.namespace, seen.cluster.name


async def remember_claims_in_memory(actor: Actor, name: str, with_claim: bool) -> None:
    seen = actor.seen
    seat = seen.accepted.seats[name]
    claim = seen.cluster, claim_name(name, seat.incarnation)
    is_new = seat.phase is not Phase.SEALED and claim not in _claims_made
    if with_claim or (seen.accepted.spec.storage and is_new):
        await actor.kube.create(CLAIMS, seen.cluster.namespace, manifests.claim(seen, name))
        _claims_made.add(claim)
        await sites.AFTER_CLAIM_CREATE.hit_async()
    await _create_pod(actor, name, with_claim=False)


async def stamp_then_restart(actor: Actor, pod: Pod, outage: bool) -> None:
    await actor.patch_pod(PatchPod(pod, {}, {REVISION_ANNOTATION: manifests.revision(actor.seen)}))
    await _restart_pod(actor, pod, outage)


async def create_tuning_then_adopt_it(actor: Actor, profile: str) -> None:
    if actor.seen.tuning is not None:
        await _write_tuning(actor, profile)
        return
    cluster = actor.seen.cluster
    body = manifests.tuning_map(cluster, profile)
    adoption = {"metadata": {"ownerReferences": body["metadata"].pop("ownerReferences")}}
    await actor.kube.create(CONFIG_MAPS, cluster.namespace, body)
    await sites.AFTER_CONFIG_WRITE.hit_async()
    await actor.kube.patch(CONFIG_MAPS, cluster.namespace, cluster.tuning_name, adoption)
    await sites.AFTER_CONFIG_WRITE.hit_async()


def note_deleted_clusters(cache: Cache, kind: Kind, old: Object | None, new: Object | None) -> None:
    if kind == CLUSTERS and old and not new:
        _deleted.add(key_of(old))
    _changed(cache, kind, old, new)


async def clean_up_by_name(reconciler: Reconciler, key: Key) -> float | None:
    if key in _deleted:
        kube, cluster = reconciler._kube, Cluster(*key)
        for kind in (CLAIMS, PODS):
            for item in await kube.list(kind, cluster.namespace, label_selector(cluster.labels)):
                await kube.delete(kind, cluster.namespace, item["metadata"]["name"])
        _deleted.discard(key)
    return await _reconcile(reconciler, key)


def stay_dead(seen: Observation) -> bool:
    seats = seen.accepted.seats
    if seen.members is None and seats and all(data.has_lost_data(seen, name) for name in seats):
        _dead.add(seen.cluster)
    return seen.cluster in _dead or _quorum_is_lost_for_good(seen)


def note_service_events(cache: Cache, kind: Kind, old: Object | None, new: Object | None) -> None:
    if kind == SERVICES and old:
        _service_touched.add(key_of(old))
    _changed(cache, kind, old, new)


def keep_service_after_an_event(seen: Observation) -> list[Step]:
    return _keep_service(seen) if not seen.formed or _key(seen) in _service_touched else []


async def ignore_other_cluster_ids(
    seen: Observation, pod: Pod, etcd: Etcd
) -> tuple[Answer, observe.MemberList | None] | None:
    reply = await _ask(seen, pod, etcd)
    if reply is None:
        return None
    answer = reply[0]
    if answer.serving:
        _cluster_ids.setdefault(_key(seen), answer.cluster_id)
    return reply if _cluster_ids.get(_key(seen)) in (None, answer.cluster_id) else None


async def forget_the_id_when_gone(reconciler: Reconciler, key: Key) -> float | None:
    if reconciler._cache.read(key) is None:
        _cluster_ids.pop(key, None)
    return await _reconcile(reconciler, key)


async def expect_the_pod_despite_an_error(actor: Actor, name: str, with_claim: bool) -> None:
    try:
        await _create_pod(actor, name, with_claim)
    except KubeError as error:
        if error.status not in (403, 404, 409, 422):  # no clear refusal, so it may have worked
            _awaited_pods.add((actor.seen.cluster, name))
        raise


def skip_awaited_pods(seen: Observation) -> list[Step]:
    _awaited_pods.difference_update((seen.cluster, name) for name in seen.pods)
    return [
        step
        for step in _create_missing_pods(seen)
        if not (isinstance(step, CreatePod) and (seen.cluster, step.name) in _awaited_pods)
    ]


async def roll_back_the_claim(actor: Actor, name: str, with_claim: bool) -> None:
    try:
        await _create_pod(actor, name, with_claim)
    except KubeError as error:
        roster = actor.seen.accepted
        if roster.spec.storage and error.status != 409:
            claim = claim_name(name, roster.seats[name].incarnation)
            await actor.kube.delete(CLAIMS, actor.seen.cluster.namespace, claim)
            await sites.AFTER_CLAIM_DELETE.hit_async()
        raise


async def send_each_status_once(reconciler: Reconciler, look: Look) -> Look:
    cluster = look.seen.cluster
    wanted = status.status_of(look.seen, look.planned, look.objects.resource, now="")
    if _sent_status.get(cluster) == wanted:
        return look
    _sent_status[cluster] = wanted
    reported = await _report(reconciler, look)
    if reported is look:  # there was nothing to write, or a conflict
        del _sent_status[cluster]
    return reported
