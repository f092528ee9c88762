"""Queues peer traffic on its way into a pod. The queue goes with the pod's network device."""

import re
from collections.abc import Sequence

import pytest

from stress.cluster.node import Node
from stress.errors import StressError

Links = Sequence[tuple[Node, str]]  # a pod's node and its address

QUEUE = "netem delay {}ms"
_DEVICE = """device=$(ip -o route show "$1/32" | sed -n 's/.* dev \\([^ ]*\\).*/\\1/p')\n"""
_TRY = 'tc qdisc add dev "$device" root $2; tc qdisc del dev "$device" root'
# What no filter picks passes the queue by, so clients and probes are not delayed.
_IMPOSE = """
tc qdisc add dev "$device" root handle 1: htb
tc class add dev "$device" parent 1: classid 1:1 htb rate 10gbit quantum 65536
tc qdisc add dev "$device" parent 1:1 handle 2: $3
for end in sport dport; do
  tc filter add dev "$device" parent 1: protocol ip u32 match ip $end "$2" 0xffff flowid 1:1
done
"""


def require(links: Links) -> None:
    node, address = links[0]
    try:
        node.shell(_DEVICE + _TRY, address, QUEUE.format(0))
    except StressError:
        pytest.skip("this kernel cannot delay packets: it has no netem")


def impose(links: Links, port: int, milliseconds: int) -> None:
    for node, address in links:
        node.shell(_DEVICE + _IMPOSE, address, port, QUEUE.format(milliseconds))


def has_delayed(links: Links) -> bool:
    script = _DEVICE + 'tc -s qdisc show dev "$device" parent 1:1'
    return all(re.search(r"Sent [1-9]", node.shell(script, address)) for node, address in links)


def lift(links: Links) -> None:
    for node, address in links:
        node.shell(_DEVICE + 'tc qdisc del dev "$device" root 2>/dev/null || true', address)
