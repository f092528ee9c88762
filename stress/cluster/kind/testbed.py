"""A kind cluster of the harness's own."""

from functools import cached_property

import docker

from stress.cluster.images.source import Images
from stress.cluster.kind import node_images, observer_container, storage
from stress.cluster.testbed import Testbed


class KindTestbed(Testbed):
    @property
    def node_count(self) -> int:
        return len(self.nodes)

    def has_image(self, name: str) -> bool:
        return all(name in node_images.loaded(node) for node in self.nodes)

    def load_etcd(self, name: str, version: str) -> None:
        source = Images(self.engine.client, self.name).etcd(name, version)
        node_images.load(self.engine, self.nodes, {name: source})

    def breakdown(self) -> str | None:
        try:
            found = self._impatient_client.api.containers(all=True, filters={"name": self.name})
        except (OSError, docker.errors.DockerException) as error:
            # A busy engine is not a dead one.
            return "the Docker engine has stopped" if _nobody_listens(error) else None
        states = {each["Names"][0].lstrip("/"): each["State"] for each in found}
        observer = states.pop(observer_container.container_name(self.name), "gone")
        provisioner = states.pop(storage.container_name(self.name), "gone")
        for name, state in sorted(states.items()):
            if state not in ("running", "paused"):
                return f"the node {name} has stopped"
        if len(states) < int(self.environment.get("nodes") or 1):
            return "a node has been removed"
        if observer not in ("running", "paused"):
            return "the observer has stopped"
        return None if provisioner in ("running", "paused") else "the provisioner has stopped"

    @cached_property
    def _impatient_client(self) -> docker.DockerClient:
        return self.engine.client_with(5, self.engine.client.api.api_version)

    def bridge_to(self, namespace: str) -> list[str]:
        return observer_container.bridge_command(self.engine, self.name)


def _nobody_listens(error: BaseException | None) -> bool:
    while error and not isinstance(error, ConnectionRefusedError | FileNotFoundError):
        error = error.__cause__ or error.__context__
    return error is not None
