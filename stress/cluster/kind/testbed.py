"""A kind cluster of the harness's own."""

from stress.cluster.images.source import Images
from stress.cluster.kind import node_images, observer_container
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

    def bridge_to(self, namespace: str) -> list[str]:
        return observer_container.bridge_command(self.engine, self.name)
