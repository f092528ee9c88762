"""The verbs that a scenario is written in."""

from stress.scenario.cluster import Cluster
from stress.scenario.scenario import Scenario
from stress.scenario.timeline import ActiveFault

__all__ = ["ActiveFault", "Cluster", "Scenario"]
