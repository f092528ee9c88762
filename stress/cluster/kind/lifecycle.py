"""Brings a cluster up with the operator and the observer in it, and takes it down."""

import os
import platform
import secrets
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace

import docker

from stress import progress
from stress.clients.kube import NAMESPACES, NODES, PODS, KubeError
from stress.cluster import cache, cleanup, deploy, engine, manifests, per_cluster, proxying
from stress.cluster.kind import (
    cpu_budget,
    cpu_weight,
    creation,
    network,
    node_images,
    observer_container,
    storage,
)
from stress.cluster.kind.testbed import KindTestbed
from stress.cluster.node import nodes_of
from stress.cluster.preparation import Prepared, prepare
from stress.cluster.reaper import Reaper
from stress.cluster.testbed import SCENARIO_LABEL, Environment, Testbed
from stress.config.settings import Settings
from stress.errors import StressError
from stress.locks import try_lock
from stress.waiting import poll

LENT_VARIABLE = "ETCD_STRESS_CLUSTER"

_RUN_VARIABLE = "ETCD_STRESS_RUN"
_PROCESSOR = r"sed -n '/^model name/{s/^[^:]*: //p;q}' /proc/cpuinfo"  # arm64 names none

# Files in a cluster's state folder.
_CORES = "cores"  # what the nodes could use before any limit
_SHAPE = "shape"  # a digest of what can't change without a new cluster
_IN_USE = "in-use"  # left by a run that was killed


def new_name() -> str:
    return f"etcd-stress-{secrets.token_hex(3)}"


@contextmanager
def reaped(name: str, *, borrowed: bool = False) -> Iterator[None]:
    try:
        reaper = Reaper(name, borrowed)
    except OSError as error:
        raise StressError(f"cannot use the cache: {error}. Set ETCD_STRESS_CACHE.") from None
    try:
        yield
    except docker.errors.DockerException as error:
        raise StressError(f"Docker failed: {error}. Try `etcd-stress doctor`.") from None
    except (KubeError, OSError) as error:
        raise StressError(f"{error}. Try `etcd-stress doctor`.") from None
    finally:
        reaper.finish()


@contextmanager
def lent(settings: Settings) -> Iterator[str]:
    """A cluster for child runs, which take it by `--stress-reuse` and its name in LENT_VARIABLE."""
    with running(replace(settings, keep=False, reuse=False, proxy=False), claim=False) as testbed:
        yield testbed.name


@contextmanager
def running(
    settings: Settings, *, may_unpack: bool = False, claim: bool = True
) -> Iterator[Testbed]:
    with ExitStack() as stack:
        kept = _claim_kept(stack, may_create=settings.keep) if settings.reuse else None
        name = kept or new_name()
        stack.enter_context(reaped(name, borrowed=bool(kept)))
        testbed = KindTestbed(name, engine.connect(may_unpack=may_unpack))
        stack.callback(testbed.close)
        prepared = prepare(testbed.engine, settings, name)
        if kept:
            _revisit(testbed, settings, prepared)
        else:
            cleanup.state_folder(name).mkdir(mode=0o700, parents=True)
            engine.note_in(cleanup.state_folder(name), testbed.engine)
            if claim:
                _claim(stack, name)
            _create(testbed, settings, prepared)
        _equip(testbed, settings, prepared)
        testbed.environment = _describe(testbed, settings, prepared)
        in_use = cleanup.state_folder(name) / _IN_USE
        if claim:
            in_use.touch()
        if settings.target.operator and name in cleanup.kept_clusters():
            stack.callback(_leave_as_installed, testbed, settings, prepared)
        yield testbed
        in_use.unlink(missing_ok=True)


def _leave_as_installed(testbed: Testbed, settings: Settings, prepared: Prepared) -> None:
    """A kept cluster's operator goes on without the proxy, and without a scenario's flags."""
    if not testbed.breakdown():
        with suppress(StressError, KubeError):  # the next run installs it again
            deploy.reconfigure(testbed.kube, settings.target, prepared.deployment, (), {})


