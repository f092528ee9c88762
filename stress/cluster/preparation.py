"""Everything that can be made ready on the host, before a cluster exists."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace

from stress.clients.kube import Object
from stress.cluster import earlier_release, manifests, per_cluster, tools
from stress.cluster.engine import Engine
from stress.cluster.images.python_apps import PythonApps
from stress.cluster.images.source import Images
from stress.config.settings import Settings
from stress.errors import StressError


@dataclass(frozen=True)
class Prepared:
    node_image: str  # empty for an existing cluster
    built_node: bool
    observer_image: str
    python_image: str
    etcd_version: str
    pod_images: dict[str, str]  # the name that pods use, to the name on the host
    objects: list[Object]  # the operator's, ready to apply
    deployment: Object  # one of them; both are empty if there is no operator
    samples: list[Object]  # in that case, what each cluster would be made of
    earlier_objects: list[Object] = field(default_factory=list)  # of the release to upgrade from


def prepare(engine: Engine, settings: Settings, run_name: str) -> Prepared:
    target = settings.target
    images = Images(engine.client, run_name)
    apps = PythonApps(engine.client, images)
    # The quick steps that the user's own input can fail come first.
    if any(node.get("image") for node in settings.kind_config["nodes"]):
        raise StressError("the kind config names a node's image: use --stress-node-image instead")
    objects = manifests.render(target)
    deployment = manifests.operator_deployment(objects, target) if target.operator else {}
    container = manifests.operator_container(deployment, target) if target.operator else {}
    version = settings.etcd_version or images.default_etcd_version(target.members.image_for)
    samples = [] if target.operator else per_cluster.samples(target, version, images.python())
    if target.operator and target.operator.image:
        images.operator(target.operator.image)
    for name in filter(None, (settings.node_image, *target.local_images)):
        images.named(name)
    stock_etcd = target.members.image_for(version)
    wanted = set() if settings.existing else set(per_cluster.images_to_load(samples))
    pod_images = {name: images.tagged(name) for name in sorted(wanted - {stock_etcd})}
    with ThreadPoolExecutor(1) as pool:
        node_image = pool.submit(_node_image, images, settings)
        if target.operator:
            container["image"] = apps.operator() if target.operator.build else target.operator.image
        earlier = earlier_release.render(settings, images, apps)
        observer_image = apps.observer()
        pod_images[stock_etcd] = images.etcd(stock_etcd, version)
        if not (settings.etcd_version or settings.existing):
            also = images.beside_default_etcd(target.members.image_for, version)
            pod_images |= {name: images.tagged(name) for name in also}
    for used in manifests.containers_in([*objects, *earlier]):
        used["imagePullPolicy"] = "IfNotPresent"
        used["image"] = images.tagged(used["image"])
        pod_images[used["image"]] = used["image"]
    pod_images |= {name: name for name in (images.python(), *target.images)}
    # The earlier release may not know the arguments that are meant for this one.
    for release, given in ((objects, settings), (earlier, replace(settings, operator_args=()))):
        if release:
            _adapt(manifests.operator_deployment(release, target), given, engine)
    return Prepared(
        node_image=node_image.result(),
        built_node=not settings.existing and images.is_built_node(node_image.result()),
        observer_image=observer_image,
        python_image=images.python(),
        etcd_version=version,
        pod_images=pod_images,
        objects=objects,
        deployment=deployment,
        samples=samples,
        earlier_objects=earlier,
    )


def _adapt(deployment: Object, settings: Settings, engine: Engine) -> None:
    target = settings.target
    container = manifests.operator_container(deployment, target)
    manifests.probe_readiness_every_second(container)
    # The id makes a rebuilt image roll out, though its name is the same.
    env = {"ETCD_STRESS_IMAGE_ID": str(engine.client.images.get(container["image"]).id)}
    if target.failpoints:
        env["GOFAIL_HTTP"] = f":{target.failpoints.port}"
    args = [*target.required_operator.args, *settings.operator_args]
    deployment.update(manifests.configured(deployment, target, args, env))
    deployment["spec"].setdefault("replicas", 1)  # so that applying it undoes a scenario's scaling
    deployment["spec"]["strategy"] = {"type": "Recreate"}  # never two operators at once


def _node_image(images: Images, settings: Settings) -> str:
    if settings.existing:
        return ""
    tools.tool_path("kind")
    return settings.node_image or images.node()
