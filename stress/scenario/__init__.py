"""The verbs that a scenario is written in."""

from stress.clients.kube import Kind
from stress.observer.protocol import View
from stress.scenario.cluster import Cluster
from stress.scenario.journal import ActiveFault
from stress.scenario.operator import Operator
from stress.scenario.resource import Resource
from stress.scenario.scenario import Scenario

__all__ = ["ActiveFault", "Cluster", "Kind", "Operator", "Resource", "Scenario", "View"]
