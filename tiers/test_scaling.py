"""Growing and shrinking under load."""

import time

import pytest

from stress.waiting import poll

pytestmark = pytest.mark.tier2

# etcd gives a dial to a peer 1 s and an election timeout: 3.5 s under the slow profile.
LAST_DIAL_S = 4
MOST_TRIES = 30  # about one in five misleads it, under the slow profile


def has_learner(view):
    return any(member.learner for member in view.members)


def voter_count(view):
    return sum(not member.learner for member in view.members)


def presume_left(etcd, cluster, pod):
    what = f"{pod} is one of those that leave: see `strategy.leaves_first` in the target"
    etcd.presume(pod not in cluster.voters(), what)


@pytest.mark.needs(sizes=(7,))
def test_bring_up_7(etcd):
    etcd.create(7).write_keys(500)


@pytest.mark.needs(sizes=(1, 3, 7, 3, 1))
def test_churn_1_3_7_3_1(etcd):
    cluster = etcd.create(1)
    for size in (3, 7, 3, 1):
        cluster.scale(size)


@pytest.mark.needs(sizes=(1, 7))
def test_one_edit_from_1_to_7(etcd):
    etcd.create(1).scale(7)


@pytest.mark.needs(sizes=(3, 7, 3))
def test_target_reversed_mid_scale(etcd):
    cluster = etcd.create(3)
    cluster.scale(7, wait=False)
    cluster.wait_until("a fourth member joins", lambda view: len(view.members) > 3)
    cluster.scale(3)
    etcd.presume(len(cluster.at_last_edit().voters) < 7, "the cluster is still growing")


@pytest.mark.needs("volumes", sizes=(7,))
def test_pod_deleted_at_7(etcd):
    cluster = etcd.create(7)
    cluster.delete_pod(etcd.random.choice(cluster.voters()))


@pytest.mark.needs(sizes=(5, 3))
def test_scale_in_when_the_leaver_leads(etcd):
    """Replays improbable-eng/etcd-cluster-operator#97: scale-in removed the leader, and writes
    stalled.
    """
    cluster = etcd.create(5)
    leaver = cluster.in_leaving_order()[0]
    cluster.move_leader(leaver)
    cluster.scale(3)
    etcd.presume(cluster.at_last_edit().leader == leaver, "it still leads as the edit is made")
    presume_left(etcd, cluster, leaver)


@pytest.mark.needs("volumes", scheduling_holds=True, sizes=(5, 3))
def test_scale_in_with_the_top_member_down(etcd):
    """Replays openshift/cluster-etcd-operator#937: scale-in waited for ever on the member that it
    would remove.
    """
    cluster = etcd.create(5)
    leaver, *_, survivor = cluster.in_leaving_order()
    cluster.move_leader(survivor)
    with cluster.hold_down(leaver):
        cluster.scale(3)
    presume_left(etcd, cluster, leaver)


@pytest.mark.needs("volumes", scheduling_holds=True, sizes=(3, 2))
def test_scale_in_keeps_quorum_when_a_survivor_is_down(etcd):
    """Removing the healthy top member first would leave one voter of two."""
    cluster = etcd.create(3)
    top, middle, bottom = cluster.in_leaving_order()
    cluster.move_leader(middle)
    with cluster.hold_down(bottom):
        cluster.scale(2, wait=False)
        time.sleep(8)  # past etcd's own 5 s rule for removals
    cluster.settle()
    # An operator may rightly choose the member that is down.
    presume_left(etcd, cluster, top if bottom in cluster.voters() else bottom)


@pytest.mark.needs("volumes", sizes=(3, 1, 3))
def test_3_1_3_on_volumes(etcd):
    """Replays etcd-io/etcd#14805: after scaling 3, 1, 3, old volumes rejoined and crash-looped."""
    cluster = etcd.create(3)
    before = set(cluster.ids().values())
    cluster.scale(1)
    cluster.scale(3)
    kept = before & set(cluster.ids().values())
    etcd.expect("new-ids", len(kept) == 1, f"{len(kept)} of the first three ids remain")


