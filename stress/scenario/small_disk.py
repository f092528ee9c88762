"""Gives one volume a file system of its own, so that it can fill up and no other does."""

import pytest

from stress.clients.kube import CLAIMS, VOLUMES
from stress.observer.paths import dig
from stress.scenario.context import ScenarioContext

# Room for two more of etcd's WAL files. The mount ends when the volume's folder is deleted.
_MOVE = """
size=$(( $(du -sk "$1" | cut -f1) + 160 * 1024 ))
mkdir "$1.moving"
cp -a "$1/." "$1.moving"
mount -t tmpfs -o "size=${size}k" small-disk "$1"
cp -a "$1.moving/." "$1"
rm -r "$1.moving"
"""
_FILL = 'cat /dev/zero > "$1/ballast" 2>/dev/null || true; df --output=avail "$1" | tail -1'


class SmallDisk:
    def __init__(self, context: ScenarioContext, claims: list[str]) -> None:
        context.testbed.require("node_access")
        if context.testbed.node_count > 1:
            pytest.skip("a disk is filled only in a cluster of one node, where no pod can move")
        claim = context.kube.get(CLAIMS, context.namespace, claims[0]) if claims else None
        volume = claim and context.kube.get(VOLUMES, None, claim["spec"]["volumeName"])
        self._folder = dig(volume, "spec.local.path")
        if not self._folder:
            pytest.skip("the member has no volume of the harness's to fill")
        self._node = context.testbed.nodes[0]

    def move_data_onto_it(self) -> None:
        """Only while no pod has the volume."""
        self._node.shell(_MOVE, self._folder)

    def fill(self) -> bool:
        return self._node.shell(_FILL, self._folder).strip() == "0"

    def free(self) -> None:
        self._node.shell('rm -f "$1/ballast"', self._folder)
