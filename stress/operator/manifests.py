"""The Kubernetes objects that a cluster owns."""

import base64
import json
from collections.abc import Sequence

from stress.clients.kube import Object
from stress.operator import names
from stress.operator.bundles import MEMBER_FILES, Bundle, digest_of
from stress.operator.names import CLIENT_PORT, PEER_PORT, PROBE_PORT, Cluster
from stress.operator.observation import Observation
from stress.operator.profiles import PROFILES
from stress.operator.roster import Roster
from stress.operator.rules.admission import parse_version

DATA_MOUNT = "/var/lib/etcd"
TLS_MOUNT = "/etc/etcd/tls"
# On SIGTERM etcd drains clients for up to 10 s, and only then hands over leadership.
TERMINATION_GRACE_S = 12
ETCD_USER = 65532  # and group: `nonroot` in the distroless base of etcd's image


def revision(seen: Observation) -> str:
    """A digest of all that calls for a restart. The user doesn't: it changes with the next pod."""
    spec, timers = seen.accepted.spec, PROFILES[seen.accepted.profile]
    inputs = [spec.registry, spec.version, spec.options, spec.scheduling, seen.cpu_request_m]
    certificates = [seen.bundle.digest] if seen.bundle else []
    return digest_of([*inputs, timers.heartbeat_ms, timers.election_ms, *certificates])


def live_metadata(seen: Observation, name: str) -> tuple[dict[str, str], dict[str, str]]:
    """The labels and annotations that reach a pod with no restart."""
    roster = seen.accepted
    role = "voter" if roster.seats[name].voter else "learner"
    labels = roster.spec.labels | seen.cluster.labels | {names.ROLE_LABEL: role}
    annotations = {names.SAFE_TO_EVICT: "false"} if len(roster.seats) == 1 else {}
    annotations |= roster.spec.annotations
    if seen.awaits_snapshot:
        annotations[names.SAFE_TO_EVICT] = "false"
    # Listed, so that a key dropped from the spec is removed, and other writers' keys are not.
    managed = json.dumps({"labels": sorted(labels), "annotations": sorted(annotations)})
    return labels, annotations | {names.MANAGED_ANNOTATION: managed}


def pod(seen: Observation, name: str) -> Object:
    cluster, roster = seen.cluster, seen.accepted
    incarnation = roster.seats[name].incarnation
    labels, annotations = live_metadata(seen, name)
    annotations |= {
        names.INCARNATION_ANNOTATION: incarnation,
        names.REVISION_ANNOTATION: revision(seen),
        names.PROFILE_ANNOTATION: roster.profile,
    }
    volume: Object = {"emptyDir": {}}
    if roster.spec.storage:
        volume = {"persistentVolumeClaim": {"claimName": names.claim_name(name, incarnation)}}
    volumes = [{"name": "data", **volume}]
    if seen.bundle:
        volumes.append({"name": "tls", **bundle_volume(seen.bundle, MEMBER_FILES)})
    pod_security, container_security = _security_contexts(seen, name)
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": owned(cluster, name) | {"labels": labels, "annotations": annotations},
        "spec": {
            **roster.spec.scheduling,
            "hostname": name,
            "subdomain": cluster.name,
            "enableServiceLinks": False,  # etcd would read ETCD_* variables as flags
            "automountServiceAccountToken": False,
            "terminationGracePeriodSeconds": TERMINATION_GRACE_S,
            # A peer name that isn't published yet is forwarded upstream, where it may hang.
            "dnsConfig": {
                "options": [{"name": "timeout", "value": "1"}, {"name": "attempts", "value": "1"}]
            },
            "topologySpreadConstraints": [
                {
                    "maxSkew": 1,
                    "topologyKey": "kubernetes.io/hostname",
                    "whenUnsatisfiable": "ScheduleAnyway",
                    "labelSelector": {"matchLabels": cluster.labels},
                }
            ],
            "securityContext": pod_security,
            "containers": [_container(seen, name) | {"securityContext": container_security}],
            "volumes": volumes,
        },
    }


