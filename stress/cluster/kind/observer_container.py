"""Starts the observer beside the control-plane node: in its network, outside its CPU budget."""

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from docker.types import Mount

from stress.certificates import Issued
from stress.cluster import cleanup, programs, proxying
from stress.cluster.engine import Engine
from stress.cluster.images.archive import write_layer
from stress.cluster.kind import cpu_weight
from stress.cluster.node import Node
from stress.observer.protocol import PROXY_FOLDER

SOCKET = "/observer.sock"
VOLUMES = "/volumes"
START_TIMEOUT_S = 60
_BRIDGE = ("python3", "-I", "-S", "/app/stress/observer/bridge.py", SOCKET)
_CLUSTER_CA = "/etc/kubernetes/pki/ca"


def container_name(cluster_name: str) -> str:
    return f"{cluster_name}-observer"


def start(
    engine: Engine, cluster_name: str, nodes: Sequence[Node], image: str, proxy_for: str = ""
) -> None:
    """`proxy_for` is the operator's account, if the API proxy is to run."""
    files, flags = {}, []
    if proxy_for:
        ca, key = (nodes[0].shell('cat "$1"', f"{_CLUSTER_CA}.{end}") for end in ("crt", "key"))
        files = proxying.files_for(nodes[0].address, Issued.from_pem(ca, key), ca)
        flags = [f"--proxy-for={proxy_for}", f"--api-server=https://{nodes[0].address}:6443"]
    start_beside(
        engine,
        cluster_name,
        nodes[0],
        image,
        Mount("/host/cgroup", "/sys/fs/cgroup", type="bind", read_only=True),
        files={f"{PROXY_FOLDER[1:]}/{name}": text for name, text in files.items()},
        name=container_name(cluster_name),
        command=[
            *(f"--socket={SOCKET}", "--kubeconfig=/kubeconfig"),
            *("--cgroup-root=/host/cgroup", f"--probe-dir={VOLUMES}"),
            *(f"--node-id={node.container.id}" for node in nodes),
            *flags,
        ],
        labels={cleanup.LABEL: cluster_name},
        cgroupns="host",
    )


def start_beside(
    engine: Engine,
    cluster_name: str,
    control_plane: Node,
    image: str,
    *mounts: Mount,
    files: Mapping[str, str] | None = None,
    **options: Any,
) -> None:
    """Start a container that has /kubeconfig, and the folder of the members' volumes."""
    container = engine.client.containers.create(
        image,
        network_mode=f"container:{control_plane.container.id}",
        cpu_shares=cpu_weight.HIGHEST,  # it may share cores with the nodes, and must not wait
        userns_mode="host",  # as the node's, whose network it joins
        security_opt=["label=disable"],  # SELinux would hide the cgroups
        cap_drop=["ALL"],
        use_config_proxy=False,  # all that it talks to is in the cluster
        mounts=[*mounts, Mount(VOLUMES, cluster_name)],
        **options,
    )
    kubeconfig = control_plane.shell("cat /etc/kubernetes/admin.conf")
    kubeconfig = kubeconfig.replace(f"//{control_plane.name}:", f"//{control_plane.address}:")
    with tempfile.TemporaryDirectory() as work:
        texts = {"kubeconfig": kubeconfig, **(files or {})}
        contents = {path: text.encode() for path, text in texts.items()}
        layer = write_layer(Path(work, "layer.tar"), contents)
        container.put_archive("/", layer.read_bytes())
    container.start()


def await_start(engine: Engine, cluster_name: str) -> None:
    """The proxy listens before the socket does. An operator that came sooner would exit."""
    # With no input attached, it ends at once: an `exec -i` may never hear that its input closed.
    command = [*engine.command, "exec", container_name(cluster_name), *_BRIDGE]
    programs.run(*command, timeout_s=START_TIMEOUT_S)


def bridge_command(engine: Engine, cluster_name: str) -> list[str]:
    """A command whose standard input and output are a connection to the observer."""
    return [*engine.command, "exec", "-i", container_name(cluster_name), *_BRIDGE]
