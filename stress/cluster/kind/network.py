"""Gives a new cluster its pod network and DNS, with no route out."""

import json
from collections.abc import Sequence

from stress.clients.blocking import BlockingKube
from stress.clients.kube import CONFIG_MAPS, DEPLOYMENTS, NODES
from stress.cluster.node import Node
from stress.errors import StressError
from stress.waiting import poll

READY_TIMEOUT_S = 120

# No `forward`, since nothing may leave; no `cache`, since a pod's name must follow its address.
_COREFILE = """.:53 {
    errors
    health
    ready
    kubernetes cluster.local in-addr.arpa ip6.arpa {
        pods insecure
        ttl 0
    }
}
"""
# Docker's own DNS, which finds the control plane, may sit behind an address off the link.
_KEEP_DOCKER_DNS = r"""
for server in $(sed -n 's/^nameserver \([0-9.]*\)$/\1/p' /etc/resolv.conf); do
  ip route get "$server" &>/dev/null || ip route add "$server" dev eth0
done
"""


def seal(node: Node, service_subnet: str) -> None:
    """Whatever is not a live address of the cluster then fails at once as unreachable."""
    node.shell(
        'ip route del default 2>/dev/null || true; ip route replace "$1" dev eth0', service_subnet
    )
    node.shell(_KEEP_DOCKER_DNS)
    if routes := node.shell("ip route show default; ip -6 route show default").strip():
        raise StressError(f"{node.name} still has a route out: {routes}")


def replace_dns(kube: BlockingKube) -> None:
    """Call it before `connect_pods`, so that CoreDNS never starts on kubeadm's settings."""
    kube.patch(CONFIG_MAPS, "kube-system", "coredns", {"data": {"Corefile": _COREFILE}})
    quick_probe = {"name": "coredns", "readinessProbe": {"periodSeconds": 1}}
    kube.request(
        "PATCH",
        DEPLOYMENTS.path("kube-system", "coredns"),
        {"spec": {"replicas": 1, "template": {"spec": {"containers": [quick_probe]}}}},
        content_type="application/strategic-merge-patch+json",
    )


def connect_pods(kube: BlockingKube, nodes: Sequence[Node]) -> None:
    def assigned_ranges() -> dict[str, str] | None:
        ranges = {n["metadata"]["name"]: n["spec"].get("podCIDR") for n in kube.list(NODES, None)}
        return ranges if all(ranges.get(node.name) for node in nodes) else None

    ranges = poll(assigned_ranges, READY_TIMEOUT_S)
    if not ranges:
        raise StressError(
            "the nodes got no pod address ranges: check `podSubnet` in the kind config"
        )
    for node in nodes:
        for other in nodes:
            if other is not node:
                node.shell('ip route replace "$1" via "$2"', ranges[other.name], other.address)
        addresses = {
            "type": "host-local",
            "dataDir": "/run/cni-addresses",
            "ranges": [[{"subnet": ranges[node.name]}]],
            "routes": [{"dst": "0.0.0.0/0"}],
        }
        plugins = [{"type": "ptp", "ipMasq": False, "ipam": addresses}]
        node.shell(
            'mkdir -p /etc/cni/net.d; echo "$1" > "$2"',
            json.dumps({"cniVersion": "0.3.1", "name": "pods", "plugins": plugins}),
            "/etc/cni/net.d/10-pods.conflist",
        )


def wait_for_dns(kube: BlockingKube) -> None:
    def serving() -> bool:
        status = (kube.get(DEPLOYMENTS, "kube-system", "coredns") or {}).get("status", {})
        return bool(status.get("readyReplicas")) and not status.get("unavailableReplicas")

    if not poll(serving, READY_TIMEOUT_S, 0.2):
        raise StressError("CoreDNS did not start. Run again with --stress-keep to look into it.")
