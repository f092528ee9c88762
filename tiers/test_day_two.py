"""What befalls a cluster that has run for a while, with data and clients."""

import re
import time

import pytest

from stress.model import history_of
from stress.model.leases import lease_lives

pytestmark = pytest.mark.tier2

# Longer than the 30 s that a liveness probe with Kubernetes' defaults allows.
SLOW_JOIN_S = 40


def lives(cluster):
    return {name: (pod.uid, pod.restarts) for name, pod in cluster.view().pods.items()}


@pytest.mark.needs("data-loss-recovery", "volumes", node_access=True)
def test_member_with_a_corrupt_database_is_replaced(etcd):
    """Replays etcd-io/etcd#15834: a member with a damaged database crash-looped."""
    cluster = etcd.create(3)
    victim = etcd.random.choice(cluster.followers())
    old = cluster.ids()[victim]
    cluster.corrupt(victim)
    cluster.settle()
    etcd.expect("new-id", old not in cluster.ids().values(), f"{old} has left: {cluster.ids()}")


@pytest.mark.needs("rollouts", "volumes", keys=("resource.paths.options", "conditions.read_only"))
def test_outgrown_quota_is_reported_and_a_larger_one_rolls_out(etcd):
    """Replays etcd-io/etcd#14497 and etcd-io/etcd-operator#401: the database outgrew its quota, and
    the status stayed green.
    """
    cluster = etcd.create(3)
    cluster.set_options(["--quota-backend-bytes=4000000"])
    before, said = lives(cluster), etcd.target.conditions["read_only"]

    def says_so():
        return cluster.resource.has_condition(said)

    with cluster.outgrow_quota():
        etcd.eventually("says-so", f"{said.reason} shows", says_so)
        etcd.expect("no-restart", lives(cluster) == before, "the alarm restarts no member")
        cluster.set_options(["--quota-backend-bytes=100000000"])
        etcd.presume(cluster.alarms(), "the larger quota rolls out with the alarm on")
        cluster.clear_alarms()
        cluster.write_keys(10)
    etcd.eventually("says-so", f"{said.reason} goes", lambda: not says_so())


@pytest.mark.needs("step-reasons")
def test_growth_with_auth_on_is_done_or_explained(etcd):
    """Replays coreos/etcd-operator#1051: with auth on, a resize hung with no reason."""
    cluster = etcd.create(3)
    before, larger = lives(cluster), etcd.target.strategy.next_size(3)

    def grew_or_says_why():
        said = " ".join(cluster.resource.says())
        return len(cluster.voters()) == larger or re.search("(?i)auth|user name|permission", said)

    with cluster.require_password():
        time.sleep(4)
        etcd.expect("left-alone", lives(cluster) == before, "auth restarts no member")
        cluster.scale(larger, wait=False)
        etcd.eventually("grows-or-says-why", "it grows, or tells of auth", grew_or_says_why)
    cluster.settle()


@pytest.mark.needs("learners", keys="members.client_service", sizes=(1, 2))
@pytest.mark.needs(operator=True, node_access=True, scheduling_holds=True)
def test_service_keeps_clients_from_a_learner(etcd):
    """Replays etcd-io/etcd#12789: clients were sent to a learner.

    The operator is cut off from the voter, so that the learner stays one.
    """
    cluster = etcd.create(1)
    (first,) = cluster.voters()
    hold = cluster.hold_new_pods()
    cluster.scale(2, wait=False)
    view = cluster.wait_until("the learner has a pod", lambda view: len(view.pods) == 2)
    (second,) = view.pods.keys() - {first}
    with cluster.partition_from_operator(first, optional=True):
        hold.heal()
        cluster.wait_until("it answers", lambda v: second in v.statuses and v.statuses[second].id)
        time.sleep(4)
        offered = cluster.offered_to_clients()
        etcd.presume(cluster.view().statuses[second].learner, "it is still a learner")
        etcd.expect("not-offered", offered == [first], f"clients are sent to {offered}")
    cluster.settle()
    etcd.eventually(
        "offered", "clients get both voters", lambda: len(cluster.offered_to_clients()) == 2
    )


