"""A partition cuts off each side without a quorum, named or not, and raises no alarm."""

import pytest

from stress.model.outages import outages

pytestmark = [pytest.mark.tier1, pytest.mark.needs(node_access=True)]


def cut_off(etcd, cluster):
    return [each.pod for each in outages(etcd.context.record(), cluster.name)]


def test_naming_the_majority_cuts_off_the_third_member(etcd):
    cluster = etcd.create(3)
    third, second = cluster.followers()
    with cluster.partition(cluster.leader(), second):
        cluster.wait_until("the third fails its reads", lambda _: bool(cluster.probe().get(third)))
    cluster.settle()
    assert cut_off(etcd, cluster) == [third]


def test_naming_a_lone_member_cuts_off_the_one_that_joins(etcd):
    cluster = etcd.create(1)
    founder = cluster.founder()
    with cluster.partition(founder):
        cluster.scale(2, wait=False)
        cluster.wait_until("a second member is listed", lambda view: len(view.members) == 2)
        etcd.rest(8)
    cluster.settle()
    assert cut_off(etcd, cluster) == [pod for pod in cluster.voters() if pod != founder]


def test_an_even_split_cuts_off_both_halves(etcd):
    cluster = etcd.create(2)
    [follower] = cluster.followers()
    with cluster.partition(follower):
        etcd.rest(8)
    cluster.settle()
    assert sorted(cut_off(etcd, cluster)) == sorted(cluster.voters())
