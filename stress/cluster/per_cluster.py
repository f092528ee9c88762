"""The chart or manifests of a target that has no operator, which each cluster gets afresh."""

from collections.abc import Iterator, Sequence

from stress.clients.blocking import BlockingKube
from stress.clients.kube import Object
from stress.cluster import deploy, helm, manifests
from stress.errors import StressError
from stress.targets.objects import title
from stress.targets.resource import ResourceSection
from stress.targets.target import Target
from stress.targets.templates import cluster_values, fill

_NAME, _NAMESPACE = "etcd", "etcd-stress-sample"


def split(target: Target) -> tuple[ResourceSection, list[Object]]:
    """The resource, with what `install` says of it beneath its `base`, and the other objects."""
    resource = target.resource
    if target.operator:
        return resource, []
    if target.is_chart:
        return resource.based_on(target.install.values), []
    objects, wanted = manifests.plain_objects(target), f"{resource.kind}/{resource.name}"
    for item in objects:
        if title(item) == wanted:
            return resource.based_on(item), [other for other in objects if other is not item]
    raise StressError(
        f"the target's manifests have no {wanted}, only {', '.join(map(title, objects))}. "
        "Set `resource.kind` and `resource.name` to the one that holds the size, with {name} in "
        "its name. If they install an operator, add the `operator` section."
    )


def samples(target: Target, version: str, python_image: str) -> list[Object]:
    """What a cluster would be made of, with volumes and without, hooks included."""
    resource, others = split(target)
    size = next(filter(target.strategy.allows_size, range(3, 100)), 1)
    objects: list[Object] = fill(others, **cluster_values(_NAME, _NAMESPACE, version, python_image))
    for storage in (True, False) if resource.storage else (True,):
        body = resource.manifest(
            _NAME, _NAMESPACE, size, version, storage, python_image=python_image
        )
        if not target.is_chart:
            objects.append(body)
            continue
        for upgrade in (False, True):
            objects += helm.template(target.install.charts[0], _NAME, _NAMESPACE, body, upgrade)
    for item in objects:
        if item["metadata"].get("namespace") not in (None, "", _NAMESPACE):
            raise StressError(
                f"the target's {title(item)} names the namespace {item['metadata']['namespace']}, "
                "but each scenario has its own: remove its `metadata.namespace`"
            )
    return objects


def images_to_load(objects: Sequence[Object]) -> Iterator[str]:
    for container in manifests.containers_in(objects):
        image = container["image"]
        is_latest = image.endswith(":latest") or ":" not in image.rpartition("/")[2]
        if (container.get("imagePullPolicy") or ("Always" if is_latest else "")) == "Always":
            raise StressError(
                f"the container {container['name']} would always pull {image}, and kind's nodes "
                "reach no registry: set its `imagePullPolicy` to IfNotPresent"
            )
        yield image


def require_namespaced(kube: BlockingKube, objects: Sequence[Object]) -> None:
    """Anything else would outlive its scenario, and clash with the next."""
    for api_version, kind in dict.fromkeys((item["apiVersion"], item["kind"]) for item in objects):
        served = deploy.served_kind(kube, api_version, kind)
        if not (served and served[1]):
            why = "belongs to no namespace" if served else "the cluster does not serve"
            raise StressError(
                f"each cluster of the target would make a {kind}, which {why}. "
                "Remove it from the manifests, or turn it off in the chart's values."
            )
