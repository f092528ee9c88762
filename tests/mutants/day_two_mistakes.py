"""Wrong ways with clients, certificates, snapshots and upgrades. `defects` applies them."""

from dataclasses import replace

from stress.clients.kube import CLAIMS, PODS, Kube, Object, label_selector
from stress.clients.listwatch import Key
from stress.operator import manifests, status
from stress.operator.names import Cluster
from stress.operator.observation import Observation, Pod
from stress.operator.reconcile import Reconciler
from stress.operator.roster import Roster
from stress.operator.rules import certificates, seating, snapshots, upkeep
from stress.operator.sources import Source
from stress.operator.spec import Spec
from stress.operator.steps import DeletePod, Step, WriteBundle

# Taken before any patch, so that a mistake can build on the rule that it replaces.
_available = status.available
_client_service = manifests.client_service
_dead_ends = upkeep.delete_dead_end_pods
_first_seats = seating.first_seats
_next_bundle = certificates.next_bundle
_pod = manifests.pod
_progress_of = snapshots._progress_of
_reconcile = Reconciler.reconcile
_request = Kube.request
_revision = manifests.revision


def select_nobody(cluster: Cluster) -> Object:
    service = _client_service(cluster)
    service["spec"]["selector"] = cluster.labels | {"role": "voter"}
    return service


def found_empty(seen: Observation, spec: Spec) -> object:
    return _first_seats(seen, replace(spec, restore=None))


def never_drop_a_ca(seen: Observation, source: Source) -> WriteBundle | None:
    step = _next_bundle(seen, source)
    return step if not step or not seen.bundle or step.trust >= seen.bundle.trust else None


def swap_the_ca_at_once(seen: Observation, source: Source) -> WriteBundle | None:
    step = _next_bundle(seen, source)
    return step and WriteBundle(step.number, source.trust, renews=True)


def pod_that_must_serve_to_live(seen: Observation, name: str) -> Object:
    pod = _pod(seen, name)
    (etcd,) = pod["spec"]["containers"]
    etcd["livenessProbe"] = {"httpGet": etcd["readinessProbe"]["httpGet"]}
    return pod


def let_go_as_the_window_opens(seen: Observation) -> bool:
    roster = seen.accepted
    return bool(roster.spec.snapshots) and len(roster.seats) == 1 and not roster.window


def wait_for_ever(seen: Observation, snapshot: object) -> object:
    return _progress_of(replace(seen, now=0), snapshot)


def available_once_formed(seen: Observation) -> status.Verdict:
    return (True, "QuorumAvailable", "it has formed") if seen.formed else _available(seen)


def revision_of_a_new_release(seen: Observation) -> str:
    return _revision(seen) + "-2"


def give_up_on_unready_pods(seen: Observation) -> list[Step]:
    lost = (seen.pod_of(voter) for voter in seen.voters if voter.started and seen.is_down(voter))
    return [*_dead_ends(seen), *(DeletePod(pod) for pod in lost if pod and pod.running)]


async def delete_by_force(actor: object, pod: Pod) -> None:
    await actor.kube.delete(PODS, actor.seen.cluster.namespace, pod.name, uid=pod.uid, grace_s=0)


async def list_from_any_cache(kube: Kube, method: str, path: str, *body: object, **more: object):
    """As client-go's informers do."""
    if method == "GET" and "/namespaces/" not in path:
        more["params"] = more.get("params", {}) | {"resourceVersion": "0"}
    return await _request(kube, method, path, *body, **more)


async def prune_claims_by_the_cache(reconciler: Reconciler, key: Key) -> float | None:
    cached, cluster, kube = reconciler._cache.read(key), Cluster(*key), reconciler._kube
    roster = cached and cached.roster and Roster.from_data(cluster, cached.roster["data"])
    if roster and roster.spec.size == cached.resource["spec"]["size"] == len(roster.seats):
        for claim in await kube.list(CLAIMS, cluster.namespace, label_selector(cluster.labels)):
            if (name := claim["metadata"]["name"]).rpartition("-")[0] not in roster.seats:
                await kube.delete(CLAIMS, cluster.namespace, name)
    return await _reconcile(reconciler, key)
