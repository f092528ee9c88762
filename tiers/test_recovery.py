"""Members, objects and Kubernetes itself fail, and the cluster comes back or says why not."""

import time

import pytest

from stress.clients.kube import BUDGETS, CLAIMS, CONFIG_MAPS, PODS, SERVICES
from stress.record.events import ResourceStatus
from stress.scenario import inventory
from stress.waiting import poll

HEALTH_KEYS = ("member_healthy", "ready_count")
NODE_STOP_S = 70  # past the moment at which Kubernetes marks its pods as not Ready


@pytest.mark.tier2
@pytest.mark.needs("volumes", node_access=True)
def test_leader_killed(etcd):
    cluster = etcd.create(3)
    cluster.kill(old := cluster.leader())
    etcd.presume(cluster.at_last_fault().leader == old, "it still leads as it is killed")


@pytest.mark.tier2
@pytest.mark.needs(node_access=True)
def test_leader_partitioned(etcd):
    cluster = etcd.create(3)
    old = cluster.leader()
    with cluster.partition(old):
        etcd.presume(cluster.at_last_fault().leader == old, "it still leads as it is cut off")
        cluster.wait_until("the majority elects a leader", lambda _: cluster.leader() != old)
        time.sleep(2)


@pytest.mark.tier2
@pytest.mark.needs("status", "volumes", scheduling_holds=True)
def test_status_shows_a_member_that_is_down(etcd):
    if not any(etcd.target.gives(f"resource.status.{key}") for key in HEALTH_KEYS):
        pytest.skip(f"the target gives neither {' nor '.join(HEALTH_KEYS)} in resource.status")
    cluster = etcd.create(3)
    with cluster.hold_down(etcd.random.choice(cluster.followers())):
        cluster.await_status()


@pytest.mark.tier2
@pytest.mark.needs("status", "volumes", keys="resource.status.available_condition")
@pytest.mark.needs(scheduling_holds=True)
def test_status_is_not_available_with_every_member_down(etcd):
    """Replays cozystack/etcd-operator#367: with every member down, the status stayed available."""
    cluster = etcd.create(3)
    cluster.await_status()

    def is_not_available():
        return etcd.record().of(ResourceStatus, cluster.name)[-1].available is not True

    with cluster.hold_down(*cluster.voters()):
        lag_s = etcd.target.limits.status_lag_s
        etcd.eventually("says-so", "it is no longer available", is_not_available, lag_s)


@pytest.mark.tier2
@pytest.mark.needs("status")
def test_status_follows_the_leader_through_every_member(etcd):
    """Replays etcd-io/etcd-operator#392: the status flagged the wrong member as leader."""
    if not any(etcd.target.gives(f"resource.status.{key}") for key in ("leader", "member_leader")):
        pytest.skip("the target gives neither leader nor member_leader in resource.status")
    cluster = etcd.create(3)
    for pod in [*cluster.followers(), cluster.leader()]:
        cluster.move_leader(pod)
        cluster.await_status()


@pytest.mark.tier2
@pytest.mark.alone
@pytest.mark.needs("status", "volumes", nodes=4, node_access=True)
def test_node_stops_and_its_pods_stay_running(etcd):
    """Replays coreos/etcd-operator#1279: a node died, and its pods stayed `Running`.

    Kubernetes takes 50 s to doubt the node. The `status` check holds the operator to less.
    """
    cluster = etcd.create(3)
    members, view = cluster.ids(), cluster.view()
    everywhere = etcd.context.kube.list(PODS, None)
    needed = {
        pod["spec"].get("nodeName")
        for pod in everywhere
        if pod["metadata"]["namespace"] != etcd.context.namespace
        and not pod["metadata"]["name"].startswith("kube-proxy")
    }
    victim = next((pod for pod in view.pods.values() if pod.node not in needed), None)
    shared = victim and sum(pod.node == victim.node for pod in view.pods.values()) > 1
    etcd.presume(victim and not shared, "a node runs one member, and neither operator nor DNS")

    def has_a_second_process(view):
        is_listed = members[victim.name] in {member.id for member in view.members}
        rivals = (p for p in view.pods.values() if p.uid != victim.uid and p.running)
        return is_listed and any(set(pod.claims) & set(victim.claims) for pod in rivals)

    with etcd.stop_node(victim.node):
        doubled = poll(lambda: has_a_second_process(cluster.view()), NODE_STOP_S, 0.5)
        etcd.expect("one-process", not doubled, f"no other runs on the data of {victim.name}")


@pytest.mark.tier2
@pytest.mark.needs(node_access=True)
def test_voter_that_fails_its_readiness_probe_is_left_alone(etcd):
    cluster = etcd.create(3)
    victim = etcd.random.choice(cluster.followers())
    before = cluster.view().pods[victim].uid
    with cluster.fail_readiness(victim):
        time.sleep(5)
        pod = cluster.view().pods.get(victim)
        etcd.expect("left-alone", pod and pod.uid == before, f"{victim} has its first pod")