def test_each_member_is_defragmented(etcd):
    """Replays gardener/etcd-backup-restore#1061: defragmenting stalled clients.

    The standing checks hold the operator to leaving them alone, and the clients to no stall.
    """
    cluster = etcd.create(3)
    cluster.fill("64MiB")
    cluster.compact()
    for pod in [*cluster.followers(), cluster.leader()]:
        cluster.defragment(pod)


@pytest.mark.needs("learners", "volumes", sizes=(1, 3), node_access=True)
def test_member_joins_by_a_snapshot_that_takes_long(etcd):
    """Replays coreos/etcd-operator#2109: a probe killed a member that was receiving a snapshot."""
    cluster, age = etcd.create(1), 100_000  # etcd 3.5 keeps that many writes in its log
    if "rollouts" in etcd.target.features and etcd.target.gives("resource.paths.options"):
        cluster.set_options([f"--snapshot-count={(age := 5000)}"])
    cluster.fill("32MiB", age=age + 1000)
    old = set(cluster.view().pods)

    def newcomer(view):
        return next((p for p in view.pods.values() if p.name not in old and p.running), None)

    def snapshots_taken_in(pod):
        return cluster.metric(pod, "etcd_snap_db_save_total_duration_seconds_count")

    with cluster.slow_joiners(kib_per_s=256):
        cluster.scale(3, wait=False)
        first = newcomer(cluster.wait_until("a new member runs", newcomer))
        time.sleep(SLOW_JOIN_S)
        etcd.presume(len(cluster.voters()) == 1, "the snapshot is still on its way")
        pod = cluster.view().pods.get(first.name)
        # A member may stumble once as it starts, before its name can be looked up.
        is_same = pod and pod.uid == first.uid and pod.last_exit_code in (None, 1)
        etcd.expect("not-killed", is_same, f"{first.name} is left to receive its snapshot")
    cluster.settle()
    if is_same:
        etcd.presume(snapshots_taken_in(first.name), "it joins by snapshot")


@pytest.mark.needs("data-loss-recovery", "rollouts", "volumes", keys="resource.paths.options")
@pytest.mark.needs(node_access=True)
def test_renewed_lease_outlives_a_replacement_and_a_rollout(etcd):
    """Replays etcd-io/etcd#8382: a renewed lease expired as members changed."""
    cluster = etcd.create(3)
    cluster.wipe(etcd.random.choice(cluster.followers()))
    cluster.settle()
    cluster.set_options(["--snapshot-count=5000"])

    def leases():
        return lease_lives(history_of(etcd.record(), cluster.name))

    etcd.eventually("leases-expire", "one does", lambda: any(each.gone for each in leases()))
    lost = [each for each in leases() if each.gone and not each.grant.abandoned]
    etcd.presume(not lost, "renewals get through all along")


@pytest.mark.needs("volumes", node_access=True, scheduling_holds=True)
def test_member_with_a_full_disk_harms_no_other(etcd):
    """It may be replaced, or be waited for until there is room again."""
    cluster = etcd.create(3)
    with cluster.fill_disk(etcd.random.choice(cluster.followers())):
        time.sleep(5)


@pytest.mark.needs("volumes")
def test_pod_that_ends_and_stays_is_made_again(etcd):
    cluster = etcd.create(3)
    cluster.end_pod(etcd.random.choice(cluster.followers()))


@pytest.mark.needs(node_access=True)
@pytest.mark.parametrize("trouble", ["lose_packets", "delay"])
def test_follower_on_a_poor_link_is_left_alone(etcd, trouble):
    cluster = etcd.create(3)
    with getattr(cluster, trouble)(etcd.random.choice(cluster.followers())):
        time.sleep(6)
