"""A cluster that is up, as any process of the run sees it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from stress.clients.blocking import BlockingKube
from stress.clients.kube import Kind
from stress.cluster import cleanup, tools
from stress.cluster.engine import Engine
from stress.cluster.node import Node, nodes_of
from stress.config.settings import Ability, Settings

# On each scenario's namespace.
SCENARIO_LABEL = "etcd-stress/scenario"

Environment = dict[str, str | int | float | None]


@dataclass
class Testbed(ABC):
    __test__ = False  # not a class of tests, whatever pytest makes of its name

    name: str
    engine: Engine
    etcd_version: str = ""
    python_image: str = ""
    deployment: dict[str, Any] = field(default_factory=dict)  # the operator's, as installed
    # With --stress-upgrade-from: all that installs that release, and all that installs this one.
    earlier_objects: list[dict[str, Any]] = field(default_factory=list)
    objects: list[dict[str, Any]] = field(default_factory=list)
    custom_kinds: list[Kind] = field(default_factory=list)  # namespaced, of the installed CRDs
    environment: Environment = field(default_factory=dict)
    labels: dict[str, str] = field(default_factory=dict)  # for each object that the run creates
    lacks: dict[Ability, str] = field(default_factory=dict)  # with the reason for a skip
    warnings: list[str] = field(default_factory=list)

    @property
    def kubeconfig(self) -> Path:
        return cleanup.state_folder(self.name) / "kubeconfig"

    @cached_property
    def kube(self) -> BlockingKube:
        return BlockingKube(self.kubeconfig)

    def require(self, ability: Ability) -> None:
        """Skip the scenario if the cluster lacks it."""
        if reason := self.lacks.get(ability):
            import pytest  # here, so that the command line does not pay for it

            pytest.skip(reason)

    @cached_property
    def nodes(self) -> list[Node]:
        self.require("node_access")
        return nodes_of(self.engine.client, self.name)

    def node(self, name: str) -> Node:
        return next(node for node in self.nodes if node.name == name)

    def under_test(self, settings: Settings) -> Environment:
        """The part of a run's environment that any kind of cluster has."""
        return {
            "arch": tools.architecture(),
            "etcd": self.etcd_version,
            "kubernetes": self.kube.request("GET", "/version")["gitVersion"],
            "target": settings.target.name,
            "profile": settings.profile,
            "workload": f"{settings.workload}, {settings.rate} a second",
            "tls": "on" if settings.target.members.uses_tls else "off",
            "seed": settings.seed,
            "nodes": self.node_count,
            "api_proxy": "off" if "proxy" in self.lacks else "on",
        }

    @property
    @abstractmethod
    def node_count(self) -> int: ...

    @abstractmethod
    def has_image(self, name: str) -> bool:
        """Whether a member can start from this image of etcd."""

    @abstractmethod
    def load_etcd(self, name: str, version: str) -> None: ...

    def ensure_etcd(self, name: str, version: str) -> None:
        if not self.has_image(name):
            self.load_etcd(name, version)

    @abstractmethod
    def bridge_to(self, namespace: str) -> list[str]:
        """A command whose input and output reach an observer that may watch the namespace."""

    def breakdown(self) -> str | None:
        """What has died: a node, the engine or the observer. None if nothing is known to have."""
        return None

    def close(self) -> None:
        if "kube" in vars(self):
            self.kube.close()
            del self.kube
