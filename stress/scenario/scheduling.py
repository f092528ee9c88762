"""Keeps pods from being scheduled, whatever controller makes them."""

import secrets
from collections.abc import Callable, Mapping, Sequence

from stress.clients.kube import ADMISSION_BINDINGS, ADMISSION_POLICIES, NAMESPACES, PODS, KubeError
from stress.cluster.deploy import MANAGER
from stress.errors import StressError
from stress.scenario.context import ScenarioContext
from stress.targets.templates import merge
from stress.waiting import poll

ALL_PODS = "ALL"  # no pod has such a name

_PREFIX = "held.etcd-stress/"
_STRANGERS = "all-but.etcd-stress/"  # its value lists the pods that are not held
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
        },
        {
            "expression": "!has(namespaceObject.metadata.annotations) || "
            f"namespaceObject.metadata.annotations.all(key, !key.startsWith('{_STRANGERS}') || "
            "request.name in namespaceObject.metadata.annotations[key].split(' '))",
            "message": _MESSAGE,
        },
    ],
}


def hold_scheduling(context: ScenarioContext, pods: Sequence[str]) -> None:
    """Return once the API server is seen to refuse these pods a node."""
    _hold(context, {_PREFIX + pod: "true" for pod in pods}, [pod.lower() for pod in pods])


def release_scheduling(context: ScenarioContext, pods: Sequence[str]) -> None:
    _annotate(context, dict.fromkeys(_PREFIX + pod for pod in pods))


def hold_successors(context: ScenarioContext, pods: Sequence[str]) -> Callable[[], None]:
    """Hold these pods and any with a new name, which may be a successor. Return the release."""
    names = {pod["metadata"]["name"] for pod in context.kube.list(PODS, context.namespace)}
    key = _STRANGERS + secrets.token_hex(4)
    _hold(context, {key: " ".join(sorted(names - set(pods)))}, pods)
    return lambda: _annotate(context, {key: None})


def _hold(context: ScenarioContext, annotations: Mapping[str, str], pods: Sequence[str]) -> None:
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
    _annotate(context, annotations)
    if not poll(lambda: all(_is_held(context, pod) for pod in pods), 15):
        raise StressError("the API server does not enforce the policy that holds pods down")


def _annotate(context: ScenarioContext, annotations: Mapping[str, str | None]) -> None:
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
