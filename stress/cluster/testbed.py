"""A cluster that is up, as any process of the run sees it."""

import json
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from stress.clients.blocking import BlockingKube
from stress.cluster import cleanup, node_images
from stress.cluster.engine import Engine
from stress.cluster.images.source import Images
from stress.cluster.node import Node, nodes_of

# On each scenario's namespace.
SCENARIO_LABEL = "etcd-stress/scenario"


@dataclass
class Testbed:
    __test__ = False  # not a class of tests, whatever pytest makes of its name

    name: str
    engine: Engine
    etcd_version: str = ""
    python_image: str = ""
    deployment: dict[str, Any] = field(default_factory=dict)  # the operator's, as installed
    environment: dict[str, str | int | float | None] = field(default_factory=dict)

    @classmethod
    def load(cls, path: Path) -> Self:
        data = json.loads(path.read_text())
        return cls(**data | {"engine": Engine(**data["engine"])})

    def save(self, path: Path) -> None:
        path.write_text(json.dumps(asdict(self)))

    @property
    def kubeconfig(self) -> Path:
        return cleanup.state_folder(self.name) / "kubeconfig"

    @cached_property
    def kube(self) -> BlockingKube:
        return BlockingKube(self.kubeconfig)

    @cached_property
    def nodes(self) -> list[Node]:
        return nodes_of(self.engine.client, self.name)

    def node(self, name: str) -> Node:
        return next(node for node in self.nodes if node.name == name)

    def has_image(self, name: str) -> bool:
        return all(name in node_images.loaded(node) for node in self.nodes)

    def load_etcd(self, name: str, version: str) -> None:
        source = Images(self.engine.client, self.name).etcd(name, version)
        node_images.load(self.engine, self.nodes, {name: source})

    def close(self) -> None:
        if "kube" in vars(self):
            self.kube.close()
            del self.kube
