"""Keeps pods from being scheduled, whatever controller makes them."""

from collections.abc import Sequence

from stress.clients.kube import ADMISSION_BINDINGS, ADMISSION_POLICIES, NAMESPACES, PODS, KubeError
from stress.cluster.deploy import MANAGER
from stress.errors import StressError
from stress.scenario.context import ScenarioContext
from stress.targets.templates import merge
from stress.waiting import poll

ALL_PODS = "ALL"  # no pod has such a name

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


def hold_scheduling(context: ScenarioContext, pods: Sequence[str]) -> None:
    """Return once the API server is seen to refuse these pods a node."""
    name, labels = f"{context.testbed.name}-hold-down", context.testbed.labels
    only_ours = {"matchConstraints": {"namespaceSelector": {"matchLabels": labels}}}
    binding = {"policyName": name, "validationActions": ["Deny"]}
    for kind, kind_name, spec in (
        (ADMISSION_POLICIES, "ValidatingAdmissionPolicy", merge(_POLICY, only_ours)),
        (ADMISSION_BINDINGS, "ValidatingAdmissionPolicyBinding", binding),
    ):
        body = {"apiVersion": kind.api_version, "kind": kind_name, "spec": spec}
        context.kube.apply(
            kind, None, body | {"metadata": {"name": name, "labels": labels}}, MANAGER
        )
    _annotate(context, pods, "true")
    if not poll(lambda: all(_is_held(context, pod.lower()) for pod in pods), 15):
        raise StressError("the API server does not enforce the policy that holds pods down")


def release_scheduling(context: ScenarioContext, pods: Sequence[str]) -> None:
    _annotate(context, pods, None)


def _annotate(context: ScenarioContext, pods: Sequence[str], value: str | None) -> None:
    annotations = {_PREFIX + pod: value for pod in pods}
    context.kube.patch(
        NAMESPACES, None, context.namespace, {"metadata": {"annotations": annotations}}
    )


def _is_held(context: ScenarioContext, pod: str) -> bool:
    binding = {"metadata": {"name": pod}, "target": {"name": "any-node"}}
    path = PODS.path(context.namespace, pod, "binding")
    try:
        context.kube.request("POST", path, binding, params={"dryRun": "All"})
    except KubeError as error:
        return _MESSAGE in str(error)
    return False
