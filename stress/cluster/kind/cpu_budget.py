"""Limits the nodes' CPU, and reads the limit back from their cgroups."""

import math
from collections import Counter
from collections.abc import Sequence

import docker

from stress.cluster.cleanup import KIND_LABEL
from stress.cluster.node import Node
from stress.errors import StressError

PERIOD_US = 100_000
PERCENT_US = PERIOD_US // 100

# On cgroup v1 a cpuset must cover its children's, so the order of the writes matters.
_SET_CHILDREN = """
[[ -d /sys/fs/cgroup/cpuset ]] || exit 0
find /sys/fs/cgroup/cpuset -mindepth 1 $2 -type d | while read -r group; do
  echo "$1" > "$group/cpuset.cpus" || [[ ! -d $group ]]
done
"""
_READ_BACK = """
cd /sys/fs/cgroup
if [[ -f cgroup.controllers ]]; then
  # Rootless Docker may lack either controller.
  exec 2>/dev/null
  cores=$(cat cpuset.cpus.effective || sed -n 's/^Cpus_allowed_list://p' /proc/1/status)
  echo 2 $cores $(cat cpu.max || echo max 1)
else
  echo 1 $(cat cpuset/cpuset.effective_cpus cpu/cpu.cfs_quota_us cpu/cpu.cfs_period_us)
fi
"""
# Intel's efficiency cores, then for each CPU that is given, those that share its core.
_TOPOLOGY = """
echo "$(cat /sys/devices/cpu_atom/cpus 2>/dev/null)"
for cpu; do
  cat "/sys/devices/system/cpu/cpu$cpu/topology/thread_siblings_list" 2>/dev/null || echo "$cpu"
done
"""


def parse_cores(text: str) -> set[int]:
    """Read a list such as `0-2,5`."""
    cores: set[int] = set()
    for part in filter(None, text.strip().split(",")):
        first, _, last = part.partition("-")
        cores.update(range(int(first), int(last or first) + 1))
    return cores


def part_of(cores: set[int], number: int, count: int) -> set[int]:
    """The cores of one of `count` clusters, counted from 0. No two have one in common."""
    size = len(cores) // count
    return set(sorted(cores)[number * size : (number + 1) * size])


def limit(
    client: docker.DockerClient,
    nodes: Sequence[Node],
    available: set[int],
    cpus: float,
    mode: str,
    part: tuple[int, int] = (0, 1),
) -> None:
    """Under a cpuset the nodes share the cores. A quota is split evenly between them."""
    own = part_of(available, *part)
    if cpus > len(own):
        each = f" for each of {part[1]} clusters" if part[1] > 1 else ""
        raise StressError(
            f"--stress-cpus {cpus:g}{each} is more than Docker's {len(available)} cores. "
            "Ask for fewer, or give Docker more."
        )
    chosen = _least_used(client, nodes, own, int(cpus)) if mode == "cpuset" else own
    quota = -1 if mode == "cpuset" else round(cpus * PERIOD_US / len(nodes))
    for node in nodes:
        if read(node).cores != chosen:
            node.container.update(cpuset_cpus=listed(available))
            node.shell(_SET_CHILDREN, listed(available), "")
            node.shell(_SET_CHILDREN, listed(chosen), "-depth")
            node.container.update(cpuset_cpus=listed(chosen))
        elif mode == "cpuset":  # so that other runs see which cores are taken
            node.container.update(cpuset_cpus=listed(chosen))
        node.container.update(cpu_period=PERIOD_US, cpu_quota=quota)
    found = in_force(nodes)
    # Docker's systemd driver rounds each quota up to a whole percent of a core.
    rounded = len(nodes) * math.ceil(quota / PERCENT_US) / 100 if mode == "quota" else cpus
    if not any(math.isclose(found, fair, abs_tol=0.001) for fair in (cpus, rounded)):
        raise StressError(
            f"the cgroups allow {found:g} cores, not {cpus:g}. Rootless Docker needs the cpu and "
            "cpuset controllers delegated; try the other --stress-cpu-mode."
        )


class Limit:
    def __init__(self, printed: str) -> None:
        version, cores, quota, period = printed.split()
        self.cgroup_version = int(version)
        self.cores = parse_cores(cores)
        self.quota_cores = math.inf if quota in ("max", "-1") else int(quota) / int(period)


def read(node: Node) -> Limit:
    return Limit(node.shell(_READ_BACK))


def in_force(nodes: Sequence[Node]) -> float:
    """How many cores the kernel lets all the nodes use together."""
    limits = [read(node) for node in nodes]
    cores = set().union(*(limit.cores for limit in limits))
    return min(len(cores), round(sum(limit.quota_cores for limit in limits), 3))


def caveat(node: Node) -> str | None:
    """Why the node's CPUs are worth less than as many whole cores, if the kernel shows that."""
    cpus = read(node).cores
    efficient, *siblings = node.shell(_TOPOLOGY, *sorted(cpus)).splitlines()
    found = []
    if (cores := len(set(siblings))) < len(cpus):
        found.append(f"{len(cpus)} threads of {cores} {'core' if cores == 1 else 'cores'}")
    if slow := cpus & parse_cores(efficient):
        found.append(f"{len(slow)} of {len(cpus)} on efficiency cores")
    return ", ".join(found) or None


def _least_used(
    client: docker.DockerClient, nodes: Sequence[Node], available: set[int], count: int
) -> set[int]:
    """Keep clear of other clusters' cores where the machine has enough."""
    own = {node.container.id for node in nodes}
    uses: Counter[int] = Counter()
    for other in client.containers.list(filters={"label": KIND_LABEL}, ignore_removed=True):
        if other.id not in own:
            uses.update(parse_cores(other.attrs["HostConfig"]["CpusetCpus"]))
    return set(sorted(available, key=lambda core: (uses[core], -core))[:count])


def listed(cores: set[int]) -> str:
    return ",".join(map(str, sorted(cores)))
