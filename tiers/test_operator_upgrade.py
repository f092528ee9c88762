"""Clusters that an earlier release made go on under this one. Give --stress-upgrade-from."""

import time

import pytest

pytestmark = [pytest.mark.tier3, pytest.mark.needs("volumes", operator=True, earlier_release=True)]

SETTLING_IN_S = 8  # for the new release to look at every cluster, and act if it means to


def test_clusters_keep_their_members_through_an_upgrade(etcd):
    etcd.operator.run_earlier_release()
    clusters = [etcd.create(size, wait=False) for size in (1, 3)]
    for cluster in clusters:
        cluster.settle()
        cluster.write_keys(100)
        if etcd.target.strategy.restarts_on_upgrade:
            cluster.allow_rollout()
    before = [cluster.ids() for cluster in clusters]
    etcd.operator.upgrade()
    time.sleep(SETTLING_IN_S)
    for cluster, ids in zip(clusters, before, strict=True):
        cluster.settle()
        etcd.expect("same-ids", cluster.ids() == ids, f"{ids} became {cluster.ids()}")
    clusters[1].delete_pod(clusters[1].followers()[0])
    clusters[1].settle()
    clusters[0].scale(3)


@pytest.mark.needs(scheduling_holds=True)
def test_upgrade_while_a_member_is_down_leaves_the_others_running(etcd):
    """Replays gardener/etcd-druid#908: the operator was upgraded while a member was down, and
    stopped another.

    Where a flag can do so, the new release is also made to want every pod replaced.
    """
    settings = {"cpu_request": "60m"} if etcd.target.has_setting("cpu_request") else {}
    etcd.operator.run_earlier_release()
    cluster = etcd.create(3)
    down = etcd.random.choice(cluster.followers())
    others = {pod.uid for name, pod in cluster.view().pods.items() if name != down}
    with cluster.hold_down(down):
        if settings:
            cluster.expect_rollout()
        elif etcd.target.strategy.restarts_on_upgrade:
            cluster.allow_rollout()
        etcd.operator.upgrade(**settings)
        time.sleep(SETTLING_IN_S)
        running = {pod.uid for pod in cluster.view().pods.values() if not pod.terminating}
        etcd.expect("left-alone", others <= running, "the other two have their pods")
