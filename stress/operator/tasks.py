"""The pods that take a snapshot or restore one. They run etcd's own tools, from its image."""

from stress.clients.kube import Object
from stress.operator import manifests, names
from stress.operator.bundles import CLIENT_FILES
from stress.operator.observation import Observation, Task
from stress.operator.rules import restore

SNAPSHOT_MOUNT = "/snapshots"
LONGEST_MESSAGE = 300
# A restore adds this much to the revision for each second since the start of 2026. No cluster
# writes as fast, so it passes the source's, and also that of an earlier restore of the same file.
REVISIONS_PER_S = 100_000
START_OF_2026 = 1_767_225_600
LEAST_BUMP = 1_000_000_000


def snapshot_pod(seen: Observation, snapshot: str, member: str) -> Object:
    cluster, folder = seen.cluster, manifests.TLS_MOUNT
    claim = (seen.accepted.spec.snapshots or {})["claimName"]
    command = ["/usr/local/bin/etcdctl", f"--endpoints={cluster.client_url(member)}"]
    volumes = {SNAPSHOT_MOUNT: {"persistentVolumeClaim": {"claimName": claim}}}
    if seen.bundle:
        flags = zip(("cacert", "cert", "key"), CLIENT_FILES, strict=True)
        command += [f"--{flag}={folder}/{file}" for flag, file in flags]
        volumes[folder] = manifests.bundle_volume(seen.bundle, CLIENT_FILES)
    command += ["snapshot", "save", f"{SNAPSHOT_MOUNT}/{cluster.snapshot_file(snapshot)}"]
    return _pod(seen, cluster.snapshot_pod(snapshot), snapshot, command, volumes)


def restore_pod(seen: Observation, member: str) -> Object:
    cluster, spec = seen.cluster, seen.accepted.spec
    wanted, url = spec.restore or {}, cluster.peer_url(member)
    by_time = max(LEAST_BUMP, int(seen.now - START_OF_2026) * REVISIONS_PER_S)
    command = [
        *("/usr/local/bin/etcdutl", "snapshot", "restore", f"{SNAPSHOT_MOUNT}/{wanted['file']}"),
        f"--name={member}",
        f"--data-dir={manifests.DATA_MOUNT}/data",
        f"--initial-cluster={member}={url}",
        f"--initial-advertise-peer-urls={url}",
        f"--initial-cluster-token={cluster.uid}",
        *revision_flags(wanted.get("bumpRevision") or by_time),
    ]
    own = names.claim_name(member, seen.accepted.seats[member].incarnation)
    volumes = {
        SNAPSHOT_MOUNT: {"persistentVolumeClaim": {"claimName": wanted["claimName"]}},
        manifests.DATA_MOUNT: {"persistentVolumeClaim": {"claimName": own}},
    }
    return _pod(seen, cluster.restore_pod, restore.job_of(spec), command, volumes)


def revision_flags(bump: int) -> list[str]:
    """The compaction makes every watch from before the restore fail, so that its client lists."""
    return [f"--bump-revision={bump}", "--mark-compacted"]


def parse_task(raw: Object) -> Task:
    metadata, status = raw["metadata"], raw.get("status") or {}
    state: Object = next((each["state"] for each in status.get("containerStatuses", ())), {})
    unmet = [c.get("message") for c in status.get("conditions", ()) if c["type"] == "PodScheduled"]
    said = [each.get("message") for each in state.values()] + unmet + [status.get("message")]
    last_words = next(filter(None, said), "").strip().rpartition("\n")[2]
    return Task(
        name=metadata["name"],
        uid=metadata["uid"],
        job=(metadata.get("annotations") or {}).get(names.JOB_ANNOTATION, ""),
        phase=status.get("phase", "Pending"),
        message=last_words[:LONGEST_MESSAGE],
        bundle=manifests.bundle_in(raw),
        terminating="deletionTimestamp" in metadata,
    )


def _pod(
    seen: Observation, name: str, job: str, command: list[str], volumes: dict[str, Object]
) -> Object:
    """Without the members' instance label, so that no Service or budget selects it."""
    cluster, spec = seen.cluster, seen.accepted.spec
    pod_security, container_security = manifests.restricted_contexts()
    by_name = {path.rpartition("/")[2]: path for path in volumes}
    container = {
        "name": "task",
        "image": f"{spec.registry}:{spec.version}",
        "imagePullPolicy": "IfNotPresent",
        "command": command,
        "securityContext": container_security,
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "volumeMounts": [{"name": each, "mountPath": path} for each, path in by_name.items()],
    }
    notes = {"labels": cluster.task_labels, "annotations": {names.JOB_ANNOTATION: job}}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": manifests.owned(cluster, name) | notes,
        "spec": {
            # Not the affinity, which usually keeps pods away from the members.
            **{key: value for key, value in spec.scheduling.items() if key != "affinity"},
            "restartPolicy": "Never",
            "enableServiceLinks": False,
            "automountServiceAccountToken": False,
            "securityContext": pod_security,
            "containers": [container],
            "volumes": [{"name": each, **volumes[path]} for each, path in by_name.items()],
        },
    }
