"""Says what a run would miss on this machine, and how to mend it. It installs nothing."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from stress.cluster import cache, cleanup, engine, tools
from stress.cluster.images.source import Images
from stress.cluster.kind import lifecycle
from stress.config.settings import Settings
from stress.errors import StressError

LEAST_MEMORY_GIB = 4
LEAST_DISK_GIB = 5
LEAST_INOTIFY_INSTANCES = 128
INOTIFY_INSTANCES_FOR_SEVERAL_NODES = 512  # as kind advises
INOTIFY_SETTING = Path("/proc/sys/fs/inotify/max_user_instances")

_RUN_SETUP = "Run `etcd-stress setup`."


class Diagnosis(NamedTuple):
    state: Literal["ok", "note", "missing"]
    text: str


def diagnose(settings: Settings) -> int:
    name = lifecycle.new_name()
    with lifecycle.reaped(name):
        findings = [*_engine(settings, name), *_tools(settings), *_host(settings)]
    for finding in findings:
        print(f"{finding.state:8}{finding.text}")
    return int(any(finding.state == "missing" for finding in findings))


def _need(holds: object, text: str, fix: str) -> Diagnosis:
    return Diagnosis("ok", text) if holds else Diagnosis("missing", f"{text}. {fix}")


def _engine(settings: Settings, name: str) -> Iterator[Diagnosis]:
    try:
        found = engine.connect()
    except StressError as error:
        yield Diagnosis("missing", str(error))
        return
    info = found.client.info()
    whose = "the private one" if found.private else found.address
    yield Diagnosis(
        "ok", f"Docker {info['ServerVersion']} ({whose}), cgroup v{info['CgroupVersion']}"
    )
    yield _need(
        info["NCPU"] >= settings.cpus,
        f"{info['NCPU']} cores for a budget of {settings.cpus:g}",
        "Lower --stress-cpus, or give Docker more.",
    )
    yield _need(
        info["CPUSet" if settings.cpu_mode == "cpuset" else "CpuCfsQuota"],
        f"CPU limits by {settings.cpu_mode}",
        "Delegate that cgroup controller to Docker, or try the other --stress-cpu-mode.",
    )
    memory_gib = info["MemTotal"] / 2**30
    yield _need(
        memory_gib >= LEAST_MEMORY_GIB - 0.5,
        f"{memory_gib:.1f} GiB of memory",
        f"Give Docker {LEAST_MEMORY_GIB} GiB or more.",
    )
    images = Images(found.client, name)
    if settings.node_image:
        yield _need(images.has(settings.node_image), f"image {settings.node_image}", "Pull it.")
    else:
        node = images.present_node()
        yield _need(node, f"a node image{f', {node}' if node else ''}", _RUN_SETUP)
    for image in settings.target.local_images:
        yield _need(images.has(image), f"image {image}", "Build or pull it.")
    for kept in cleanup.kept_clusters():
        yield Diagnosis("note", f"the cluster {kept} is kept; `etcd-stress down` removes it")


def _tools(settings: Settings) -> Iterator[Diagnosis]:
    install = settings.target.install
    for name in ("kind", *(["helm"] if install.charts else [])):
        yield _need(tools.find_tool(name), f"{name} {tools.TOOLS[name][0].version}", _RUN_SETUP)
    if (kubectl := tools.find_tool("kubectl")) or install.kustomize or settings.existing:
        wanted = f"kubectl 1.{tools.OLDEST_KUBECTL_MINOR} or later"
        yield _need(kubectl, wanted, "Run `etcd-stress setup`, or put it on the PATH.")
    else:
        yield Diagnosis("note", "no kubectl: only kustomizations and existing clusters need it")
    if not shutil.which("go"):
        yield Diagnosis("note", "no Go: it is needed only for etcd images that cannot be pulled")


def _host(settings: Settings) -> Iterator[Diagnosis]:
    free_gib = shutil.disk_usage(cache.root()).free / 2**30
    yield _need(
        free_gib >= LEAST_DISK_GIB,
        f"{free_gib:.0f} GiB free for {cache.root()}",
        f"Free {LEAST_DISK_GIB} GiB, or set ETCD_STRESS_CACHE.",
    )
    if INOTIFY_SETTING.exists():
        instances = int(INOTIFY_SETTING.read_text())
        several = len(settings.kind_config["nodes"]) > 1
        yield _need(
            instances
            >= (INOTIFY_INSTANCES_FOR_SEVERAL_NODES if several else LEAST_INOTIFY_INSTANCES),
            f"{instances} inotify instances for {'several nodes' if several else 'one node'}",
            f"Run `sysctl fs.inotify.max_user_instances={INOTIFY_INSTANCES_FOR_SEVERAL_NODES}`.",
        )
