"""Evictions and drains never cost quorum."""

import time

import pytest

from stress.checks import elections, write_gaps

SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict"


def safe_to_evict(cluster):
    pods = cluster.resource.pods()
    return {pod["metadata"].get("annotations", {}).get(SAFE_TO_EVICT) for pod in pods}


@pytest.mark.tier2
@pytest.mark.needs("disruption-budget", "volumes")
def test_leader_evicted(etcd):
    cluster = etcd.create(3)
    spec = etcd.eventually("budget", "there is one", cluster.resource.budget)["spec"]
    if etcd.target.strategy.guards_against_autoscaler:
        etcd.expect("budget", "unhealthyPodEvictionPolicy" not in spec, "its policy is unset")
        etcd.expect("annotation", safe_to_evict(cluster) == {None}, f"{safe_to_evict(cluster)}")
    old, started = cluster.leader(), etcd.now()
    cluster.evict_when_allowed(old)
    etcd.presume(cluster.at_last_fault().leader == old, "the evicted member still leads")
    cluster.settle()
    record = etcd.record()
    changes = [each.t for each in elections(record, cluster.name) if each.t > started]
    etcd.presume(changes, "another member takes over")
    gaps = write_gaps(record, cluster.name)
    gap_ms = max(gap.ms for gap in gaps if gap.end > started and gap.start < changes[0])
    # Followers that had to notice the loss for themselves would have waited this long at least.
    shortest_timeout_ms = 0.9 * etcd.target.election_timeout_ms(etcd.settings.profile)
    excess_s = (gap_ms - shortest_timeout_ms) / 1000
    detail = f"{gap_ms:.0f} ms"
    etcd.expect("hand-over", excess_s < 0, detail, timed_since=started, excess_s=excess_s)


@pytest.mark.tier2
@pytest.mark.needs("disruption-budget", "volumes", sizes=(3, 5))
def test_evictions_at_each_step_from_3_to_5(etcd):
    """Replays kubermatic#9997: the budget kept the old size while the cluster grew."""
    cluster = etcd.create(3)
    originals = cluster.voters()
    cluster.scale(5, wait=False)
    for members in (4, 5):
        cluster.wait_until(f"{members} members", lambda view: len(view.members) >= members)  # noqa: B023
        cluster.evict_when_allowed(originals.pop())
        voters = cluster.at_last_fault().voters
        etcd.presume(members == 5 or len(voters) < 5, "an eviction comes mid-scale")


@pytest.mark.tier2
@pytest.mark.needs("disruption-budget", "volumes", scheduling_holds=True)
def test_third_eviction_of_five_is_refused(etcd):
    """Replays cozystack/etcd-operator#351: the disruption budget refilled while replacements were
    blocked.
    """
    cluster = etcd.create(5)
    first, second, third, _ = cluster.followers()
    with cluster.hold_new_pods():
        cluster.evict_when_allowed(first)
        cluster.evict_when_allowed(second)
        answering = [pod for pod, error in cluster.probe().items() if not error]
        etcd.presume(len(answering) <= 3, "the evicted members stay down")
        for _ in range(6):  # time for a wrong budget to refill
            time.sleep(0.5)
            if evicted := cluster.evict(third):
                break
        etcd.expect("third-eviction", not evicted, "allowed" if evicted else "refused six times")


@pytest.mark.tier1
@pytest.mark.needs(
    "disruption-budget", "pod-annotations", keys="strategy.guards_against_autoscaler"
)
def test_single_member_is_guarded_until_a_maintenance_window(etcd):
    cluster = etcd.create(1)
    etcd.eventually(
        "budget",
        "minAvailable is 0",
        lambda: cluster.resource.budget().get("spec", {}).get("minAvailable") == 0,
    )
    etcd.expect("annotation", safe_to_evict(cluster) == {"false"}, f"{safe_to_evict(cluster)}")
    for edit, shown in (("true", "true"), (None, "false")):
        cluster.resource.annotate_pods({SAFE_TO_EVICT: edit})
        etcd.eventually("annotation", shown, lambda: safe_to_evict(cluster) == {shown})  # noqa: B023


@pytest.mark.tier2
@pytest.mark.alone
@pytest.mark.needs("disruption-budget", "spread", "volumes", nodes=4, node_access=True)
def test_members_spread_and_survive_a_drain(etcd):
    cluster = etcd.create(3)

    def nodes():
        return {name: pod.node for name, pod in cluster.view().pods.items()}

    before = nodes()
    etcd.expect("spread", len(set(before.values())) == 3, f"{before}")
    drained = before[cluster.leader()]
    etcd.drain(drained)
    cluster.settle()
    etcd.expect("drained", drained not in nodes().values(), f"{nodes()}")
