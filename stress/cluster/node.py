"""One kind node, as a container to run commands in."""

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
        """Run a bash script, which gets `arguments` as $1 and on, so that they stay text."""
        command = ["bash", "-euo", "pipefail", "-c", script, "-", *map(str, arguments)]
        status, output = self.container.exec_run(command)
        assert isinstance(output, bytes)
        text = output.decode(errors="replace")
        if status:
            raise StressError(f"a command on {self.name} failed: {text.strip()[-1000:]}\n{script}")
        return text


def nodes_of(client: docker.DockerClient, cluster_name: str) -> list[Node]:
    """The running nodes, the control plane first."""
    containers = client.containers.list(filters={"label": f"{KIND_LABEL}={cluster_name}"})
    return sorted(map(Node, containers), key=lambda node: node.name)
