"""One kind node, as a container to run commands in."""

import re
from dataclasses import dataclass

import docker
from docker.models.containers import Container

from stress.cluster.cleanup import KIND_LABEL
from stress.errors import StressError


@dataclass(frozen=True)
class Node:
    container: Container

    @property
    def name(self) -> str:
        return str(self.container.name)

    @property
    def address(self) -> str:
        (network,) = self.container.attrs["NetworkSettings"]["Networks"].values()
        return str(network["IPAddress"])

    def shell(self, script: str, *arguments: object) -> str:
        """Run a bash script, which gets `arguments` as $1 and on, so that they stay text.

        Return its standard output alone, since programs such as `ctr` warn on the other stream.
        """
        command = ["bash", "-euo", "pipefail", "-c", script, "-", *map(str, arguments)]
        status, streams = self.container.exec_run(command, demux=True)
        assert isinstance(streams, tuple)
        output, errors = ((stream or b"").decode(errors="replace") for stream in streams)
        if status:
            said = "\n".join(filter(None, (text.strip()[-1000:] for text in (output, errors))))
            raise StressError(f"a command on {self.name} failed: {said}\n{script}")
        return output

    def freeze(self) -> None:
        """Stop every process at once, the kubelet too. Its pods go on looking as they did."""
        self.container.pause()

    def resume(self) -> None:
        self.container.reload()
        if self.container.status == "paused":
            self.container.unpause()

    def has_booted(self) -> bool:
        """By the sign that kind itself waits for on cgroup v2. It runs nothing in the node."""
        return bool(re.search(rb"Reached target .*Multi-User System", self.container.logs()))


def nodes_of(client: docker.DockerClient, cluster_name: str) -> list[Node]:
    """The running nodes, the control plane first."""
    containers = client.containers.list(filters={"label": f"{KIND_LABEL}={cluster_name}"})
    return sorted(map(Node, containers), key=lambda node: node.name)
