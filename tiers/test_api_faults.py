"""The operator's calls to the API server fail, go stale or stop. Any released image will do."""

import time

import pytest

from stress.clients.kube import CLAIMS
from stress.model import history_of
from stress.record.events import ApiCall, Op
from stress.sweep import Tour

pytestmark = pytest.mark.needs(operator=True, proxy=True)
STALE_S = 5
REMOVAL_S = 1  # a claim and its member may go in either order, in one pass


def claims_deleted_under_a_member(record, cluster):
    """An operator may replace that member afterwards, so the end state does not show it."""
    history = history_of(record, cluster)
    last_served = {}
    for op in record.of(Op, cluster):
        if op.outcome == "ok" and (pod := history.pod_at(op.pod, op.t)):
            last_served |= dict.fromkeys(pod.claims, op.t)
    deletions = (c for c in record.of(ApiCall) if (c.verb, c.kind) == ("delete", CLAIMS.plural))
    return sorted(
        {
            c.name
            for c in deletions
            if c.succeeded and c.end + REMOVAL_S < last_served.get(c.name, 0)
        }
    )


def members_of(cluster):
    return sorted((member.id, member.learner) for member in cluster.view().members)


@pytest.mark.tier2
def test_growth_outlasts_refused_calls_and_a_lost_reply(etcd):
    cluster = etcd.create(3)
    api = etcd.api
    with api.lose_reply(), api.refuse("any", 500, times=3), api.refuse("write", 429, times=2):
        cluster.scale(etcd.target.strategy.next_size(3))


@pytest.mark.tier2
@pytest.mark.needs("status")
def test_status_is_right_though_each_one_is_refused_at_first(etcd):
    with etcd.api.refuse_every("write */status"):
        cluster = etcd.create(3)
        cluster.await_status()
        cluster.scale(etcd.target.strategy.next_size(3))
        cluster.await_status()


@pytest.mark.tier3
@pytest.mark.parametrize("side", ["before", "after"])
def test_crash_at_every_write_of_a_grow(etcd, side):
    cluster = etcd.create(3)
    with etcd.api.crash_at_every_write(side, lambda: members_of(cluster)):
        cluster.scale(etcd.target.strategy.next_size(3))


@pytest.mark.tier3
@pytest.mark.parametrize("side", ["before", "after"])
def test_crash_at_every_write_of_a_shrink(etcd, side):
    if reason := etcd.target.strategy.refusal(etcd.target.strategy.next_size(3), 3):
        pytest.skip(reason)
    cluster = etcd.create(etcd.target.strategy.next_size(3))
    with etcd.api.crash_at_every_write(side, lambda: members_of(cluster)):
        cluster.scale(3)


@pytest.mark.tier3
@pytest.mark.needs("volumes")
def test_deleted_pod_returns_though_its_news_is_lost(etcd):
    cluster = etcd.create(3)
    with etcd.api.break_watches():
        cluster.delete_pod(etcd.random.choice(cluster.followers()))


@pytest.mark.tier3
def test_growth_on_a_stale_cache(etcd):
    cluster = etcd.create(3)
    with etcd.api.at("write", etcd.api.hold_watches, STALE_S):
        cluster.scale(etcd.target.strategy.next_size(3))


@pytest.mark.tier3
@pytest.mark.needs("volumes", sizes=(2, 1, 2))
def test_claim_of_a_live_member_survives_a_view_from_before_it_joined(etcd):
    """Replays pravega/zookeeper-operator#314: after 2, 1, 2 the operator restarted on a stale view,
    and deleted a live claim.

    If the operator lists only the latest state, its news of the growth is held back instead.
    """
    cluster = etcd.create(2)
    cluster.scale(1)
    smaller = etcd.api.version()
    cluster.scale(2)
    with etcd.api.optional.restart_on(smaller) as fault:
        time.sleep(0 if fault.refused else STALE_S)
    cluster.settle()
    if fault.refused:
        cluster.scale(1)
        with etcd.api.at("write", lambda: etcd.api.hold_watches("pods"), STALE_S):
            cluster.scale(2)
    early = claims_deleted_under_a_member(etcd.record(), cluster.name)
    etcd.expect("claims-kept", not early, f"deleted while the member served: {early or 'none'}")
    used = {claim for pod in cluster.view().pods.values() for claim in pod.claims}
    kept = (each["metadata"] for each in etcd.objects(CLAIMS))
    whole = {each["name"] for each in kept if "deletionTimestamp" not in each}
    etcd.expect("claims-kept", used <= whole, f"members use {sorted(used)}, of {sorted(whole)}")


@pytest.mark.tier3
@pytest.mark.needs(keys="operator.lease")
def test_standby_takes_over_a_growth(etcd):
    cluster = etcd.create(3)
    etcd.operator.add_standby()
    with etcd.api.at("write", etcd.api.cut_off):
        cluster.scale(etcd.target.strategy.next_size(3))


@pytest.mark.tier3
def test_edit_that_is_undone_while_the_operator_is_down(etcd):
    if reason := etcd.target.strategy.refusal(3, 1, 3):
        pytest.skip(reason)
    cluster = etcd.create(3)
    before = cluster.ids()
    with etcd.operator.keep_down():
        cluster.scale(1, wait=False)
        cluster.scale(3, wait=False)
    time.sleep(STALE_S)
    cluster.settle()
    etcd.expect("same-ids", cluster.ids() == before, f"{before} became {cluster.ids()}")


@pytest.mark.tier3
@pytest.mark.needs("self-healing")
def test_objects_deleted_while_the_operator_is_down_return(etcd):
    tour = Tour(etcd)
    tour.do("create")
    tour.do("replace-objects", ("operator-down",))
    tour.require_every_fault()


@pytest.mark.tier3
@pytest.mark.needs("volumes")
@pytest.mark.parametrize("news", ["lost", "late-of-the-resource", "late-of-the-members"])
def test_cluster_is_deleted_and_made_again(etcd, news):
    """An operator that knows a cluster by its name alone takes the new one for the old."""
    fault = {
        "lost": ("broken-watch",),
        "late-of-the-resource": ("held-watch", f"watch {etcd.target.resource.plural}"),
        "late-of-the-members": ("held-watch", "watch persistentvolumeclaims pods"),
    }[news]
    tour = Tour(etcd)
    tour.do("create-again", fault)
    tour.do("grow-last")
    tour.require_every_fault()
