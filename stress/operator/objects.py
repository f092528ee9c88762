"""Reading one cluster's Kubernetes objects: live, or from the watches' caches."""

import asyncio
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

from stress.clients.kube import (
    BUDGETS,
    CLAIMS,
    CONFIG_MAPS,
    PODS,
    SECRETS,
    SERVICES,
    Kind,
    Kube,
    Object,
    label_selector,
)
from stress.clients.listwatch import Key, ListWatch, key_of
from stress.operator import names
from stress.operator.names import CLUSTERS, Cluster


@dataclass(frozen=True, slots=True)
class Objects:
    resource: Object
    roster: Object | None
    tuning: Object | None
    service: Object | None
    client_service: Object | None
    budget: Object | None
    pods: list[Object]
    claims: list[Object]
    live: bool
    secrets: list[Object] = field(default_factory=list, repr=False)
    tasks: list[Object] = field(default_factory=list)


async def read_live(kube: Kube, key: Key, cached: Objects | None = None) -> Objects | None:
    """Most clusters have no Secret and no task, and are spared the requests for them."""
    namespace, name = key
    cluster = Cluster(namespace, name)
    selector = label_selector(cluster.labels)
    (resource, roster, tuning, service, client, budget), (pods, claims) = await asyncio.gather(
        asyncio.gather(
            kube.get(CLUSTERS, namespace, name),
            kube.get(CONFIG_MAPS, namespace, cluster.roster_name),
            kube.get(CONFIG_MAPS, namespace, cluster.tuning_name),
            kube.get(SERVICES, namespace, name),
            kube.get(SERVICES, namespace, cluster.client_service_name),
            kube.get(BUDGETS, namespace, name),
        ),
        asyncio.gather(
            kube.list(PODS, namespace, selector), kube.list(CLAIMS, namespace, selector)
        ),
    )
    if resource is None:
        return None
    objects = Objects(resource, roster, tuning, service, client, budget, pods, claims, live=True)
    is_asked_for = any(map(resource["spec"].get, ("tls", "snapshots", "restore")))
    if not is_asked_for and not (cached and (cached.secrets or cached.tasks)):
        return objects
    secrets, tasks = await asyncio.gather(
        kube.list(SECRETS, namespace, selector),
        kube.list(PODS, namespace, label_selector(cluster.task_labels)),
    )
    return replace(objects, secrets=secrets, tasks=tasks)


class Cache:
    """Watches every kind, and tells `on_event` of the changes that call for a reconcile."""

    def __init__(self, kube: Kube, namespace: str | None, on_event: Callable[[Key], None]) -> None:
        self._on_event = on_event
        self._by_cluster: dict[tuple[Kind, Key], dict[str, Object]] = defaultdict(dict)

        def watch(kind: Kind, selector: str = "") -> ListWatch:
            on_change = partial(self._changed, kind)
            return ListWatch(
                kube,
                kind,
                on_change,
                namespace=namespace,
                selector=selector,
                keep=lambda item: _cluster_of(kind, item) is not None,
            )

        self.watches = {
            CLUSTERS: watch(CLUSTERS),
            # A user's own tuning ConfigMap or clients' Service has no label.
            **{kind: watch(kind) for kind in (CONFIG_MAPS, SERVICES)},
            **{kind: watch(kind, names.ANY_CLUSTER) for kind in (PODS, CLAIMS, BUDGETS, SECRETS)},
        }

    def clusters(self) -> list[Key]:
        return list(self.watches[CLUSTERS].objects)

    def read(self, key: Key) -> Objects | None:
        cluster = Cluster(*key)

        def of(kind: Kind) -> dict[str, Object]:
            return self._by_cluster.get((kind, key), {})

        resource = of(CLUSTERS).get(cluster.name)
        if resource is None:
            return None
        return Objects(
            resource,
            roster=of(CONFIG_MAPS).get(cluster.roster_name),
            tuning=of(CONFIG_MAPS).get(cluster.tuning_name),
            service=of(SERVICES).get(cluster.name),
            client_service=self.watches[SERVICES].objects.get(
                (cluster.namespace, cluster.client_service_name)
            ),
            budget=of(BUDGETS).get(cluster.name),
            pods=[pod for pod in of(PODS).values() if not _is_task(pod)],
            claims=list(of(CLAIMS).values()),
            live=False,
            secrets=list(of(SECRETS).values()),
            tasks=list(filter(_is_task, of(PODS).values())),
        )

    def _changed(self, kind: Kind, old: Object | None, new: Object | None) -> None:
        if old and (key := _cluster_of(kind, old)):
            del self._by_cluster[kind, key][old["metadata"]["name"]]
            if not self._by_cluster[kind, key]:
                del self._by_cluster[kind, key]
        if new and (key := _cluster_of(kind, new)):
            self._by_cluster[kind, key][new["metadata"]["name"]] = new
        key = _cluster_of(kind, new or old or {})
        if key and _trigger(kind, old) != _trigger(kind, new):
            exists = key in self.watches[CLUSTERS].objects
            if exists or kind == CLUSTERS:
                self._on_event(key)


def _is_task(pod: Object) -> bool:
    return names.INSTANCE_LABEL not in pod["metadata"]["labels"]


def _cluster_of(kind: Kind, item: Object) -> Key | None:
    namespace, name = key_of(item)
    if kind == CLUSTERS:
        return namespace, name
    if kind == CONFIG_MAPS and name.endswith(names.TUNING_SUFFIX):
        return namespace, name.removesuffix(names.TUNING_SUFFIX)
    labels = item["metadata"].get("labels") or {}
    if labels.get(names.APP_LABEL) == "etcd" and names.INSTANCE_LABEL in labels:
        return namespace, labels[names.INSTANCE_LABEL]
    if kind == PODS and names.TASK_LABEL in labels:
        return namespace, labels[names.TASK_LABEL]
    if kind == SERVICES and name.endswith(names.CLIENT_SUFFIX):
        return namespace, name.removesuffix(names.CLIENT_SUFFIX)
    return None


def _trigger(kind: Kind, item: Object | None) -> object:
    """The part of an object whose change starts a reconcile.

    It leaves out what the operator itself keeps writing (status, the roster, pod metadata), so
    that no write echoes. If someone else edits those, the poll finds it.
    """
    if item is None:
        return None
    metadata, status = item["metadata"], item.get("status") or {}
    detail: object = None
    if kind == CLUSTERS:
        detail = metadata.get("generation")
    elif kind == PODS:
        containers = status.get("containerStatuses") or ()
        states = [(each.get("ready"), each.get("state")) for each in containers]
        ready = [c["status"] for c in status.get("conditions") or () if c["type"] == "Ready"]
        detail = status.get("podIP"), status.get("phase"), states, ready
    elif kind == CONFIG_MAPS and metadata["name"].endswith(names.TUNING_SUFFIX):
        detail = item.get("data")
    return metadata["uid"], metadata.get("deletionTimestamp"), detail
