"""Turning Kubernetes objects, and what the members say, into an `Observation`."""

import asyncio
import re
import time
from dataclasses import replace
from datetime import datetime, timedelta

from stress.clients.etcd import Etcd, EtcdError
from stress.clients.kube import SECRETS, Kube, Object
from stress.operator import manifests, names, profiles
from stress.operator.bundles import bundles_among, files_in
from stress.operator.connections import Connections
from stress.operator.names import Cluster
from stress.operator.objects import Objects
from stress.operator.observation import Answer, Claim, Member, Observation, Pod, Snapshot
from stress.operator.roster import Roster
from stress.operator.settings import Settings
from stress.operator.sources import source_of
from stress.operator.spec import Spec
from stress.operator.tasks import parse_task

# What etcd says as it exits, when a member that has held data can't start from it.
DATA_UNUSABLE = (
    "cannot fetch cluster info from peer urls",  # a sealed member with an empty directory
    "has already been bootstrapped",
    "Was the raft log corrupted, truncated, or lost?",
    "failed to recover v3 backend from snapshot",
    "walpb: crc mismatch",
)
# With a path, since etcd logs the same words when it refuses a client.
ACCESS_DENIED = re.compile(r"\b(open|openat|mkdir|stat|rename|remove) [^\n:]+: permission denied")
# A fatal error and a panic. A signal gives 128 or more, and a member that was removed 0.
GAVE_UP = (1, 2)
RESTARTS_TO_DOUBT_DATA = 2
SHORT_LIFE = timedelta(seconds=60)  # enough to open a large database

MemberList = tuple[Member, ...]


async def observe(objects: Objects, settings: Settings, connections: Connections) -> Observation:
    seen = from_objects(objects, settings)
    key = seen.cluster.namespace, seen.cluster.name
    # Whether it runs yet is not asked: the kubelet reports that up to a second late.
    pods = [pod for pod in seen.pods.values() if pod.ip and not (pod.terminating or pod.finished)]
    if seen.cluster.tls and not seen.bundle:
        pods = []
    await connections.keep_only(key, pods, seen.bundles)
    asked = await asyncio.gather(*(ask(seen, pod, connections.to(seen, pod)) for pod in pods))
    replies = [None if isinstance(each, EtcdError) else each for each in asked]
    answers = {pod.name: reply[0] for pod, reply in zip(pods, replies, strict=True) if reply}
    lists = [reply[1] for reply in replies if reply and reply[1]]
    # All are linearizable, so they differ only by a member that started between two reads.
    newest = max(lists, key=lambda members: sum(m.started for m in members), default=None)
    wants_a_user = any(isinstance(each, EtcdError) for each in asked)
    return replace(seen, answers=answers, members=newest, wants_a_user=wants_a_user)


async def with_source(seen: Observation, objects: Objects, kube: Kube) -> Observation:
    """A user's Secrets are read each time: to watch them, the operator would have to see all."""
    if not (tls := seen.roster.spec.tls_wanted if seen.roster else None):
        return seen
    cluster = seen.cluster
    secrets = {e["metadata"]["name"]: e for e in objects.secrets if is_owned_by(e, cluster)}
    published = files_in(secrets.get(cluster.client_secret_name))
    for name in tls.secret_names:
        if found := await kube.get(SECRETS, cluster.namespace, name):
            secrets[name] = found
    source = source_of(tls, cluster, secrets, seen.now)
    return replace(seen, source=source, client_secret=published)


async def ask(
    seen: Observation, pod: Pod, etcd: Etcd
) -> tuple[Answer, MemberList | None] | EtcdError | None:
    """Status is local. The linearizable member list proves both health and quorum.

    It returns an error only if the member wants a user, as newer releases do once auth is on.
    """
    try:
        status = await etcd.status()
    except EtcdError as error:
        return error if error.wants_a_user else None
    seat = seen.roster.seats.get(pod.name) if seen.roster else None
    if seat and seat.member_id not in (None, status.member_id):
        return None  # the address has passed to another pod
    answer = Answer(
        status.member_id, status.cluster_id, status.leader, status.version, False, status.alarms
    )
    if status.is_learner or not status.leader:
        return answer, None
    try:
        listed = await etcd.members(linearizable=True)
    except EtcdError as error:
        return error if error.wants_a_user else (answer, None)
    members = tuple(
        # Founders have names before they start, but never client URLs.
        Member(m.id, seen.cluster.member_at(m.peer_urls[0]), m.is_learner, bool(m.client_urls))
        for m in listed
    )
    if not any((m.id, m.name) == (status.member_id, pod.name) for m in members):
        return None
    return replace(answer, serving=True), members


