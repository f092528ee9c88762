"""Faults on the member that founded the cluster, and on one that is already cut off.

The founder may keep the settings that make a new cluster. A member that is cut off has no peer
to tell it that there is one.
"""

import time

import pytest

pytestmark = [pytest.mark.tier2, pytest.mark.needs(node_access=True)]

# Past the kubelet's restart, and the election of a member that takes itself for the only one.
CUT_OFF_S = 15


def founder_of_a_grown_cluster(etcd):
    cluster = etcd.create(1)
    founder = cluster.founder()
    cluster.scale(3)
    cluster.write_keys(100)
    etcd.presume(cluster.founder() == founder, "the founder is still a member")
    cluster.move_leader(next(pod for pod in cluster.voters() if pod != founder))
    return cluster, founder


@pytest.mark.needs("data-loss-recovery", sizes=(1, 3))
def test_founder_loses_its_data(etcd):
    cluster, founder = founder_of_a_grown_cluster(etcd)
    cluster.wipe(founder)


@pytest.mark.needs("data-loss-recovery", sizes=(1, 3))
def test_founder_loses_its_data_while_cut_off(etcd):
    """Replays cozystack/etcd-operator#355: an emptied founder that was cut off started a second
    cluster.
    """
    cluster, founder = founder_of_a_grown_cluster(etcd)
    with cluster.partition(founder):
        cluster.wipe(founder)
        time.sleep(CUT_OFF_S)


@pytest.mark.needs("volumes")
def test_founder_is_killed_while_cut_off_as_leader(etcd):
    """It comes back with writes that it took and could not commit."""
    cluster = etcd.create(3)
    founder = cluster.founder()
    cluster.move_leader(founder)
    with cluster.partition(founder):
        etcd.presume(cluster.at_last_fault().leader == founder, "it leads as it is cut off")
        cluster.wait_until("the majority elects a leader", lambda _: cluster.leader() != founder)
        cluster.kill(founder)
        time.sleep(3)
