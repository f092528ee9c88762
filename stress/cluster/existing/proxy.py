"""The API proxy in an existing cluster, whose CA will sign nothing for it."""

from stress.certificates import issue
from stress.clients.kube import CONFIG_MAPS, SERVICES, Object
from stress.cluster import deploy, manifests, proxying
from stress.cluster.existing import pods
from stress.cluster.existing.ownership import Creator
from stress.cluster.existing.testbed import ExistingTestbed
from stress.config.settings import Settings
from stress.errors import StressError
from stress.observer.protocol import PROXY_PORT
from stress.targets.target import Target
from stress.waiting import poll

ACCOUNT_FOLDER = "/var/run/secrets/kubernetes.io/serviceaccount"
REACH_S = 10.0
_TRUST = "etcd-stress-proxy-trust"


def objection(settings: Settings, deployment: Object) -> str | None:
    if reason := proxying.objection(settings, deployment):
        return reason
    mounts = manifests.operator_container(deployment, settings.target).get("volumeMounts") or []
    if any(each["mountPath"].startswith(ACCOUNT_FOLDER) for each in mounts):
        return "it needs the API proxy, whose CA can't be added to the operator's own token volume"
    return None


def provide(testbed: ExistingTestbed, creator: Creator, operator_namespace: str) -> str:
    """Make what the proxy needs, with a CA that only this operator trusts. Return its address."""
    kube, run = testbed.kube, testbed.name
    spec = {"selector": pods.OBSERVER_LABELS, "ports": [{"port": PROXY_PORT}]}
    creator.create(pods.manifest("v1", "Service", pods.PROXY, spec=spec), run)
    service = kube.get(SERVICES, run, pods.PROXY)
    root = poll(lambda: kube.get(CONFIG_MAPS, run, "kube-root-ca.crt"), 30)
    if not (service and root):
        raise StressError("the cluster does not publish its CA: run with --stress-no-proxy")
    address: str = service["spec"]["clusterIP"]
    own_ca, cluster_ca = issue(run, None), root["data"]["ca.crt"]
    files = proxying.files_for(address, own_ca, cluster_ca)
    creator.create(pods.manifest("v1", "Secret", pods.PROXY, stringData=files), run)
    both = {"ca.crt": f"{cluster_ca.strip()}\n{own_ca.certificate_pem()}"}
    creator.create(pods.manifest("v1", "ConfigMap", _TRUST, data=both), operator_namespace)
    return address


def turn_operator_to(
    testbed: ExistingTestbed, target: Target, deployment: Object, address: str
) -> Object:
    """Only if its pod can reach the proxy. Return the Deployment that then runs."""
    pod = deploy.operator_pods(testbed.kube, target)[0]
    if not poll(lambda: testbed.reaches(pod, address, PROXY_PORT), REACH_S, 0.5):
        why = "the operator's pod cannot reach it, as under a NetworkPolicy"
        testbed.lacks["proxy"] = f"it needs the API proxy, and {why}"
        testbed.warnings.append(f"there is no API proxy, since {why}")
        return deployment
    proxied = manifests.configured(deployment, target, (), proxying.variables_for(address))
    _trust_proxy(proxied, target)
    deploy.reconfigure(testbed.kube, target, proxied, (), {})
    return proxied


def _trust_proxy(deployment: Object, target: Target) -> None:
    """The volume that Kubernetes would add, but for its CA."""
    namespace = {"path": "namespace", "fieldRef": {"fieldPath": "metadata.namespace"}}
    sources = [
        {"serviceAccountToken": {"path": "token", "expirationSeconds": 3607}},
        {"configMap": {"name": _TRUST}},
        {"downwardAPI": {"items": [namespace]}},
    ]
    pod = deployment["spec"]["template"]["spec"]
    container = manifests.operator_container(deployment, target)
    volume = {"name": _TRUST, "projected": {"sources": sources}}
    mount = {"name": _TRUST, "mountPath": ACCOUNT_FOLDER, "readOnly": True}
    pod["volumes"] = [*(pod.get("volumes") or []), volume]
    container["volumeMounts"] = [*(container.get("volumeMounts") or []), mount]