def set_budget(testbed: Testbed, cpus: float, mode: str, part: tuple[int, int] = (0, 1)) -> None:
    """Limit a running cluster's CPU, up or down. `part` is which of how many clusters it is."""
    available = cpu_budget.parse_cores((cleanup.state_folder(testbed.name) / _CORES).read_text())
    cpu_budget.limit(testbed.engine.client, testbed.nodes, available, cpus, mode, part)
    cpu_weight.set_weight(testbed.engine, testbed.nodes, cpu_weight.HIGHEST)


def _create(testbed: Testbed, settings: Settings, prepared: Prepared) -> None:
    created = threading.Event()

    def preload() -> None:
        """kubeadm spends much of its time waiting. What fails here, `_equip` does again."""
        while not created.wait(0.25):
            with suppress(StressError, OSError):
                nodes = nodes_of(testbed.engine.client, testbed.name)
                if len(nodes) == len(settings.kind_config["nodes"]):
                    cpu_weight.set_weight(testbed.engine, nodes, cpu_weight.HIGHEST)
                    if creation.may_enter(testbed.engine, nodes):
                        nodes[0].shell("ctr --connect-timeout=2s version")
                        node_images.load(testbed.engine, nodes, prepared.pod_images)
                        return

    with progress.step(f"creating the kind cluster {testbed.name}"), ThreadPoolExecutor(1) as pool:
        pool.submit(preload)
        try:
            creation.create(
                testbed.engine,
                testbed.name,
                settings.kind_config,
                prepared.node_image,
                prepared.built_node,
                testbed.kubeconfig,
            )
        finally:
            created.set()
        for node in testbed.nodes:
            network.seal(node, creation.service_subnet(settings.kind_config))
        network.replace_dns(testbed.kube)
        storage.replace_storage_class(testbed.kube)
        network.connect_pods(testbed.kube, testbed.nodes)
    cores = cpu_budget.read(testbed.nodes[0]).cores
    (cleanup.state_folder(testbed.name) / _CORES).write_text(cpu_budget.listed(cores))
    (cleanup.state_folder(testbed.name) / _SHAPE).write_text(_shape(settings, prepared))


def _shape(settings: Settings, prepared: Prepared) -> str:
    return cache.digest(settings.kind_config, prepared.node_image, creation.VOLUME_FOLDER)


def _revisit(testbed: Testbed, settings: Settings, prepared: Prepared) -> None:
    progress.say(f"reusing the kind cluster {testbed.name}")
    if not testbed.nodes:
        raise StressError(
            f"the kept cluster {testbed.name} is not running. "
            "Run `etcd-stress down`, then `etcd-stress up`."
        )
    state = cleanup.state_folder(testbed.name)
    if (state / _SHAPE).read_text() != _shape(settings, prepared):
        raise StressError(
            f"the kept cluster {testbed.name} has another kind config or node image, or an "
            "older etcd-stress made it. Give the ones that it was made with, "
            "or run `etcd-stress down`."
        )
    cleanup.remove_helpers(testbed.engine.client, testbed.name)
    for node in testbed.nodes:
        node.resume()
    for node in testbed.nodes:  # a stock node that restarted has its default route again
        network.seal(node, creation.service_subnet(settings.kind_config))
    network.connect_pods(testbed.kube, testbed.nodes)
    if (state / _IN_USE).exists():
        _heal_leftover_faults(testbed, settings)
    left = [ns["metadata"]["name"] for ns in testbed.kube.list(NAMESPACES, None, SCENARIO_LABEL)]
    for namespace in left:
        testbed.kube.delete(NAMESPACES, None, namespace)
    # Only pods would take CPU from this run. An empty namespace lingers for 5 s or more.
    poll(lambda: not any(testbed.kube.list(PODS, namespace) for namespace in left), 60)


def _heal_leftover_faults(testbed: Testbed, settings: Settings) -> None:
    kube = testbed.kube
    for node in testbed.nodes:
        node.shell("nft list tables | sed -n '/ stress-/s/^/delete /p' | nft -f -")
        kube.patch(NODES, None, node.name, {"spec": {"unschedulable": None}})
    for pod in deploy.operator_pods(kube, settings.target):
        kube.delete(PODS, pod["metadata"]["namespace"], pod["metadata"]["name"])


