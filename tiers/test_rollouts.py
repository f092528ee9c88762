"""Profiles, versions and options change under load, one member at a time."""

import time
from functools import partial

import pytest

from stress.scenario.refusals import UNSUPPORTED_EDITS

# A follower waits 0.9 to 1.9 s under the default profile, and 2 s or more under the slow one.
SHORT_PAUSE_S = 1.6
SLOW = "profiles.election_timeouts_ms.slow"
BOTH_PROFILES = ("profiles.election_timeouts_ms.default", SLOW)


def stopped_since(before, view):
    left = {pod.uid for pod in view.pods.values() if not pod.terminating}
    return [pod.name for pod in before.pods.values() if pod.uid not in left]


def runs_with(cluster, text):
    """Whether every member's pod mentions the text in its etcd container."""
    return all(text in str(pod["spec"]["containers"]) for pod in cluster.resource.pods())


@pytest.mark.tier2
@pytest.mark.needs("profiles", "volumes", keys=(*BOTH_PROFILES, "profiles.status_path"))
def test_profile_changes_in_both_directions(etcd):
    cluster = etcd.create(3, profile="default")
    for profile in ("slow", "default"):
        cluster.set_profile(profile)
        timeout = etcd.target.election_timeout_ms(profile)
        etcd.expect("timers", runs_with(cluster, f"election-timeout={timeout}"), f"{timeout} ms")
        etcd.eventually(
            "profile-status",
            f"the status shows {profile}",
            lambda: cluster.resource.active_profile() == profile,  # noqa: B023
        )


@pytest.mark.tier2
@pytest.mark.needs("profiles", keys=BOTH_PROFILES, node_access=True)
def test_slow_profile_rides_out_a_pause_that_the_default_does_not(etcd):
    """Replays openshift/cluster-etcd-operator#499: brief pauses of the leader caused elections."""

    def is_deposed(cluster):
        before = cluster.term()
        cluster.pause(cluster.leader(), seconds=SHORT_PAUSE_S)
        cluster.settle()
        return cluster.term() > before

    default, slow = (etcd.create(3, profile=name, wait=False) for name in ("default", "slow"))
    default.settle()
    slow.settle()
    for _ in range(6):
        if deposed := is_deposed(default):
            break
        # Both followers drew long timeouts, and only a new term makes them draw again.
        default.move_leader(default.followers()[0])
    etcd.presume(deposed, "the pause deposes a default leader")
    since = etcd.now()
    etcd.expect("rides-out", not is_deposed(slow), f"{SHORT_PAUSE_S} s, slow", timed_since=since)


@pytest.mark.tier2
@pytest.mark.alone
@pytest.mark.needs("profiles", keys=(SLOW, "profiles.config_map", "events.invalid_profile"))
def test_invalid_profile_is_reset_to_the_last_good_one(etcd):
    resource = etcd.create(1, profile="slow").resource

    def is_reset():
        return resource.chosen_profile() == "slow"

    resource.write_profile("ludicrous")
    etcd.eventually("reset", "the profile is slow again", is_reset)
    reason = etcd.target.events["invalid_profile"]
    etcd.eventually("announced", f"an Event {reason}", lambda: resource.has_event(reason))
    etcd.operator.crash()
    resource.write_profile("")
    etcd.eventually("reset", "the profile is slow again under a new process", is_reset)


@pytest.mark.tier2
@pytest.mark.needs("upgrades", "volumes", etcd=("3.5", "3.6"), sizes=(1, 3))
def test_minor_upgrade_of_a_grown_cluster(etcd):
    cluster = etcd.create(1, version="3.5")
    cluster.scale(3)
    cluster.upgrade("3.6")


@pytest.mark.tier2
@pytest.mark.needs("upgrades", "volumes", etcd=("v3.5.16", "3.5"))
def test_edit_of_the_version_alone_reaches_every_member(etcd):
    """Replays etcd-io/etcd-operator#403: an edit of the version alone did nothing."""
    etcd.create(3, version="v3.5.16").upgrade("3.5")


@pytest.mark.tier2
@pytest.mark.needs("rollouts", "volumes", keys="resource.paths.options", scheduling_holds=True)
def test_rollout_waits_while_a_member_is_down(etcd):
    """Replays gardener/etcd-druid#588: with one of three down, a rollout stopped a second."""
    cluster = etcd.create(3)
    with cluster.hold_down(etcd.random.choice(cluster.followers())):
        time.sleep(3)  # until no operator could still take the member for healthy
        cluster.set_options(["--snapshot-count=5000"], wait=False)
        time.sleep(4)
    cluster.settle()
    etcd.expect("options", runs_with(cluster, "snapshot-count=5000"), "on every member")


