"""What befalls a cluster that has run for a while, with data and clients."""

import re
import time

import pytest

pytestmark = pytest.mark.tier2


def lives(cluster):
    return {name: (pod.uid, pod.restarts) for name, pod in cluster.view().pods.items()}


@pytest.mark.needs("data-loss-recovery", "volumes", node_access=True)
def test_member_with_a_corrupt_database_is_replaced(etcd):
    cluster = etcd.create(3)
    victim = etcd.random.choice(cluster.followers())
    old = cluster.ids()[victim]
    cluster.corrupt(victim)
    cluster.settle()
    etcd.expect("new-id", old not in cluster.ids().values(), f"{old} has left: {cluster.ids()}")


@pytest.mark.needs("rollouts", "volumes", keys=("resource.paths.options", "conditions.read_only"))
def test_outgrown_quota_is_reported_and_a_larger_one_rolls_out(etcd):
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
    """The operator is cut off from the voter, so that the learner stays one."""
    cluster = etcd.create(1)
    (first,) = cluster.voters()
    hold = cluster.hold_new_pods()
    cluster.scale(2, wait=False)
    view = cluster.wait_until("the learner has a pod", lambda view: len(view.pods) == 2)
    (second,) = view.pods.keys() - {first}
    with cluster.partition_from_operator(first):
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
    """The standing checks hold the operator to leaving them alone, and the clients to no stall."""
    cluster = etcd.create(3)
    cluster.write_keys(200, value_bytes=4096)
    cluster.compact()
    for pod in [*cluster.followers(), cluster.leader()]:
        cluster.defragment(pod)
