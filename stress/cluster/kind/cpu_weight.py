"""Puts the run's own containers ahead of other work on the host."""

from collections.abc import Sequence

from stress.cluster.engine import Engine
from stress.cluster.node import Node
from stress.cluster.offline import private_engine

# In cgroup v1's shares. Docker turns the highest into cgroup v2's highest weight.
HIGHEST = 262_144
# A node of the highest weight that fills every core would leave the harness itself no CPU.
WHEN_FULL = 8 * 1024


def set_weight(engine: Engine, nodes: Sequence[Node], shares: int) -> None:
    """A weight counts only among siblings, and only a private engine's parent cgroup is ours."""
    for node in nodes:
        node.container.update(cpu_shares=shares)
    if engine.private:
        private_engine.set_weight(shares)
