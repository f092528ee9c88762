"""Renders a target's manifests, and points its Deployment at what this run tests."""

import copy
import os
from collections.abc import Iterator, Mapping, Sequence

from stress.clients.kube import Kind, Object
from stress.cluster import helm, programs, tools
from stress.errors import StressError
from stress.observer.paths import dig
from stress.targets.objects import parse_objects, read_objects
from stress.targets.target import Target
from stress.targets.templates import fill, image_values

_NO_CLUSTER = {"KUBECONFIG": os.devnull}
_POD_SPECS = {
    **dict.fromkeys(("Deployment", "StatefulSet", "DaemonSet", "Job"), "spec.template.spec"),
    "CronJob": "spec.jobTemplate.spec.template.spec",
    "Pod": "spec",
}
_YET_TO_BUILD = "etcd-stress/operator:unbuilt"


def plain_objects(target: Target) -> list[Object]:
    """Those of its files and its kustomization."""
    install = target.install
    files = [path for path in install.manifests if path not in install.charts]
    objects = [item for file in files for item in read_objects(file)]
    if install.kustomize:
        kubectl = tools.tool_path("kubectl")
        text = programs.run(kubectl, "kustomize", install.kustomize, env=_NO_CLUSTER)
        objects += parse_objects(str(install.kustomize), text)
    return objects


def render(target: Target) -> list[Object]:
    """What installs the operator. Nothing, if there is none."""
    install, operator = target.install, target.operator
    if not operator:
        return []
    objects = plain_objects(target)
    values = fill(install.values, **image_values(operator.image or _YET_TO_BUILD))
    for chart in install.charts:
        rendered = helm.template(chart, operator.deployment, operator.namespace, values)
        objects += filter(helm.is_installed, rendered)
    return objects


def custom_kinds(objects: Sequence[Object]) -> list[Kind]:
    """The namespaced kinds that the CRDs among them define."""
    kinds = []
    for spec in (item["spec"] for item in objects if item["kind"] == "CustomResourceDefinition"):
        served = [version for version in spec["versions"] if version.get("served")]
        if served and spec["scope"] == "Namespaced":
            version = max(served, key=lambda each: bool(each.get("storage")))
            kinds.append(Kind(f"{spec['group']}/{version['name']}", spec["names"]["plural"]))
    return kinds


def operator_deployment(objects: Sequence[Object], target: Target) -> Object:
    deployments = {o["metadata"]["name"]: o for o in objects if o["kind"] == "Deployment"}
    if target.required_operator.deployment not in deployments:
        raise StressError(
            f"the target's manifests have no Deployment {target.required_operator.deployment}. "
            f"Set `operator.deployment` to one of: {', '.join(deployments) or 'none found'}."
        )
    return deployments[target.required_operator.deployment]


def operator_container(deployment: Object, target: Target) -> Object:
    containers = {c["name"]: c for c in deployment["spec"]["template"]["spec"]["containers"]}
    if target.required_operator.container not in containers:
        raise StressError(
            f"the operator's Deployment has no container {target.required_operator.container}. "
            f"Set `operator.container` to one of: {', '.join(containers)}."
        )
    container: Object = containers[target.required_operator.container]
    return container


def configured(
    deployment: Object, target: Target, args: Sequence[str], env: Mapping[str, str]
) -> Object:
    """A copy with more arguments, which come last so that they win, and more variables."""
    deployment = copy.deepcopy(deployment)
    container = operator_container(deployment, target)
    container["args"] = [*(container.get("args") or []), *args]
    kept = [variable for variable in container.get("env") or [] if variable["name"] not in env]
    container["env"] = [*kept, *({"name": name, "value": value} for name, value in env.items())]
    return deployment


def with_variables(
    objects: Sequence[Object], target: Target, env: Mapping[str, str]
) -> list[Object]:
    """The same objects, with these added to the operator's Deployment."""
    deployment = operator_deployment(objects, target) if env else None
    return [configured(each, target, (), env) if each is deployment else each for each in objects]


def probe_readiness_every_second(container: Object) -> None:
    """kubebuilder's probe first runs after 5 s, then every 10: each restart would wait for it."""
    if probe := container.get("readinessProbe"):
        patience_s = probe.get("periodSeconds", 10) * probe.get("failureThreshold", 3)
        probe.update(initialDelaySeconds=0, periodSeconds=1, failureThreshold=patience_s)


def containers_in(objects: Sequence[Object]) -> Iterator[Object]:
    for item in objects:
        if pod := dig(item, _POD_SPECS.get(item["kind"], "")):
            yield from (*(pod.get("initContainers") or []), *pod["containers"])
