"""The operator is killed in the middle of its work. Failpoints are global, so these run alone."""

import time

import pytest

from stress.config.settings import Settings
from stress.errors import StressError

pytestmark = [pytest.mark.tier3, pytest.mark.needs(operator=True)]


def pytest_generate_tests(metafunc):
    if "other_site" in metafunc.fixturenames:
        try:
            points = Settings.from_pytest(metafunc.config).target.failpoints
        except StressError:  # reported once, before the cluster starts
            points = None
        sites = set(points.sites) if points else set()
        if points:
            sites -= {points.after_add, points.after_remove, points.after_promote}
        metafunc.parametrize("other_site", sorted(sites))


def crash_at_every_step(etcd, start, end, site):
    cluster = etcd.create(start)
    etcd.operator.trap_always(site)
    cluster.scale(end, wait=False)
    for _ in range(abs(end - start)):
        etcd.operator.crash_at(site)
    cluster.settle()
    again = etcd.operator.hits(site)
    etcd.expect("no-second-step", not again, f"{site} was reached {again} more times")


@pytest.mark.needs("failpoints", keys="failpoints.after_add", sizes=(3, 7))
def test_crash_at_every_add_from_3_to_7(etcd):
    """Replays etcd-io/etcd-operator#26 and cluster-api#4365: a crash after an add or a remove left
    members and pods apart.
    """
    crash_at_every_step(etcd, 3, 7, etcd.target.failpoints.after_add)


@pytest.mark.needs("failpoints", keys="failpoints.after_remove", sizes=(7, 3))
def test_crash_at_every_remove_from_7_to_3(etcd):
    """Replays etcd-io/etcd-operator#26 and cluster-api#4365: a crash after an add or a remove left
    members and pods apart.
    """
    crash_at_every_step(etcd, 7, 3, etcd.target.failpoints.after_remove)


@pytest.mark.needs("failpoints", "learners", keys="failpoints.after_promote", sizes=(1, 2))
def test_promotion_whose_reply_is_lost(etcd):
    """Replays kubernetes#139842: a promotion's reply was lost, and the join was failed."""
    site = etcd.target.failpoints.after_promote
    cluster = etcd.create(1)
    etcd.operator.trap(site)
    cluster.scale(2, wait=False)
    etcd.operator.await_trap(site)
    before = cluster.wait_until("two members", lambda view: len(view.members) == 2).members
    etcd.operator.crash_at(site)
    cluster.settle()
    after = set(cluster.ids().values())
    etcd.expect("same-id", after == {member.id for member in before}, f"{sorted(after)}")


@pytest.mark.nightly
@pytest.mark.needs("failpoints")
def test_crash_at(etcd, other_site):
    work = etcd.target.failpoints.sites[other_site]
    if work == "create":
        etcd.operator.trap(other_site)
        etcd.create(3, wait=False)
    elif work == "annotate":
        cluster = etcd.create(3)
        etcd.operator.trap(other_site)
        cluster.resource.annotate_pods({"etcd-stress/edit": "1"})
    else:
        cluster = etcd.create(3 if work == "shrink" else 1)
        if work == "shrink":
            cluster.move_leader(cluster.in_leaving_order()[0])
        etcd.operator.trap(other_site)
        cluster.scale(2, wait=False)
    etcd.operator.crash_at(other_site)


@pytest.mark.needs(sizes=(3, 5))
def test_crash_at_a_random_moment(etcd):
    cluster = etcd.create(3)
    cluster.scale(5, wait=False)
    cluster.wait_until("the operator starts on it", lambda view: len(view.members) > 3)
    delay_s = etcd.random.uniform(0, 3)
    time.sleep(delay_s)
    etcd.operator.crash(f"{delay_s:.2f} s after the first add")
    etcd.presume(len(cluster.at_last_fault().voters) < 5, "the operator is still at work")


@pytest.mark.needs(
    "failpoints", "data-loss-recovery", keys="failpoints.after_add", sizes=(3, 4), node_access=True
)
def test_crash_together_with_the_loss_of_a_member(etcd):
    site = etcd.target.failpoints.after_add
    cluster = etcd.create(3)
    victim = etcd.random.choice(cluster.followers())
    etcd.operator.trap(site)
    cluster.scale(4, wait=False)
    etcd.operator.await_trap(site)
    cluster.wipe(victim)
    etcd.operator.crash_at(site)
