"""The target's `objects`, filled in for the clusters of one namespace."""

from stress.clients.kube import Object
from stress.scenario.certificates import Certificates
from stress.targets.surroundings import is_for_each_cluster
from stress.targets.target import Target
from stress.targets.templates import fill


class Surroundings:
    def __init__(self, target: Target, namespace: str) -> None:
        self._objects = target.objects
        self.certificates = Certificates(target.certificates, namespace)
        self._is_first = True

    def objects_for(self, values: dict[str, str], again: bool = False) -> list[Object]:
        """What is still missing for the cluster that has these placeholders, or all `again`."""
        is_all = again or self._is_first
        due = [item for item in self._objects if is_all or is_for_each_cluster(item)]
        certificates = self.certificates.placeholders(values["name"])
        filled: list[Object] = fill(due, **values, **certificates)
        self._is_first = False
        return filled
