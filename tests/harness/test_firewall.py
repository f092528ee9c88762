import itertools
import re
from types import SimpleNamespace

import pytest

from stress.scenario.firewall import Firewall, between, peer_traffic_across

PODS = [f"10.244.0.{number}" for number in range(1, 5)]
PEER, CLIENT, EPHEMERAL = 2380, 2379, 40000
_TERM = re.compile(r"(?:ip|tcp) (\w+) (!= )?(\{ .+? \}|\d+) ?")


def drops(rules, **packet):
    """Evaluate the part of nft's language that the rules use."""

    def matches(rule):
        assert not _TERM.sub("", rule), f"not understood: {rule}"
        return all(
            (str(packet[field]) in values.strip("{ }").split(", ")) != bool(negated)
            for field, negated, values in _TERM.findall(rule)
        )

    return any(map(matches, rules))


@pytest.mark.parametrize("side", [PODS[:1], PODS[:2]])
def test_a_partition_drops_peer_traffic_that_crosses_it_and_nothing_else(side):
    rules = peer_traffic_across(side, PEER)
    for source, destination in itertools.permutations(PODS, 2):
        crosses = (source in side) != (destination in side)
        for port in (PEER, CLIENT):
            for sport, dport in ((EPHEMERAL, port), (port, EPHEMERAL)):
                dropped = drops(rules, saddr=source, daddr=destination, sport=sport, dport=dport)
                assert dropped == (crosses and port == PEER)


def test_a_cut_between_two_groups_goes_both_ways_and_spares_the_rest():
    operator, first, second, _ = PODS
    rules = between([operator], [first, second])
    cut = {(a, b) for a, b in itertools.permutations(PODS, 2) if drops(rules, saddr=a, daddr=b)}
    assert cut == {(operator, first), (first, operator), (operator, second), (second, operator)}


def test_dropped_packets_are_counted_over_all_rules_and_nodes():
    listing = "tcp sport 2380 counter packets 0 bytes 0 drop\ncounter packets 12 bytes 720 drop"
    node = SimpleNamespace(shell=lambda *_: listing)
    assert Firewall([node, node], "namespace", 1).dropped() == 24


def test_each_fault_has_its_own_table():
    tables = []
    node = SimpleNamespace(shell=lambda script, table: tables.append(table))
    for namespace, fault in (("one", 1), ("one", 2), ("other", 1)):
        Firewall([node], namespace, fault).remove()
    assert len(set(tables)) == 3
