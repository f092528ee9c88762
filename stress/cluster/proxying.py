"""Sends the operator's calls through the API proxy, with no change to its image."""

from stress.certificates import Issued, issue
from stress.clients.kube import Object
from stress.cluster import manifests
from stress.config.settings import Settings
from stress.observer.protocol import API_SERVER_CA, PROXY_CERTIFICATE, PROXY_PORT
from stress.targets.target import Target

HOST_VARIABLE, PORT_VARIABLE = "KUBERNETES_SERVICE_HOST", "KUBERNETES_SERVICE_PORT"


def objection(settings: Settings, deployment: Object) -> str | None:
    """Why this run has no proxy."""
    if reason := settings.target.lacks_operator():
        return reason
    if not settings.proxy:
        return "it needs the API proxy, which --stress-no-proxy leaves out"
    variables = manifests.operator_container(deployment, settings.target).get("env") or []
    if any(each["name"] == HOST_VARIABLE for each in variables):
        return f"it needs the API proxy, and the operator's manifests set {HOST_VARIABLE}"
    return None


def account_of(deployment: Object, target: Target) -> str:
    pod = deployment["spec"]["template"]["spec"]
    name = pod.get("serviceAccountName") or pod.get("serviceAccount") or "default"
    return f"system:serviceaccount:{target.required_operator.namespace}:{name}"


def files_for(address: str, issuer: Issued, api_server_ca: str) -> dict[str, str]:
    """What the proxy's folder holds."""
    own = issue("etcd-stress API proxy", issuer, ["server"], ips=[address])
    return {PROXY_CERTIFICATE: own.certificate_pem() + own.key_pem(), API_SERVER_CA: api_server_ca}


def variables_for(address: str) -> dict[str, str]:
    """In-cluster clients follow these, and a pod's own win over the kubelet's."""
    return {HOST_VARIABLE: address, PORT_VARIABLE: str(PROXY_PORT)}
