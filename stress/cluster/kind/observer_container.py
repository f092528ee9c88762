"""Starts the observer beside the control-plane node: in its network, outside its CPU budget."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from docker.types import Mount

from stress.cluster import cleanup
from stress.cluster.engine import Engine
from stress.cluster.images.archive import write_layer
from stress.cluster.kind import cpu_weight
from stress.cluster.node import Node

SOCKET = "/observer.sock"
VOLUMES = "/volumes"


def container_name(cluster_name: str) -> str:
    return f"{cluster_name}-observer"


def start(engine: Engine, cluster_name: str, nodes: Sequence[Node], image: str) -> None:
    start_beside(
        engine,
        cluster_name,
        nodes[0],
        image,
        Mount("/host/cgroup", "/sys/fs/cgroup", type="bind", read_only=True),
        name=container_name(cluster_name),
        command=[
            *(f"--socket={SOCKET}", "--kubeconfig=/kubeconfig"),
            *("--cgroup-root=/host/cgroup", f"--probe-dir={VOLUMES}"),
            *(f"--node-id={node.container.id}" for node in nodes),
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
        layer = write_layer(Path(work, "layer.tar"), {"kubeconfig": kubeconfig.encode()})
        container.put_archive("/", layer.read_bytes())
    container.start()


def bridge_command(engine: Engine, cluster_name: str) -> list[str]:
    """A command whose standard input and output are a connection to the observer."""
    bridge = ["python3", "-I", "-S", "/app/stress/observer/bridge.py", SOCKET]
    return [*engine.command, "exec", "-i", container_name(cluster_name), *bridge]