def _security_contexts(seen: Observation, name: str) -> tuple[Object, Object]:
    """The pod's and its container's. They are `restricted`, unless the claim needs root."""
    claim = seen.claim_of(name)
    if claim and claim.needs_root:
        # Root needs its capabilities for files that another user owns.
        return {}, {"allowPrivilegeEscalation": False}
    return restricted_contexts()


def restricted_contexts() -> tuple[Object, Object]:
    return {
        "runAsNonRoot": True,
        "runAsUser": ETCD_USER,
        "runAsGroup": ETCD_USER,
        "fsGroup": ETCD_USER,
        # A volume's top folder can look right over files that root wrote, and etcd has few files.
        "fsGroupChangePolicy": "Always",
        "seccompProfile": {"type": "RuntimeDefault"},
    }, {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}


def etcd_flags(seen: Observation, name: str) -> list[str]:
    cluster, timers = seen.cluster, PROFILES[seen.accepted.profile]
    return [
        f"--name={name}",
        f"--data-dir={DATA_MOUNT}/data",
        f"--listen-peer-urls={cluster.scheme}://0.0.0.0:{PEER_PORT}",
        f"--listen-client-urls={cluster.scheme}://0.0.0.0:{CLIENT_PORT}",
        # The client port is silent until the member has seen quorum; this one never is.
        f"--listen-metrics-urls=http://0.0.0.0:{PROBE_PORT}",
        f"--initial-advertise-peer-urls={cluster.peer_url(name)}",
        f"--advertise-client-urls={cluster.client_url(name)}",
        f"--initial-cluster-token={cluster.uid}",
        f"--heartbeat-interval={timers.heartbeat_ms}",
        f"--election-timeout={timers.election_ms}",
        *(_tls_flags(seen) if cluster.tls else ()),
        *(word for option in seen.accepted.spec.options for word in _words(option)),
    ]


def _tls_flags(seen: Observation) -> list[str]:
    spec, flags = seen.accepted.spec, []
    for prefix, role in (("", "server"), ("peer-", "peer")):
        files = {"cert-file": f"{role}.crt", "key-file": f"{role}.key", "trusted-ca-file": "ca.crt"}
        flags += [f"--{prefix}{flag}={TLS_MOUNT}/{file}" for flag, file in files.items()]
        flags.append(f"--{prefix}client-cert-auth")
    if (tls := spec.tls_wanted) and tls.is_auto:
        # By name, since a lookup of a new pod's address comes late, and needs the cluster's domain.
        old = "experimental-" if parse_version(spec.version) < (3, 6) else ""
        flags += [f"--{old}peer-skip-client-san-verification"]
        flags += [f"--peer-cert-allowed-cn={names.PEER_NAME}"]
    return flags


def bundle_volume(bundle: Bundle, files: Sequence[str]) -> Object:
    items = [{"key": name, "path": name} for name in files]
    return {"secret": {"secretName": bundle.name, "items": items, "defaultMode": 0o440}}


def bundle_in(pod: Object) -> str:
    volumes = pod["spec"].get("volumes") or ()
    return next((each["secret"]["secretName"] for each in volumes if each["name"] == "tls"), "")


def _words(option: str) -> list[str]:
    """`--flag value` is two arguments, but `--flag=a b` is one."""
    words = option.strip().split(maxsplit=1)
    return [option.strip()] if words and "=" in words[0] else words


