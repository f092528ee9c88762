"""Snapshots are taken, and a cluster goes back to one."""

import time

import pytest

SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict"
WINDOW_KEYS = ("snapshots.before_maintenance", "conditions.snapshot_taken")

pytestmark = [pytest.mark.tier2, pytest.mark.needs("volumes")]


def is_marked_safe(cluster):
    (pod,) = cluster.resource.pods()
    return pod["metadata"].get("annotations", {}).get(SAFE_TO_EVICT) == "true"


def guarded_member(etcd, with_claim):
    cluster = etcd.create(1)
    cluster.snapshot_before_maintenance(with_claim=with_claim)

    def is_guarded():
        return cluster.resource.budget().get("status", {}).get("disruptionsAllowed") == 0

    etcd.eventually("held", "its budget allows no eviction", is_guarded, timeout_s=10)
    return cluster, cluster.voters()[0]


@pytest.mark.needs(keys="snapshots.restore")
def test_restored_cluster_has_the_snapshot_and_a_later_revision(etcd):
    """Replays loft-sh/vcluster#3019: after a restore, clients saw the revision go back."""
    cluster = etcd.create(3)
    cluster.fill("4MiB")
    snapshot = cluster.snapshot()
    cluster.write_keys(2000)  # far more than the restored cluster makes before it is first asked
    etcd.restore(snapshot)


@pytest.mark.needs("disruption-budget", "pod-annotations", keys=WINDOW_KEYS, scheduling_holds=True)
def test_single_member_is_evicted_only_after_its_snapshot(etcd):
    cluster, member = guarded_member(etcd, with_claim=True)
    taken = etcd.target.conditions["snapshot_taken"]
    with cluster.hold_new_pods():
        cluster.resource.annotate_pods({SAFE_TO_EVICT: "true"})
        time.sleep(4)
        etcd.presume(not cluster.resource.has_condition(taken), "the snapshot is kept waiting")
        is_held = not is_marked_safe(cluster) and not cluster.evict(member)
        etcd.expect("held", is_held, "it is not let go before the snapshot")
    etcd.eventually("snapshot", "it is taken", lambda: cluster.resource.has_condition(taken))
    etcd.eventually("released", "the autoscaler may evict it", lambda: is_marked_safe(cluster))
    cluster.evict_when_allowed(member)


@pytest.mark.needs(
    "disruption-budget", "pod-annotations", keys=(WINDOW_KEYS[0], "conditions.snapshot_failed")
)
def test_failed_snapshot_is_told_and_blocks_no_maintenance(etcd):
    cluster, member = guarded_member(etcd, with_claim=False)
    failed = etcd.target.conditions["snapshot_failed"]
    cluster.resource.annotate_pods({SAFE_TO_EVICT: "true"})
    etcd.eventually("released", "the autoscaler may evict it", lambda: is_marked_safe(cluster))
    etcd.expect("says-so", cluster.resource.has_condition(failed), "the failure showed first")
    cluster.evict_when_allowed(member)
