"""Members, objects and Kubernetes itself fail, and the cluster comes back or says why not."""

import time

import pytest

from stress.clients.kube import BUDGETS, CLAIMS, CONFIG_MAPS, PODS, SERVICES

OWNED_KINDS = (PODS, CLAIMS, SERVICES, CONFIG_MAPS, BUDGETS)


@pytest.mark.tier2
@pytest.mark.needs("volumes")
def test_leader_killed(etcd):
    cluster = etcd.create(3)
    cluster.kill(cluster.leader())


@pytest.mark.tier2
def test_leader_partitioned(etcd):
    cluster = etcd.create(3)
    old = cluster.leader()
    with cluster.partition(old):
        cluster.wait_until("the majority elects a leader", lambda _: cluster.leader() != old)
        time.sleep(2)


@pytest.mark.tier2
@pytest.mark.needs("status", "volumes")
def test_status_shows_a_member_that_is_down(etcd):
    cluster = etcd.create(3)
    with cluster.hold_down(etcd.random.choice(cluster.followers())):
        cluster.await_status()


@pytest.mark.tier2
@pytest.mark.needs("data-loss-recovery")
def test_two_of_five_lose_their_data(etcd):
    cluster = etcd.create(5)
    cluster.write_keys(200)
    cluster.wipe(*etcd.random.sample(cluster.followers(), 2))


@pytest.mark.tier2
@pytest.mark.needs("data-loss-recovery")
def test_pod_without_a_volume_is_replaced(etcd):
    cluster = etcd.create(3, storage=False)
    cluster.delete_pod(etcd.random.choice(cluster.followers()))


@pytest.mark.tier2
@pytest.mark.needs("volumes")
def test_all_pods_restart_together(etcd):
    cluster = etcd.create(3)
    cluster.write_keys(200)
    cluster.hold_down(*cluster.voters()).heal()


@pytest.mark.tier2
@pytest.mark.needs("data-loss-recovery", "status")
def test_quorum_lost_for_good_changes_nothing(etcd):
    cluster = etcd.create(3)
    cluster.finish()
    survivor, *lost = cluster.voters()

    def holdings():
        claims = {claim["metadata"]["uid"] for claim in etcd.objects(CLAIMS)}
        return cluster.view().pods[survivor].uid, claims

    before = holdings()
    cluster.wipe(*lost)
    said = etcd.target.conditions["quorum_lost"]
    etcd.eventually("says-so", f"{said.reason} shows", lambda: cluster.resource.has_condition(said))
    time.sleep(4)
    etcd.expect("changes-nothing", holdings() == before, "the last member's pod, and all volumes")
    serving = [pod for pod, error in cluster.probe().items() if not error]
    etcd.expect("no-new-cluster", not serving, f"members that serve reads: {serving}")


@pytest.mark.tier1
@pytest.mark.needs("self-healing")
def test_owned_objects_return_and_go_with_the_resource(etcd):
    cluster = etcd.create(3)
    for kind in (SERVICES, BUDGETS, CONFIG_MAPS):
        for name in cluster.resource.owned(kind):
            etcd.expect("restored", etcd.delete_object(kind, name), f"{kind.plural}/{name}")
    cluster.finish()
    cluster.resource.delete()
    etcd.eventually(
        "removed",
        "nothing that the resource owned is left",
        lambda: not any(map(cluster.resource.owned, OWNED_KINDS)),
    )


@pytest.mark.tier2
def test_stuck_cluster_does_not_hold_up_the_next(etcd):
    stuck = etcd.create(3)
    with stuck.partition_from_operator(*stuck.voters()):
        stuck.scale(2, wait=False)
        started = etcd.now()
        etcd.create(3)
        etcd.measure("time_to_healthy_beside_stuck_s", etcd.now() - started)
        etcd.presume(len(stuck.voters()) == 3, "the first cluster is stuck")


@pytest.mark.tier2
@pytest.mark.alone
def test_operator_outlives_an_api_server_restart(etcd):
    cluster = etcd.create(1)
    etcd.restart_api_server()
    cluster.scale(2)


@pytest.mark.tier2
@pytest.mark.alone
@pytest.mark.needs("cpu-request")
def test_busy_node_leaves_etcd_its_share(etcd):
    cluster = etcd.create(3)
    with etcd.hog(loops=max(1, round(etcd.settings.cpus)), request="250m"):
        time.sleep(8)
    cluster.settle()


@pytest.mark.tier2
@pytest.mark.alone
def test_slow_disk_loses_nothing(etcd):
    cluster = etcd.create(3)
    with cluster.slow_disk(*cluster.voters(), writes_per_s=40):
        time.sleep(5)