def _equip(testbed: Testbed, settings: Settings, prepared: Prepared) -> None:
    kube, nodes, target = testbed.kube, testbed.nodes, settings.target
    state = cleanup.state_folder(testbed.name)
    account, variables = "", {}
    if objection := proxying.objection(settings, prepared.deployment):
        testbed.lacks["proxy"] = objection
    else:
        account = proxying.account_of(prepared.deployment, target)
        # A new pod for each run: one that an earlier run's proxy left behind may be backing off.
        variables = {**proxying.variables_for(nodes[0].address), _RUN_VARIABLE: new_name()}
    objects = manifests.with_variables(prepared.objects, target, variables)
    what = "the operator" if target.operator else "the observer"
    with progress.step(f"starting {what} ({target.name})"), ThreadPoolExecutor(2) as pool:
        loading = pool.submit(node_images.load, testbed.engine, nodes, prepared.pod_images)
        if settings.keep:
            (state / cleanup.KEPT).touch()
        image = prepared.observer_image
        providing = pool.submit(
            storage.start_provisioner, testbed.engine, testbed.name, nodes[0], image
        )
        observer_container.start(testbed.engine, testbed.name, nodes, image, account)
        loading.result()
        per_cluster.require_namespaced(kube, prepared.samples)
        if target.operator:
            if account:
                observer_container.await_start(testbed.engine, testbed.name)
            deploy.install(kube, target, objects)
        providing.result()
        network.wait_for_dns(kube)
        storage.wait_for_volumes(kube, testbed.name)
        if target.operator:
            deploy.wait_until_working(kube, target)
    part = settings.cluster_number, settings.clusters
    set_budget(testbed, settings.cpus, settings.cpu_mode, part)
    testbed.etcd_version = prepared.etcd_version
    testbed.python_image = prepared.python_image
    testbed.deployment = manifests.operator_deployment(objects, target) if objects else {}
    if prepared.earlier_objects:
        testbed.objects = objects
        testbed.earlier_objects = manifests.with_variables(
            prepared.earlier_objects, target, variables
        )
    testbed.custom_kinds = manifests.custom_kinds(prepared.objects)


def _describe(testbed: Testbed, settings: Settings, prepared: Prepared) -> Environment:
    host = testbed.engine.client.info()
    return {
        "cpus": cpu_budget.in_force(testbed.nodes),
        "cpu_mode": settings.cpu_mode,
        "cgroup": cpu_budget.read(testbed.nodes[0]).cgroup_version,
        **testbed.under_test(settings),
        "node_image": prepared.node_image,
        "machine": f"{platform.system()}, {host['NCPU']} cores, {host['MemTotal'] / 2**30:.0f} GiB",
        "processor": testbed.nodes[0].shell(_PROCESSOR).strip() or None,
        "cpuset": cpu_budget.caveat(testbed.nodes[0]) if settings.cpu_mode == "cpuset" else None,
    }


def _claim_kept(stack: ExitStack, may_create: bool) -> str | None:
    lent_name = os.environ.get(LENT_VARIABLE)
    kept = [lent_name] if lent_name else cleanup.kept_clusters()
    kept = [name for name in kept if cleanup.state_folder(name).exists()]
    if name := next((name for name in kept if _claim(stack, name)), None):
        return name
    if may_create:
        return None
    problem = "another run is using the kept cluster" if kept else "no cluster is kept"
    raise StressError(
        f"--stress-reuse: {problem}. Add --stress-keep to make one, or run `etcd-stress up`."
    )


def _claim(stack: ExitStack, name: str) -> bool:
    """Take the cluster for this run alone, until `stack` closes."""
    return try_lock(stack.enter_context((cleanup.state_folder(name) / "claim").open("a")))


def remove_kept() -> list[str]:
    """Remove the kept clusters that no run is using, and return their names."""
    removed = []
    for name in cleanup.kept_clusters():
        with ExitStack() as stack:
            if not _claim(stack, name):
                progress.say(f"leaving {name}, which a run is using")
                continue
            with reaped(name):
                engine.connect()
                (cleanup.state_folder(name) / cleanup.KEPT).unlink()
            removed.append(name)
    return removed
