"""The harness's own pods and rights in an existing cluster, as manifests."""

from stress.clients.kube import Object
from stress.cluster import manifests
from stress.observer import node_sampler
from stress.observer.protocol import PROXY_FOLDER
from stress.targets.target import Target

OBSERVER = "observer"
SAMPLER = "sampler"
FREEZER = "etcd-stress-freezer"
PROXY = "proxy"
OBSERVER_LABELS = {"etcd-stress/role": OBSERVER}
SOCKET = "/tmp/observer.sock"

_RBAC = "rbac.authorization.k8s.io"
_NOBODY = 65532
_CONFINED = {
    "allowPrivilegeEscalation": False,
    "readOnlyRootFilesystem": True,
    "capabilities": {"drop": ["ALL"]},
    "seccompProfile": {"type": "RuntimeDefault"},
}
UNPRIVILEGED = {**_CONFINED, "runAsNonRoot": True, "runAsUser": _NOBODY, "runAsGroup": _NOBODY}
_TOKEN = {
    "name": node_sampler.TOKEN_VARIABLE,
    "valueFrom": {"secretKeyRef": {"name": SAMPLER, "key": "token"}},
}


def manifest(api_version: str, kind: str, name: str, **fields: object) -> Object:
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, **fields}


def rule(api_version: str, plural: str, *verbs: str) -> Object:
    group = api_version.rpartition("/")[0]
    return {"apiGroups": [group], "resources": [plural], "verbs": list(verbs)}


def pod_rules() -> list[Object]:
    return [rule("v1", "pods", "list", "watch")]


def scenario_rules(target: Target) -> list[Object]:
    of_resource = rule(target.resource.api_version, target.resource.plural, "list", "watch")
    return [
        *pod_rules(),
        rule("policy/v1", "poddisruptionbudgets", "list", "watch"),
        *([] if target.is_chart else [of_resource]),
        *([rule("v1", "secrets", "get")] if target.reads_secrets else []),
    ]


def observer_rights(run: str, rules: list[Object]) -> list[Object]:
    """For one namespace. The observer has no right in the cluster as a whole."""
    name = f"{run}-{OBSERVER}"
    account = {"kind": "ServiceAccount", "name": OBSERVER, "namespace": run}
    role = {"apiGroup": _RBAC, "kind": "Role", "name": name}
    return [
        manifest(f"{_RBAC}/v1", "Role", name, rules=rules),
        manifest(f"{_RBAC}/v1", "RoleBinding", name, roleRef=role, subjects=[account]),
    ]


def observer(run: str, image: str, with_samplers: bool, proxy_for: str = "") -> Object:
    """Only those who may exec into it can drive it. Its one port is the API proxy's."""
    container: Object = {
        "name": OBSERVER,
        "image": image,
        "args": [f"--socket={SOCKET}", "--in-cluster", *[f"--samplers={run}"] * with_samplers],
        "env": [_TOKEN] * with_samplers,
        "resources": {"requests": {"cpu": "250m", "memory": "128Mi"}},
        "securityContext": UNPRIVILEGED,
        "volumeMounts": [{"name": "socket", "mountPath": "/tmp"}],
    }
    spec: Object = {
        "serviceAccountName": OBSERVER,
        "enableServiceLinks": False,
        "terminationGracePeriodSeconds": 1,
        "containers": [container],
        "volumes": [{"name": "socket", "emptyDir": {}}],
    }
    if proxy_for:
        container["args"].append(f"--proxy-for={proxy_for}")
        container["volumeMounts"].append({"name": PROXY, "mountPath": PROXY_FOLDER})
        spec["volumes"].append({"name": PROXY, "secret": {"secretName": PROXY}})
    pod = manifest("v1", "Pod", OBSERVER, spec=spec)
    pod["metadata"]["labels"] = dict(OBSERVER_LABELS)
    pod["metadata"]["annotations"] = {"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"}
    return pod


def samplers(image: str, run_labels: dict[str, str]) -> Object:
    """Pod security is never relaxed for them: where it refuses their mount, the run has none."""
    labels = dict([node_sampler.LABEL], **run_labels)
    address = {"name": "POD_IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}}
    container = {
        "name": SAMPLER,
        "image": image,
        "command": ["python3", "-m", node_sampler.__name__, "/host/cgroup", "$(POD_IP)"],
        "env": [address, _TOKEN],
        "resources": {"requests": {"cpu": "50m", "memory": "32Mi"}},
        "securityContext": UNPRIVILEGED,
        "readinessProbe": {"tcpSocket": {"port": node_sampler.PORT}, "periodSeconds": 1},
        "volumeMounts": [{"name": "cgroups", "mountPath": "/host/cgroup", "readOnly": True}],
    }
    pod = {
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "terminationGracePeriodSeconds": 1,
        "containers": [container],
        "volumes": [{"name": "cgroups", "hostPath": {"path": "/sys/fs/cgroup"}}],
    }
    template = {"metadata": {"labels": labels}, "spec": pod}
    spec = {"selector": {"matchLabels": labels}, "template": template}
    return manifest("apps/v1", "DaemonSet", SAMPLER, spec=spec)


def add_freezer(deployment: Object, target: Target, image: str, image_user: str) -> None:
    """Add an idle container from which the operator can be signalled, as its own user.

    `image_user` is the USER of the operator's image. The operator's CPU and memory figures
    include this container.
    """
    pod = deployment["spec"]["template"]["spec"]
    own = manifests.operator_container(deployment, target).get("securityContext") or {}
    user = image_user.partition(":")[0] or "0"
    identity = {"runAsUser": int(user) if user.isdecimal() else _NOBODY}
    for context in (pod.get("securityContext") or {}, own):
        identity |= {key: context[key] for key in ("runAsUser", "runAsNonRoot") if key in context}
    pod["shareProcessNamespace"] = True
    pod["containers"].append(
        {
            "name": FREEZER,
            "image": image,
            "command": ["python3", "-I", "-S", "-c", "import signal; signal.pause()"],
            "securityContext": _CONFINED | identity,
        }
    )
