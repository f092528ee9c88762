"""Keeps pods from being scheduled, whatever controller makes them."""

from collections.abc import Sequence

from stress.clients.kube import NAMESPACES, PODS, Kind, KubeError
from stress.cluster.deploy import MANAGER
from stress.errors import StressError
from stress.scenario.stage import Stage
from stress.waiting import poll

ALL_PODS = "ALL"  # no pod has such a name

_API = "admissionregistration.k8s.io/v1"
_NAME = "etcd-stress-hold-down"
_PREFIX = "held.etcd-stress/"
_MESSAGE = "held down by etcd-stress"
_RULE = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"]}
_POLICY = {
    "matchConstraints": {"resourceRules": [{**_RULE, "resources": ["pods/binding"]}]},
    "validations": [
        {
            "expression": "!has(namespaceObject.metadata.annotations) || "
            f"!['{ALL_PODS}', request.name]"
            f".exists(name, ('{_PREFIX}' + name) in namespaceObject.metadata.annotations)",
            "message": _MESSAGE,
        }
    ],
}
_BINDING = {"policyName": _NAME, "validationActions": ["Deny"]}


def hold_scheduling(stage: Stage, pods: Sequence[str]) -> None:
    """Return once the API server is seen to refuse these pods a node."""
    for kind, plural, spec in (
        ("ValidatingAdmissionPolicy", "validatingadmissionpolicies", _POLICY),
        ("ValidatingAdmissionPolicyBinding", "validatingadmissionpolicybindings", _BINDING),
    ):
        body = {"apiVersion": _API, "kind": kind, "metadata": {"name": _NAME}, "spec": spec}
        stage.kube.apply(Kind(_API, plural), None, body, MANAGER)
    _annotate(stage, pods, "true")
    if not poll(lambda: all(_is_held(stage, pod.lower()) for pod in pods), 15):
        raise StressError("the API server does not enforce the policy that holds pods down")


def release_scheduling(stage: Stage, pods: Sequence[str]) -> None:
    _annotate(stage, pods, None)


def _annotate(stage: Stage, pods: Sequence[str], value: str | None) -> None:
    annotations = {_PREFIX + pod: value for pod in pods}
    stage.kube.patch(NAMESPACES, None, stage.namespace, {"metadata": {"annotations": annotations}})


def _is_held(stage: Stage, pod: str) -> bool:
    binding = {"metadata": {"name": pod}, "target": {"name": stage.testbed.nodes[0].name}}
    path = PODS.path(stage.namespace, pod, "binding")
    try:
        stage.kube.request("POST", path, binding, params={"dryRun": "All"})
    except KubeError as error:
        return _MESSAGE in str(error)
    return False