def _container(seen: Observation, name: str) -> Object:
    spec = seen.accepted.spec

    def from_roster(variable: str, key: str) -> Object:
        source = {"name": seen.cluster.roster_name, "key": f"{name}.{key}"}
        return {"name": variable, "valueFrom": {"configMapKeyRef": source}}

    return {
        "name": "etcd",
        "image": f"{spec.registry}:{spec.version}",
        "imagePullPolicy": "IfNotPresent",
        "command": ["/usr/local/bin/etcd"],
        "args": etcd_flags(seen, name),
        "env": [
            from_roster("ETCD_INITIAL_CLUSTER", "peers"),
            from_roster("ETCD_INITIAL_CLUSTER_STATE", "state"),
        ],
        "ports": [
            {"name": "client", "containerPort": CLIENT_PORT},
            {"name": "peer", "containerPort": PEER_PORT},
            {"name": "metrics", "containerPort": PROBE_PORT},
        ],
        # Never a limit: throttling delays heartbeats.
        "resources": {"requests": {"cpu": f"{seen.cpu_request_m}m"}} if seen.cpu_request_m else {},
        "readinessProbe": {
            "httpGet": {"path": "/readyz", "port": PROBE_PORT},
            "periodSeconds": 1,
            "failureThreshold": 2,
        },
        "livenessProbe": {
            "httpGet": {"path": "/livez", "port": PROBE_PORT},
            "periodSeconds": 10,
            "timeoutSeconds": 5,
            "failureThreshold": 8,
        },
        "terminationMessagePolicy": "FallbackToLogsOnError",  # how lost data is recognised
        "volumeMounts": [
            {"name": "data", "mountPath": DATA_MOUNT},
            *([{"name": "tls", "mountPath": TLS_MOUNT, "readOnly": True}] if seen.bundle else []),
        ],
    }


def claim(seen: Observation, name: str) -> Object:
    storage, incarnation = seen.accepted.spec.storage or {}, seen.accepted.seats[name].incarnation
    spec: Object = {
        "accessModes": [storage.get("accessModes") or "ReadWriteOnce"],
        "resources": {"requests": {"storage": storage["volumeSizeRequest"]}},
    }
    if storage.get("volumeSizeLimit") not in (None, 0, "0"):
        spec["resources"]["limits"] = {"storage": storage["volumeSizeLimit"]}
    if storage.get("storageClassName"):
        spec["storageClassName"] = storage["storageClassName"]
    metadata = owned(seen.cluster, names.claim_name(name, incarnation))
    return {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": metadata, "spec": spec}


def service(cluster: Cluster) -> Object:
    return {
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": owned(cluster, cluster.name),
        "spec": {
            "clusterIP": "None",
            "publishNotReadyAddresses": True,  # members must find each other to become ready
            "selector": cluster.labels,
            "ports": [
                {"name": name, "port": port, "targetPort": port, "protocol": "TCP"}
                for name, port in (("client", CLIENT_PORT), ("peer", PEER_PORT))
            ],
        },
    }


def client_service(cluster: Cluster) -> Object:
    """By role too, since a learner passes the readiness probe before etcd 3.5.19."""
    port = {"name": "client", "port": CLIENT_PORT, "targetPort": CLIENT_PORT, "protocol": "TCP"}
    return {
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": owned(cluster, cluster.client_service_name),
        "spec": {
            "publishNotReadyAddresses": False,
            "selector": cluster.labels | {names.ROLE_LABEL: "voter"},
            "ports": [port],
        },
    }


def budget(cluster: Cluster, min_available: int) -> Object:
    return {
        "apiVersion": "policy/v1",
        "kind": "PodDisruptionBudget",
        "metadata": owned(cluster, cluster.name),
        "spec": {
            "minAvailable": min_available,
            "selector": {"matchLabels": cluster.labels | {names.ROLE_LABEL: "voter"}},
        },
    }


def roster_map(cluster: Cluster, roster: Roster) -> Object:
    return _config_map(cluster, cluster.roster_name, roster.to_data(cluster))


def tuning_map(cluster: Cluster, profile: str) -> Object:
    return _config_map(cluster, cluster.tuning_name, {"profile": profile})


def secret(cluster: Cluster, name: str, files: dict[str, str], source: str = "") -> Object:
    metadata = owned(cluster, name) | {"annotations": {names.SOURCE_ANNOTATION: source}}
    data = {key: base64.b64encode(text.encode()).decode() for key, text in files.items()}
    return {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": data}


def _config_map(cluster: Cluster, name: str, data: dict[str, str]) -> Object:
    metadata = owned(cluster, name)
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}


def owned(cluster: Cluster, name: str) -> Object:
    owner = {
        "apiVersion": names.API_VERSION,
        "kind": "EtcdCluster",
        "name": cluster.name,
        "uid": cluster.uid,
        "controller": True,
    }
    return {"name": name, "labels": cluster.labels, "ownerReferences": [owner]}
