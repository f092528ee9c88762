"""On cgroup v1, gives the node's pods the weights that the kubelet gives them on cgroup v2."""

from collections.abc import Callable

from stress.scenario import Scenario
from stress.study.figures import WEIGHTS_KEPT

# The kubelet's own levels. Containers compete only inside their pod.
_READ = r"""find /sys/fs/cgroup/cpu/ -path '*kubepods*' -name cpu.shares \
  -not -path '*cri-containerd*' -not -regex '.*/[0-9a-f]+/cpu.shares' \
  -exec grep -H . {} + 2>/dev/null || true"""
_WRITE = 'while (($#)); do echo "$2" > "$1" || true; shift 2; done'


def weight_of(shares: int) -> int:
    """The kubelet maps 2 to 262,144 shares onto weights from 1 to 10,000, rounding down."""
    return 1 + (max(shares, 2) - 2) * 9999 // 262_142


def as_shares(weight: int) -> int:
    """The default weight of 100 is the default of 1,024 shares."""
    return round(weight * 1024 / 100)


def hold_those_of_cgroup_v2(etcd: Scenario, during: Callable[[], None]) -> bool:
    """Return whether they held. The kubelet sets shares for each new pod, and once a minute."""
    (node,) = etcd.context.testbed.nodes

    def read() -> dict[str, int]:
        lines = (line.rpartition(":") for line in node.shell(_READ).splitlines())
        return {path: int(shares) for path, _, shares in lines}

    def write(shares: dict[str, int]) -> None:
        node.shell(_WRITE, *(word for pair in shares.items() for word in pair))

    before = read()
    etcd.presume(before, "the node has the shares of cgroup v1")
    wanted = {path: as_shares(weight_of(shares)) for path, shares in before.items()}
    write(wanted)
    try:
        during()
        kept = all(wanted.get(path, shares) == shares for path, shares in read().items())
        etcd.measure(WEIGHTS_KEPT, float(kept))
        return kept
    finally:
        write(before)
