"""Renders a target's manifests, and points its Deployment at what this run tests."""

import copy
import json
import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence

import yaml

from stress.clients.kube import Object
from stress.cluster import programs, tools
from stress.config.userfile import read_text
from stress.errors import StressError
from stress.targets.target import Target

_NO_CLUSTER = {"KUBECONFIG": os.devnull}
_MAX_BYTES = 16 * 2**20  # a CRD that embeds a pod template takes half a MiB


def render(target: Target) -> list[Object]:
    install = target.install
    texts = {str(path): read_text(path, _MAX_BYTES) for path in install.manifests}
    if install.kustomize:
        texts[str(install.kustomize)] = programs.run(
            tools.tool_path("kubectl"), "kustomize", install.kustomize, env=_NO_CLUSTER
        )
    if install.helm:
        with tempfile.NamedTemporaryFile("w") as values:
            json.dump(install.helm.values, values)
            values.flush()
            texts[str(install.helm.chart)] = programs.run(
                *(tools.tool_path("helm"), "template", target.operator.deployment),
                *(install.helm.chart, "--include-crds", "--values", values.name),
                f"--namespace={target.operator.namespace}",
                env=_NO_CLUSTER,
            )
    return [item for source, text in texts.items() for item in _objects(source, text)]


def operator_deployment(objects: Sequence[Object], target: Target) -> Object:
    deployments = {o["metadata"]["name"]: o for o in objects if o["kind"] == "Deployment"}
    if target.operator.deployment not in deployments:
        raise StressError(
            f"the target's manifests have no Deployment {target.operator.deployment}. "
            f"Set `operator.deployment` to one of: {', '.join(deployments) or 'none found'}."
        )
    return deployments[target.operator.deployment]


def operator_container(deployment: Object, target: Target) -> Object:
    containers = {c["name"]: c for c in deployment["spec"]["template"]["spec"]["containers"]}
    if target.operator.container not in containers:
        raise StressError(
            f"the operator's Deployment has no container {target.operator.container}. "
            f"Set `operator.container` to one of: {', '.join(containers)}."
        )
    container: Object = containers[target.operator.container]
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


def probe_readiness_every_second(container: Object) -> None:
    """kubebuilder's probe first runs after 5 s, then every 10: each restart would wait for it."""
    if probe := container.get("readinessProbe"):
        patience_s = probe.get("periodSeconds", 10) * probe.get("failureThreshold", 3)
        probe.update(initialDelaySeconds=0, periodSeconds=1, failureThreshold=patience_s)


def containers_in(objects: Sequence[Object]) -> Iterator[Object]:
    for item in objects:
        if item["kind"] in ("Deployment", "StatefulSet", "DaemonSet", "Job"):
            pod = item["spec"]["template"]["spec"]
            yield from (*(pod.get("initContainers") or []), *pod["containers"])


def _objects(source: str, text: str) -> list[Object]:
    try:
        documents = [document for document in yaml.safe_load_all(text) if document]
    except yaml.YAMLError as error:
        raise StressError(f"{source} is not valid YAML: {error}") from None
    for document in documents:
        if not isinstance(document, dict) or not {"apiVersion", "kind", "metadata"} <= set(
            document
        ):
            raise StressError(f"{source} holds something that is not a Kubernetes object")
        if not isinstance(document["metadata"], dict) or "name" not in document["metadata"]:
            raise StressError(f"{source} holds a {document['kind']} with no `metadata.name`")
    return documents
