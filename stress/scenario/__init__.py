"""The verbs that a scenario is written in."""

from stress.clients.kube import Kind
from stress.observer.protocol import View
from stress.scenario.api import Api
from stress.scenario.cluster import Cluster
from stress.scenario.journal import ActiveFault
from stress.scenario.operator import Operator
from stress.scenario.resource import Resource
from stress.scenario.scenario import Scenario
from stress.scenario.snapshots import Snapshot
from stress.scenario.traps import Trap

__all__ = [
    "ActiveFault",
    "Api",
    "Cluster",
    "Kind",
    "Operator",
    "Resource",
    "Scenario",
    "Snapshot",
    "Trap",
    "View",
]
