"""Faults in the network between a cluster's members, and to the operator."""

from collections.abc import Sequence

import pytest

from stress.scenario import packet_delay
from stress.scenario.firewall import Firewall, between, peer_traffic_across
from stress.scenario.journal import ActiveFault
from stress.scenario.member_faults import CONFIRM_TIMEOUT_S, MemberFaults
from stress.waiting import poll


class NetworkFaults(MemberFaults):
    def partition(self, *pods: str) -> ActiveFault:
        """Cut these members off from the rest. Clients and the operator still reach all."""
        return self._drop_between_peers("partition", pods, "")

    def lose_packets(self, *pods: str, percent: int = 10) -> ActiveFault:
        """Drop this share of the packets between these members and the rest, at random."""
        if type(percent) is not int or not 0 < percent < 100:
            raise ValueError(f"`percent` is a whole number from 1 to 99, not {percent!r}")
        return self._drop_between_peers("lose_packets", pods, f" numgen random mod 100 < {percent}")

    def delay(self, *pods: str, milliseconds: int = 50) -> ActiveFault:
        """Delay what these members get from their peers. It skips if the kernel has no netem."""
        if type(milliseconds) is not int or milliseconds < 1:
            raise ValueError(f"`milliseconds` is a whole number from 1 up, not {milliseconds!r}")
        context, known = self._context, self.view().pods
        context.testbed.require("node_access")
        links = [(context.testbed.node(known[pod].node), known[pod].ip) for pod in pods]
        packet_delay.require(links)
        fault = context.journal.begin_fault("delay", self.name, pods)
        fault.undo = lambda: packet_delay.lift(links)
        packet_delay.impose(links, context.target.members.peer_port, milliseconds)
        if poll(lambda: packet_delay.has_delayed(links), CONFIRM_TIMEOUT_S, 0.2):
            fault.confirm(f"{milliseconds} ms")
        return fault

    def slow_joiners(self, kib_per_s: int) -> ActiveFault:
        """Limit what the present members send to any that comes later, as a distant zone does."""
        self._context.testbed.require("node_access")
        port = self._context.target.members.peer_port
        outwards = peer_traffic_across(self._addresses(self.voters()), port)[1]
        fault = self._context.journal.begin_fault("slow_joiners", self.name)
        self._drop(fault, [f"{outwards} limit rate over {int(kib_per_s)} kbytes/second"])
        return fault

    def partition_from_operator(self, *pods: str, optional: bool = False) -> ActiveFault:
        """It is confirmed only if the operator has tried to reach them by the time it heals.

        Some operators leave that to a sidecar. An `optional` one then counts as refused.
        """
        self._context.testbed.require("node_access")
        if reason := self._context.target.lacks_operator():
            pytest.skip(reason)
        operator = [pod.ip for pod in self._context.link.operator_pods() if pod.ip]
        rules = between(operator, self._addresses(pods))
        fault = self._context.journal.begin_fault("partition_operator", self.name, pods)
        self._drop(fault, rules, "the operator sent them nothing" * optional)
        return fault

    def _drop_between_peers(self, kind: str, pods: Sequence[str], which: str) -> ActiveFault:
        self._context.testbed.require("node_access")
        rules = peer_traffic_across(self._addresses(pods), self._context.target.members.peer_port)
        fault = self._context.journal.begin_fault(kind, self.name, pods)
        poll(self._drop(fault, [rule + which for rule in rules]).dropped, CONFIRM_TIMEOUT_S, 0.2)
        return fault

    def _addresses(self, pods: Sequence[str]) -> list[str]:
        known = self.view().pods
        return [known[pod].ip for pod in pods]

    def _drop(self, fault: ActiveFault, rules: Sequence[str], if_idle: str = "") -> Firewall:
        firewall = Firewall(self._context.testbed.nodes, self._context.namespace, fault.event.id)

        def remove() -> None:
            try:
                if dropped := firewall.dropped():
                    fault.confirm(f"{dropped} packets dropped")
                elif if_idle:
                    fault.refuse(if_idle)
            finally:
                firewall.remove()

        fault.undo = remove
        firewall.drop(rules)
        return firewall
