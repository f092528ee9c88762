"""Reads the warnings that an operator gives about a cluster."""

from stress.clients.kube import EVENTS
from stress.scenario import Cluster, Scenario


def warnings_of(cluster: Cluster, etcd: Scenario, *words: str) -> list[str]:
    """The reasons of the Warning Events on its resource that hold one of these words."""
    return [
        event["reason"]
        for event in etcd.objects(EVENTS)
        if event.get("type") == "Warning"
        and event["involvedObject"].get("kind") == etcd.target.resource.kind
        and event["involvedObject"].get("name") == cluster.name
        and any(word in event["reason"].lower() for word in words)
    ]
