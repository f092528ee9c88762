"""Puts the operator and the observer into an existing cluster. The reaper takes them out."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from stress import progress
from stress.clients.kube import KubeError
from stress.cluster import cleanup, deploy, engine, manifests, per_cluster, proxying, tools
from stress.cluster.existing import observing, ownership, pods, proxy, registry, survey, warm_up
from stress.cluster.existing.testbed import ExistingTestbed
from stress.cluster.kind.lifecycle import new_name, reaped
from stress.cluster.preparation import Prepared, prepare
from stress.cluster.testbed import Environment
from stress.config.settings import ExistingCluster, Settings
from stress.errors import StressError

NO_NODE_ACCESS = "it acts on a node, which the harness never does on an existing cluster"
NO_HOLDS = (
    "it holds pods down with a ValidatingAdmissionPolicy, which this cluster lacks or this "
    "context may not manage"
)
_NO_BUDGET: Environment = {"cluster": "existing", "cpus": None, "cpu_mode": None, "cgroup": None}


@contextmanager
def running(settings: Settings, cluster: ExistingCluster) -> Iterator[ExistingTestbed]:
    name = new_name()
    with reaped(name), ExitStack() as stack:
        testbed = ExistingTestbed(
            name,
            engine.connect(),
            labels={ownership.RUN_LABEL: name},
            lacks={"node_access": NO_NODE_ACCESS},
            observer_rules=pods.scenario_rules(settings.target),
        )
        stack.callback(testbed.close)
        cleanup.state_folder(name).mkdir(mode=0o700, parents=True)
        cluster.kubeconfig.write_copy(testbed.kubeconfig)
        progress.say(f"using the context {cluster.kubeconfig.context}, as the run {name}")
        try:
            _survey(testbed, settings, cluster)
            _equip(testbed, settings, cluster)
            testbed.environment = {**_NO_BUDGET, **testbed.under_test(settings)}
        except KubeError as error:
            raise StressError(f"the context {cluster.kubeconfig.context}: {error}") from None
        stack.callback(progress.say, f"removing {name} from the cluster")
        yield testbed


def _survey(testbed: ExistingTestbed, settings: Settings, cluster: ExistingCluster) -> None:
    kube, target = testbed.kube, settings.target
    survey.require_entry(kube, cluster.kubeconfig)
    if target.operator:
        survey.require_room(kube, target, manifests.render(target))
    survey.require_volumes(kube, target)
    testbed.usable_nodes = len(survey.usable_nodes(kube))


def _equip(testbed: ExistingTestbed, settings: Settings, cluster: ExistingCluster) -> None:
    kube, target = testbed.kube, settings.target
    tools.tool_path("kubectl")
    prepared, observer_image = _publish(testbed, settings, cluster.registry)
    testbed.python_image = observer_image
    creator = ownership.Creator(kube, testbed.name)
    deployment, account = prepared.deployment, ""
    if objection := proxy.objection(settings, deployment):
        testbed.lacks["proxy"] = objection
    else:
        account = proxying.account_of(deployment, target)
    if operator := target.operator:
        with progress.step(f"starting the operator ({target.name}) and the observer"):
            # Its namespace comes first, so of two runs that start together only one goes on.
            for item in deploy.in_order(target, prepared.objects):
                creator.create(item, operator.namespace)
            deploy.discover(kube, target.resource.api_version, target.resource.kind)
            address = observing.start(testbed, creator, observer_image, operator.namespace, account)
            deploy.wait_until_working(kube, target)
            if address:
                deployment = proxy.turn_operator_to(testbed, target, deployment, address)
    else:
        per_cluster.require_namespaced(kube, prepared.samples)
        with progress.step("starting the observer"):
            observing.start(testbed, creator, observer_image, "")
    etcd = testbed.etcd_as_pulled(target.members.image_for(prepared.etcd_version))
    with progress.step(f"pulling {etcd} on the nodes"):
        if trouble := warm_up.pull_everywhere(kube, testbed.name, etcd):
            testbed.warnings.append(f"members may not start, as {etcd} was not pulled: {trouble}")
    if all(survey.may_own(kube, kind) for kind in ownership.HOLD_KINDS):
        for kind in ownership.HOLD_KINDS:
            ownership.note_kind(testbed.name, kind)
    else:
        testbed.lacks["scheduling_holds"] = NO_HOLDS
    testbed.etcd_version = prepared.etcd_version
    testbed.deployment = deployment
    testbed.custom_kinds = manifests.custom_kinds(prepared.objects)


def _publish(testbed: ExistingTestbed, settings: Settings, host: str) -> tuple[Prepared, str]:
    """Return manifests that name the images in the registry, and the observer's image there."""
    target, docker = settings.target, testbed.engine
    if target.has_setting("etcd_repository"):
        testbed.etcd_repository = registry.repository(host, "etcd")
        flags = target.setting_args(etcd_repository=testbed.etcd_repository)
        settings = replace(settings, operator_args=(*flags, *settings.operator_args))
    else:
        testbed.warnings.append(
            "the target has no `settings.etcd_repository`, so the nodes must be able to pull "
            f"{target.members.image}"
        )
    prepared = prepare(docker, settings, testbed.name)
    etcd = target.members.image_for(prepared.etcd_version)
    testbed.ensure_etcd(etcd, prepared.etcd_version)
    observer_image = registry.push(docker, host, prepared.observer_image)
    if not target.operator:
        return prepared, observer_image
    operator = manifests.operator_container(prepared.deployment, target)
    user = docker.client.images.get(operator["image"]).attrs["Config"].get("User") or ""
    for container in manifests.containers_in(prepared.objects):
        container["image"] = registry.push(docker, host, container["image"])
    pods.add_freezer(prepared.deployment, target, observer_image, user)
    return prepared, observer_image