def from_objects(objects: Objects, settings: Settings) -> Observation:
    metadata, status = objects.resource["metadata"], objects.resource.get("status") or {}
    cluster = Cluster(metadata["namespace"], metadata["name"], metadata["uid"])

    def ours(item: Object | None) -> Object | None:
        return item if item and is_owned_by(item, cluster) else None

    roster, tuning = ours(objects.roster), objects.tuning
    if tuning and tuning["metadata"].get("ownerReferences") and not ours(tuning):
        # Left by an earlier cluster of this name, unless someone else's tool owns it.
        owners = tuning["metadata"]["ownerReferences"]
        tuning = None if any(owner["kind"] == "EtcdCluster" for owner in owners) else tuning
    claims = sorted(objects.claims, key=lambda claim: claim["metadata"]["creationTimestamp"])
    pods = {pod["metadata"]["name"]: parse_pod(pod) for pod in objects.pods if ours(pod)}
    requested = Spec.parse(objects.resource["spec"], settings.image_registry)
    accepted = Roster.from_data(cluster, roster.get("data") or {}) if roster else None
    bundles = bundles_among(filter(ours, objects.secrets), cluster)
    if accepted:
        has_tls = bool(accepted.spec.tls)
    elif pods or "clusterID" in status:
        has_tls = bool(bundles) or any(pod.bundle for pod in pods.values())
    else:
        has_tls = bool(requested.tls)
    return Observation(
        cluster=replace(cluster, tls=has_tls),
        requested=requested,
        cpu_request_m=settings.etcd_cpu_request_m,
        platform_profile=profiles.for_platform(settings.platform),
        formed="clusterID" in status,
        last_profile=status.get("profile", ""),
        last_version=status.get("currentVersion", ""),
        snapshots=tuple(map(_parse_snapshot, status.get("snapshots") or ())),
        roster=accepted,
        roster_version=roster["metadata"]["resourceVersion"] if roster else None,
        tuning=(tuning.get("data") or {}).get("profile", "").strip() if tuning else None,
        tuning_version=tuning["metadata"]["resourceVersion"] if tuning else None,
        service_intact=_is_intact(ours(objects.service), manifests.service(cluster)),
        client_service_due=_client_service_due(cluster, objects.client_service),
        min_available=_min_available(cluster, ours(objects.budget)),
        pods=pods,
        claims=tuple(_parse_claim(claim) for claim in claims if ours(claim)),
        now=time.time(),
        tasks={each["metadata"]["name"]: parse_task(each) for each in objects.tasks if ours(each)},
        bundles=bundles if has_tls else (),
    )


def is_owned_by(item: Object, cluster: Cluster) -> bool:
    owners = item["metadata"].get("ownerReferences") or ()
    return any(owner["uid"] == cluster.uid for owner in owners)


def parse_pod(raw: Object) -> Pod:
    metadata, status = raw["metadata"], raw.get("status") or {}
    annotations = metadata.get("annotations") or {}
    image = next(each["image"] for each in raw["spec"]["containers"] if each["name"] == "etcd")
    etcd: Object = next((c for c in status.get("containerStatuses", ()) if c["name"] == "etcd"), {})
    state, last_state = etcd.get("state", {}), etcd.get("lastState", {})
    running = "running" in state
    last_exit = state.get("terminated") or last_state.get("terminated") or {}
    last_words = last_exit.get("message", "")
    denied = not running and bool(ACCESS_DENIED.search(last_words))
    # Data that etcd may not read can look missing to it.
    unusable = not running and not denied and any(sign in last_words for sign in DATA_UNUSABLE)
    return Pod(
        name=metadata["name"],
        uid=metadata["uid"],
        incarnation=annotations.get(names.INCARNATION_ANNOTATION, ""),
        revision=annotations.get(names.REVISION_ANNOTATION, ""),
        profile=annotations.get(names.PROFILE_ANNOTATION, ""),
        version=image.rpartition(":")[2],
        labels=metadata.get("labels") or {},
        annotations=annotations,
        ip=status.get("podIP", ""),
        running=running,
        ready=any(
            (each["type"], each["status"]) == ("Ready", "True")
            for each in status.get("conditions", ())
        ),
        terminating="deletionTimestamp" in metadata,
        finished=status.get("phase") in ("Failed", "Succeeded"),
        data_unusable=unusable,
        keeps_failing=not running and not denied and _keeps_failing(etcd, last_exit),
        access_denied=denied,
        as_root=not (raw["spec"].get("securityContext") or {}).get("runAsNonRoot"),
        bundle=manifests.bundle_in(raw),
    )


def _keeps_failing(container: Object, last_exit: Object) -> bool:
    times = last_exit.get("startedAt"), last_exit.get("finishedAt")
    if last_exit.get("exitCode") not in GAVE_UP or not all(times):
        return False
    started, ended = (datetime.fromisoformat(str(each)) for each in times)
    restarts: int = container.get("restartCount", 0)
    return restarts >= RESTARTS_TO_DOUBT_DATA and ended - started < SHORT_LIFE


def _parse_snapshot(raw: Object) -> Snapshot:
    started = int(datetime.fromisoformat(raw["startTime"]).timestamp())
    return Snapshot(raw["name"], raw["file"], started, raw["phase"], raw.get("message", ""))


def _parse_claim(raw: Object) -> Claim:
    metadata = raw["metadata"]
    member, _, incarnation = metadata["name"].rpartition("-")
    return Claim(
        metadata["name"],
        metadata["uid"],
        member,
        incarnation,
        terminating="deletionTimestamp" in metadata,
        needs_root=(metadata.get("annotations") or {}).get(names.NEEDS_ROOT_ANNOTATION) == "true",
    )


def _is_intact(service: Object | None, wanted: Object) -> bool:
    """The API server leaves out what is false."""
    return service is not None and all(
        service["spec"].get(key, False) == value for key, value in wanted["spec"].items()
    )


def _client_service_due(cluster: Cluster, service: Object | None) -> bool:
    """Users made Services of that name before the operator did. Theirs are left alone."""
    if service and not is_owned_by(service, cluster):
        return False
    return not _is_intact(service, manifests.client_service(cluster))


def _min_available(cluster: Cluster, budget: Object | None) -> int | None:
    spec = budget["spec"] if budget else {}
    count = spec.get("minAvailable")
    if isinstance(count, int) and spec == manifests.budget(cluster, count)["spec"]:
        return count
    return None
