"""What only cgroup v2 can show. `make cgroup-v2` runs these in its guest."""

import time

import pytest

from stress.cluster.kind import cpu_budget, lifecycle
from stress.record.events import Cgroup

pytestmark = [pytest.mark.tier1, pytest.mark.alone]

WINDOW_S = 2


def used_s(node):
    return int(node.shell("sed -n 's/^usage_usec //p' /sys/fs/cgroup/cpu.stat")) / 1e6


def test_node_hands_every_controller_down_and_has_the_highest_weight(etcd):
    etcd.create(1)
    testbed = etcd.context.testbed
    etcd.expect("version", testbed.environment["cgroup"] == 2, f"{testbed.environment}")
    node = testbed.nodes[0]
    for group in ("", "kubelet.slice"):
        given = node.shell('cat "/sys/fs/cgroup/$1/cgroup.subtree_control"', group).split()
        etcd.expect("controllers", {"cpuset", "cpu", "io", "memory"} <= set(given), f"{given}")
    weight = node.shell("cat /sys/fs/cgroup/cpu.weight").strip()
    etcd.expect("weight", weight == "10000", f"the node's weight is {weight}")
    seen = {group.role: group.weight for group in etcd.record().of(Cgroup)}
    etcd.expect("sampled", seen["node"] == 10000 and seen["etcd"], f"the sampler read {seen}")


def test_budget_is_read_back_and_holds_busy_loops(etcd):
    testbed = etcd.context.testbed
    with etcd.hog(loops=3, request="100m"):
        try:
            try_budget(etcd, "cpuset", 1, read_back=1)
            # Docker's systemd driver rounds the quota up to a whole percent.
            try_budget(etcd, "quota", 0.755, read_back=0.76)
        finally:
            lifecycle.set_budget(testbed, etcd.settings.cpus, etcd.settings.cpu_mode)
    restored = cpu_budget.in_force(testbed.nodes)
    etcd.expect("restored", restored == etcd.settings.cpus, f"{restored} cores afterwards")


def try_budget(etcd, mode, cpus, read_back):
    testbed = etcd.context.testbed
    node = testbed.nodes[0]
    lifecycle.set_budget(testbed, cpus, mode)
    found = cpu_budget.in_force(testbed.nodes)
    etcd.expect(f"{mode}-read-back", found in (cpus, read_back), f"{found} cores, for {cpus}")
    # Each count is read at some time during its command.
    began, before, counting = time.monotonic(), used_s(node), time.monotonic()
    time.sleep(WINDOW_S)
    counted, busy_s, ended = time.monotonic(), used_s(node) - before, time.monotonic()
    least, most = busy_s / (ended - began), busy_s / (counted - counting)
    held = least <= cpus * 1.1 and most >= cpus * 0.8
    etcd.expect(f"{mode}-held", held, f"{least:.2f} to {most:.2f} cores were busy, of {cpus}")
