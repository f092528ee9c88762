"""What every verb of one scenario works with."""

from dataclasses import dataclass
from pathlib import Path

from stress.clients.blocking import BlockingKube
from stress.clients.kube import Kind
from stress.cluster.testbed import Testbed
from stress.observer.link import Link
from stress.scenario.timeline import Timeline
from stress.targets.target import Target


@dataclass(frozen=True)
class Stage:
    testbed: Testbed
    target: Target
    namespace: str
    folder: Path  # of its evidence
    timeline: Timeline

    @property
    def kube(self) -> BlockingKube:
        return self.testbed.kube

    @property
    def link(self) -> Link:
        return self.timeline.link

    @property
    def resource_kind(self) -> Kind:
        return Kind(self.target.resource.api_version, self.target.resource.plural)
