"""Drops traffic inside the nodes. The observer's own is never forwarded, and is no probe."""

import re
from collections.abc import Sequence

from stress.clients.kube import Object
from stress.cluster.node import Node
from stress.observer.objects import dig


def peer_traffic_across(side: Sequence[str], port: int) -> list[str]:
    inside = _set(side)
    crossings = (
        f"ip saddr {inside} ip daddr != {inside}",
        f"ip saddr != {inside} ip daddr {inside}",
    )
    return [f"{crossing} tcp {end} {port}" for crossing in crossings for end in ("sport", "dport")]


def between(one: Sequence[str], other: Sequence[str]) -> list[str]:
    return [f"ip saddr {_set(a)} ip daddr {_set(b)}" for a, b in ((one, other), (other, one))]


def readiness_probes_of(pod: Object, container: str) -> str | None:
    """Known by their first bytes, since the liveness probe and clients may share their port."""
    found = (each for each in pod["spec"]["containers"] if each["name"] == container)
    spec: Object = next(found, {})
    ready, live = (dig(spec, f"{kind}Probe.httpGet") or {} for kind in ("readiness", "liveness"))
    # nft compares 16 bytes at most.
    start, other = (f"GET {each.get('path')} HTTP".encode()[:16] for each in (ready, live))
    if not ready or ready.get("scheme") == "HTTPS" or start == other:
        return None
    return (
        f"ip daddr {pod['status']['podIP']} meta l4proto tcp @ih,0,{len(start) * 8} 0x{start.hex()}"
    )


class Firewall:
    def __init__(self, nodes: Sequence[Node], namespace: str, fault_id: int) -> None:
        self._nodes = nodes
        self._table = f"stress-{namespace}-{fault_id}"

    def drop(self, matches: Sequence[str], hook: str = "forward") -> None:
        rules = "".join(f"{match} counter drop\n" for match in matches)
        chain = f"chain cut {{\ntype filter hook {hook} priority -10\n{rules}}}"
        for node in self._nodes:
            node.shell('nft -f - <<< "$1"', f"table ip {self._table} {{\n{chain}\n}}")

    def dropped(self) -> int:
        listings = (node.shell('nft list table ip "$1"', self._table) for node in self._nodes)
        return sum(int(n) for listing in listings for n in re.findall(r"packets (\d+)", listing))

    def remove(self) -> None:
        for node in self._nodes:
            node.shell('nft add table ip "$1"; nft delete table ip "$1"', self._table)


def _set(addresses: Sequence[str]) -> str:
    return "{ " + ", ".join(addresses) + " }"