@pytest.mark.tier2
@pytest.mark.needs("rollouts", "volumes", keys="resource.paths.options", scheduling_holds=True)
@pytest.mark.needs(operator=True, node_access=True)
def test_rollout_spares_a_voter_that_only_looks_down(etcd):
    """Replays gardener/etcd-druid#588: with one of three down, a rollout stopped a second that only
    looked down, and still voted.

    As when its node is slow, or is cut off from the control plane.
    """
    cluster = etcd.create(3)
    down, quiet = cluster.followers()
    before = cluster.view().pods[quiet].uid
    with cluster.hold_down(down), cluster.partition_from_operator(quiet):
        with cluster.fail_readiness(quiet):
            cluster.set_options(["--snapshot-count=5000"], wait=False)
            time.sleep(10)
            pod = cluster.view().pods.get(quiet)
        is_spared = pod and pod.uid == before and not pod.terminating
        etcd.expect("spared", is_spared, f"{quiet}, whose vote quorum needs, is not stopped")
    cluster.settle()
    etcd.expect("options", runs_with(cluster, "snapshot-count=5000"), "on every member")


@pytest.mark.tier2
@pytest.mark.parametrize("size", [1, 3])
@pytest.mark.needs("rollouts", "data-loss-recovery", keys="resource.paths.options")
def test_rollout_without_volumes_keeps_the_data(etcd, size):
    """Data dies with its pod, so each member must be replaced while the others hold it."""
    cluster = etcd.create(size, storage=False)
    cluster.require_no_volumes()
    cluster.write_keys(100)
    cluster.set_options(["--snapshot-count=5000"])
    etcd.expect("options", runs_with(cluster, "snapshot-count=5000"), "on every member")


@pytest.mark.tier1
@pytest.mark.needs("rollouts", "volumes", keys=("resource.paths.options", "events.rollout_outage"))
def test_rollout_of_one_member_is_an_announced_outage(etcd):
    cluster = etcd.create(1)
    cluster.write_keys(100)
    cluster.set_options(["--snapshot-count=5000"])
    reason = etcd.target.events["rollout_outage"]
    etcd.eventually("announced", f"an Event {reason}", lambda: cluster.resource.has_event(reason))


@pytest.mark.tier1
@pytest.mark.needs("spec-validation", "upgrades", etcd=("v3.5.16",))
def test_unsupported_edits_are_refused_with_a_condition(etcd):
    """The standing checks see to it that none of them restarts the member."""
    edits = {
        role: edit
        for role, edit in UNSUPPORTED_EDITS.items()
        if role in etcd.target.conditions and etcd.target.gives(f"resource.paths.{edit[0]}")
    }
    if etcd.target.members.uses_tls:
        edits.pop("unsupported_tls", None)  # it asks for what the cluster has
    if not edits:
        pytest.skip("the target gives no condition for an edit that it refuses")
    resource = etcd.create(1, version="v3.5.16").resource
    for role, (field, refused, original) in edits.items():
        condition = etcd.target.conditions[role]
        resource.set(field, refused)
        etcd.eventually("refused", condition.reason, lambda: resource.has_condition(condition))  # noqa: B023
        time.sleep(0.5)  # for an operator that would act on it all the same
        resource.set(field, original)
    etcd.eventually("accepted", "the refusal clears", lambda: not resource.has_condition(condition))


@pytest.mark.tier2
@pytest.mark.needs("spec-validation", keys="events.even_size", sizes=(2,))
def test_even_size_gets_a_warning(etcd):
    resource, reason = etcd.create(2).resource, etcd.target.events["even_size"]
    etcd.eventually("announced", f"an Event {reason}", lambda: resource.has_event(reason))


@pytest.mark.tier2
@pytest.mark.needs("rollouts", "volumes", keys="resource.paths.options", sizes=(3, 2))
def test_shrinking_to_two_in_the_middle_of_a_rollout(etcd):
    cluster = etcd.create(3)
    cluster.move_leader(cluster.oldest_first()[0])
    before = cluster.view()
    cluster.set_options(["--snapshot-count=5000"], wait=False)
    cluster.wait_until("the rollout stops a member", partial(stopped_since, before))
    cluster.scale(2, wait=False)
    etcd.presume(len(stopped_since(before, cluster.view())) < 3, "the rollout is still under way")


@pytest.mark.tier2
@pytest.mark.needs("profiles", "volumes", keys=BOTH_PROFILES, sizes=(2, 1))
def test_shrinking_when_only_the_leaver_has_faster_timers(etcd):
    cluster = etcd.create(2, profile="slow")
    leaver, last = cluster.in_leaving_order()
    cluster.move_leader(last)
    before = cluster.view()
    cluster.set_profile("default", wait=False)
    view = cluster.wait_until("the rollout stops a member", partial(stopped_since, before))
    cluster.scale(1)
    etcd.presume(stopped_since(before, view) == [leaver], "the rollout begins with the leaver")