@pytest.mark.needs("volumes", sizes=(3, 2, 3))
def test_3_2_and_3_again_at_once(etcd):
    """Replays pravega/zookeeper-operator#513: after scaling 3, 2 and at once 3, the new pod got a
    volume under deletion.

    The new pod must not get the volume that is being deleted.
    """
    cluster = etcd.create(3)
    cluster.scale(2, wait=False)
    cluster.wait_until("a member leaves", lambda view: len(view.members) == 2)
    cluster.scale(3)


@pytest.mark.needs("learners", operator=True, scheduling_holds=True, sizes=(1, 2))
def test_late_pod_keeps_its_learner(etcd):
    """Replays cluster-api#14197: a pod started late, and its learner was removed as an orphan."""
    cluster = etcd.create(1)
    with cluster.hold_new_pods():
        cluster.scale(2, wait=False)
        cluster.wait_until("growth begins", lambda view: has_learner(view) or len(view.pods) > 1)
        learners = poll(lambda: [each.id for each in cluster.view().members if each.learner], 20)
        time.sleep(8)
        etcd.presume(voter_count(cluster.view()) == 1, "its pod is kept from starting")
    cluster.settle()
    if not learners:
        pytest.skip("the operator adds a member only once its pod runs")
    (learner,) = learners
    etcd.expect("same-id", learner in cluster.ids().values(), f"the learner was {learner}")


@pytest.mark.needs("volumes", sizes=(1, 3))
def test_first_pod_deleted_at_two_voters(etcd):
    """Replays gardener/etcd-backup-restore#646: the first pod was deleted at two voters, and quorum
    never returned.
    """
    cluster = etcd.create(1)
    (first,) = cluster.voters()
    cluster.scale(3, wait=False)
    cluster.wait_until("a second voter joins", lambda view: voter_count(view) >= 2)
    cluster.delete_pod(first)
    etcd.presume(len(cluster.at_last_fault().voters) == 2, "the cluster is at two voters")


@pytest.mark.needs(node_access=True, sizes=(3, 1))
def test_last_voter_paused_as_the_second_leaves(etcd):
    cluster = etcd.create(3)
    _, second, last = cluster.in_leaving_order()
    cluster.move_leader(last)
    etcd_of_last = cluster.processes(last)  # found beforehand, since the moment is brief
    cluster.scale(1, wait=False)
    cluster.wait_until("a member is removed", lambda view: voter_count(view) < 3)
    cluster.pause(last, seconds=5, found=etcd_of_last)
    # Two removals can be 100 ms apart, so the pause may fall on either side of the second.
    etcd.presume(second in cluster.at_last_fault().pods, "the second's pod has yet to go")
    cluster.settle()
    etcd.presume(cluster.voters() == [last], "the paused member is the one that stays")


@pytest.mark.nightly
@pytest.mark.alone
@pytest.mark.needs(sizes=(15, 13))
def test_largest_cluster_comes_up_and_shrinks(etcd):
    etcd.create(15).scale(13)


@pytest.mark.nightly
@pytest.mark.needs("volumes", node_access=True)
@pytest.mark.parametrize("size", [4, 2])
def test_resize_while_the_leader_takes_a_live_peer_for_inactive(etcd, size):
    """Replays etcd-io/etcd#14523: a member took a restarted peer for inactive, and refused every
    add.

    A dial to a pod's old address that fails after its return marks it inactive for good.
    """
    # The peer must be back before the dial gives up, and slow timers leave it more time.
    profiles = etcd.target.profiles
    has_slow = profiles and "slow" in profiles.election_timeouts_ms
    cluster = etcd.create(3, profile="slow" if has_slow else None)
    leader, peer, _ = cluster.voters()

    def misleads_the_leader():
        cluster.move_leader(leader)
        cluster.kill(peer)
        with cluster.partition(peer):
            cluster.delete_pod(peer)
            cluster.wait_until("the peer is back", cluster.looks_settled)
        time.sleep(LAST_DIAL_S)
        active = cluster.metric(leader, "etcd_network_active_peers", Remote=cluster.ids()[peer])
        return not active and cluster.leader() == leader

    etcd.presume(any(misleads_the_leader() for _ in range(MOST_TRIES)), "the leader is misled")
    cluster.scale(size)