@pytest.mark.tier2
@pytest.mark.needs("data-loss-recovery", node_access=True)
def test_two_of_five_lose_their_data(etcd):
    """Replays gardener/etcd-backup-restore#645: two of five lost their data, and one never
    returned.
    """
    cluster = etcd.create(5)
    cluster.write_keys(200)
    cluster.wipe(*etcd.random.sample(cluster.followers(), 2))


@pytest.mark.tier2
@pytest.mark.needs("data-loss-recovery")
def test_pod_without_a_volume_is_replaced(etcd):
    cluster = etcd.create(3, storage=False)
    cluster.require_no_volumes()
    cluster.delete_pod(etcd.random.choice(cluster.followers()))


@pytest.mark.tier2
@pytest.mark.needs("volumes", scheduling_holds=True)
def test_all_pods_restart_together(etcd):
    cluster = etcd.create(3)
    cluster.write_keys(200)
    cluster.hold_down(*cluster.voters()).heal()


@pytest.mark.tier2
@pytest.mark.needs("volumes", sizes=(1, 0, 1))
def test_scaled_to_zero_and_back(etcd):
    cluster = etcd.create(1)
    cluster.write_keys(100)
    with cluster.scaled_to_zero():
        time.sleep(2)


@pytest.mark.tier2
@pytest.mark.needs("data-loss-recovery", "status", keys="conditions.quorum_lost", node_access=True)
def test_quorum_lost_for_good_changes_nothing(etcd):
    cluster = etcd.create(3)
    cluster.finish()
    survivor, *lost = cluster.oldest_first()

    def holdings():
        claims = {claim["metadata"]["uid"] for claim in etcd.objects(CLAIMS)}
        pod = cluster.view().pods.get(survivor)
        return pod and pod.uid, claims

    before = holdings()
    # An emptied member that can reach the survivor may rejoin under its old id, and vote again.
    cluster.partition(survivor)
    cluster.wipe(*lost)
    said = etcd.target.conditions["quorum_lost"]
    try:
        what = f"{said.reason} shows"
        etcd.eventually("says-so", what, lambda: cluster.resource.has_condition(said))
    finally:  # a wrong status must not hide a worse harm
        time.sleep(4)
        etcd.expect("changes-nothing", holdings() == before, "the survivor's pod, and all volumes")
        errors = cluster.probe()
        etcd.expect("no-new-cluster", errors and all(errors.values()), f"reads gave {errors}")


@pytest.mark.tier2
@pytest.mark.needs("self-healing")
def test_owned_objects_return_and_go_with_the_resource(etcd):
    cluster = etcd.create(3)
    replaceable = (SERVICES, BUDGETS, CONFIG_MAPS)
    owned = [(kind, name) for kind in replaceable for name in cluster.resource.owned(kind)]
    etcd.presume(owned, "the resource owns something")
    for kind, name in owned:
        etcd.expect("restored", etcd.delete_object(kind, name), f"{kind.plural}/{name}")
    cluster.finish()
    cluster.resource.delete()
    left = inventory.await_removal(etcd.context)
    etcd.expect("removed", not left, f"left behind: {', '.join(left) or 'nothing'}")


@pytest.mark.tier2
@pytest.mark.alone
@pytest.mark.needs(operator=True, sizes=(3, 2), node_access=True)
def test_stuck_cluster_does_not_hold_up_the_next(etcd):
    """Replays etcd-io/etcd-operator#379: a healthy cluster waited for a stuck one."""

    def timed_creation():
        started = etcd.now()
        return etcd.create(3, storage=False), etcd.now() - started

    stuck, alone_s = timed_creation()
    with stuck.partition_from_operator(*stuck.voters()):
        stuck.scale(2, wait=False)
        since = etcd.now()
        _, beside_s = timed_creation()
        etcd.presume(len(stuck.voters()) == 3, "the first cluster is stuck")
    etcd.measure("time_to_healthy_beside_stuck_s", beside_s)
    detail = f"{beside_s:.1f} s, against {alone_s:.1f} s alone"
    allowed_s = min(alone_s + 5, max(alone_s / 2, 8))  # a quick start varies by whole probes
    excess_s = beside_s - alone_s - allowed_s
    etcd.expect("not-held-up", excess_s <= 0, detail, timed_since=since, excess_s=excess_s)


@pytest.mark.tier2
@pytest.mark.alone
@pytest.mark.needs(operator=True, node_access=True)
def test_operator_outlives_an_api_server_restart(etcd):
    cluster = etcd.create(1)
    etcd.restart_api_server()
    cluster.scale(2 if etcd.target.strategy.allows_size(2) else 3)


@pytest.mark.tier2
@pytest.mark.alone
@pytest.mark.needs("cpu-request", node_access=True)
def test_busy_node_leaves_etcd_its_share(etcd):
    """Replays kubeadm#2195: etcd got no CPU on a busy node."""
    cluster = etcd.create(3)
    with etcd.hog(loops=max(1, round(etcd.settings.cpus)), request="250m"):
        time.sleep(8)
    cluster.settle()


@pytest.mark.tier2
@pytest.mark.alone
@pytest.mark.needs(node_access=True)
def test_slow_disk_loses_nothing(etcd):
    cluster = etcd.create(3)
    with cluster.slow_disk(*cluster.voters(), writes_per_s=40):
        time.sleep(5)
