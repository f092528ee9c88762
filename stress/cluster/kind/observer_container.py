"""Starts the observer beside the control-plane node: in its network, outside its CPU budget."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from docker.types import Mount

from stress.cluster import cleanup
from stress.cluster.engine import Engine
from stress.cluster.images.archive import write_layer
from stress.cluster.kind import cpu_weight
from stress.cluster.node import Node

SOCKET = "/observer.sock"


def container_name(cluster_name: str) -> str:
    return f"{cluster_name}-observer"


def start(engine: Engine, cluster_name: str, nodes: Sequence[Node], image: str) -> None:
    control_plane = nodes[0]
    container = engine.client.containers.create(
        image,
        [
            *(f"--socket={SOCKET}", "--kubeconfig=/kubeconfig"),
            *("--cgroup-root=/host/cgroup", "--probe-dir=/probe"),
            *(f"--node-id={node.container.id}" for node in nodes),
        ],
        name=container_name(cluster_name),
        labels={cleanup.LABEL: cluster_name},
        network_mode=f"container:{control_plane.container.id}",
        cgroupns="host",
        cpu_shares=cpu_weight.HIGHEST,  # it may share cores with the nodes, and must not wait
        userns_mode="host",  # as the node's, whose network it joins
        security_opt=["label=disable"],  # SELinux would hide the cgroups
        cap_drop=["ALL"],
        mounts=[
            Mount("/host/cgroup", "/sys/fs/cgroup", type="bind", read_only=True),
            Mount("/probe", cluster_name),  # the disk that the members' volumes are on
        ],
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
