"""Finds the members' image, labels, ports and data folder, from a first cluster of one."""

import re
from collections.abc import Mapping
from pathlib import PurePosixPath

from stress.clients.kube import PODS, Object
from stress.cluster.images.source import Images
from stress.cluster.kind import node_images
from stress.discovery.draft import Draft
from stress.errors import StressError
from stress.observer.objects import labels_of
from stress.observer.paths import dig
from stress.scenario import Resource, Scenario, diagnosis, processes
from stress.scenario.context import ScenarioContext
from stress.waiting import poll

NAME = "first-look"  # no operator has this in a label for a reason of its own
TIMEOUT_S = 90

_COMMAND = r"""
tr '\0' '\n' < "/proc/$1/cmdline"
tr '\0' '\n' < "/proc/$1/environ" | grep ^ETCD_LISTEN || true
"""
_DATABASE = "find \"/proc/$1/fd\" -lname '*/member/snap/db' -printf '%l\\n'"


def look_at_one(etcd: Scenario, draft: Draft, name: str = NAME, storage: bool = True) -> Object:
    """Ask for a cluster of one, and return its pod as soon as there is one."""
    context = etcd.context
    resource = Resource(context, name)
    resource.create(1, context.testbed.etcd_version, storage)

    def members_pod() -> Object | None:
        for pod in context.kube.list(PODS, context.namespace):
            owners = {each["kind"] for each in dig(pod, "metadata.ownerReferences") or []}
            if "Job" not in owners and name in pod["metadata"]["name"]:
                return pod
        return None

    if not (pod := poll(members_pod, TIMEOUT_S)):
        said = dig(resource.get(), "status.conditions") or "nothing"
        raise StressError(f"the operator made no pod for the sample. Its conditions say: {said}")
    _load_images(context, draft, pod)
    return pod


def describe(context: ScenarioContext, draft: Draft, pod: Object) -> None:
    name = pod["metadata"]["name"]
    draft.found("members.labels", labels_for(labels_of(pod), name), "From a member's pod.")
    containers = {each["name"]: each for each in pod["spec"]["containers"]}
    found = poll(
        lambda: processes.etcd_of(context.testbed, context.namespace, name), TIMEOUT_S, 0.3
    )
    if not found:
        why = diagnosis.why_stuck(context, [context.kube.get(PODS, context.namespace, name) or pod])
        raise StressError(f"no etcd ran in {name} within {TIMEOUT_S} s. {why}")
    container, etcd = found
    draft.found("members.container", container, "A process there has etcd's database open.")
    folder = PurePosixPath(etcd.run(_DATABASE).splitlines()[0]).parents[2]
    draft.found("members.data_dir", str(folder), "That database is under this folder.")
    command = etcd.run(_COMMAND)
    if re.search(r"listen.client.urls[=\n]https:", command, re.I):
        raise StressError("the sample asks for TLS. Give one without, and add TLS to the target.")
    for role, usual in (("client", 2379), ("peer", 2380)):
        if port := listening_port(command, role):
            draft.found(f"members.{role}_port", port, "From etcd's listen URLs.")
        else:
            draft.guess(f"members.{role}_port", usual, "etcd's default; its flags name none.")
    if request := dig(containers[container], "resources.requests.cpu"):
        draft.found("cpu_request", request, "From a member's pod.")
        draft.claim("cpu-request", "Members request CPU.")
    spec = pod["spec"]
    if spec.get("topologySpreadConstraints") or dig(spec, "affinity.podAntiAffinity"):
        draft.claim("spread", "Members' pods ask to be kept apart.")
    _allow_for_the_probe(draft, containers[container].get("readinessProbe"))


def labels_for(labels: Mapping[str, str], pod: str) -> dict[str, str]:
    """Those that name the cluster, and one that tells members from its other pods."""
    chosen = {
        key: value.replace(NAME, "{name}")
        for key, value in labels.items()
        if NAME in value and pod not in value and "revision" not in key and "hash" not in key
    }
    if not chosen:
        raise StressError(
            f"no label of the pod {pod} names its cluster, so clusters cannot be told apart. "
            "Have the operator add one."
        )
    plain = {key: value for key, value in labels.items() if value in ("etcd", "etcd-statefulset")}
    return chosen | plain


def listening_port(command: str, role: str) -> int | None:
    found = re.search(rf"listen.{role}.urls[=\n]\S*?:(\d+)(?:,|$)", command, re.I | re.M)
    return int(found[1]) if found else None


def image_template(image: str, version: str) -> str | None:
    """None unless it is an image of etcd at this version."""
    repository, _, tag = image.rpartition(":")
    if "etcd" not in repository or version.removeprefix("v") not in tag:
        return None
    tag = tag.replace(version, "{version}").replace(version.removeprefix("v"), "{bare_version}")
    return f"{repository}:{tag}"


def _load_images(context: ScenarioContext, draft: Draft, pod: Object) -> None:
    testbed, others = context.testbed, list(draft.get("images") or [])
    for container in (*pod["spec"].get("initContainers", []), *pod["spec"]["containers"]):
        image = container["image"]
        if template := image_template(image, testbed.etcd_version):
            draft.found("members.image", template, "From a member's pod.")
            testbed.ensure_etcd(image, testbed.etcd_version)
        elif image not in others:
            source = Images(testbed.engine.client, testbed.name).named(image)
            node_images.load(testbed.engine, testbed.nodes, {image: source})
            others.append(image)
            draft.found("images", others, "Members' pods use these too.")


def _allow_for_the_probe(draft: Draft, probe: Object | None) -> None:
    """From its settings. A limit that came from what was seen would excuse a defect."""
    if not probe:
        return
    period_s = probe.get("periodSeconds", 10)
    to_fail_s = period_s * probe.get("failureThreshold", 3)
    to_pass_s = probe.get("initialDelaySeconds", 0) + period_s
    if to_fail_s > 5:
        how = f"The default, and the {to_fail_s} s that the readiness probe takes to fail."
        draft.found("limits.status_lag_s", 15 + to_fail_s, how)
    if to_pass_s > 5:
        how = f"The default, and the {to_pass_s} s that the readiness probe takes to pass."
        draft.found("limits.unready_s", 10 + to_pass_s, how)
