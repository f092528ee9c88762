"""What every verb of one scenario works with."""

from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from stress.clients.blocking import BlockingKube
from stress.clients.kube import Kind
from stress.cluster.testbed import Testbed
from stress.model.record import Record
from stress.record.codec import GrowingFile
from stress.record.run_folder import EVENTS
from stress.scenario.journal import Journal
from stress.scenario.link import Link
from stress.scenario.surroundings import Surroundings
from stress.targets.target import Target


@dataclass(frozen=True)
class ScenarioContext:
    testbed: Testbed
    target: Target
    namespace: str
    folder: Path  # of its evidence
    journal: Journal
    background: ExitStack = field(default_factory=ExitStack)  # ends work beside the scenario

    @property
    def kube(self) -> BlockingKube:
        return self.testbed.kube

    @property
    def link(self) -> Link:
        return self.journal.link

    def record(self) -> Record:
        """Everything recorded so far."""
        self.link.now()  # the events before a reply are in the file
        return Record(self.link.unmasked(self._events.so_far()))

    @cached_property
    def _events(self) -> GrowingFile:
        return GrowingFile(self.folder / EVENTS)

    @property
    def resource_kind(self) -> Kind:
        return Kind(self.target.resource.api_version, self.target.resource.plural)

    @property
    def custom_kinds(self) -> list[Kind]:
        return custom_kinds_of(self.testbed, self.target)

    @cached_property
    def namespaced_kinds(self) -> list[Kind]:
        """All that can be listed and deleted."""
        groups = self.kube.request("GET", "/apis")["groups"]
        return [
            Kind(version, resource["name"])
            for version in ("v1", *(each["preferredVersion"]["groupVersion"] for each in groups))
            for resource in self.kube.request("GET", Kind(version, "").path())["resources"]
            if resource["namespaced"] and {"list", "delete"} <= set(resource["verbs"])
        ]

    @cached_property
    def surroundings(self) -> Surroundings:
        return Surroundings(self.target, self.namespace)


def custom_kinds_of(testbed: Testbed, target: Target) -> list[Kind]:
    """The resource's kind first, and none twice, though a CRD may serve several versions."""
    kinds: dict[tuple[str, str], Kind] = {}
    own = [] if target.is_chart else [Kind(target.resource.api_version, target.resource.plural)]
    for kind in (*own, *testbed.custom_kinds):
        kinds.setdefault((kind.api_version.partition("/")[0], kind.plural), kind)
    return list(kinds.values())
