"""The planner's behaviour, one story at a time. The model checks each step for harm."""

from dataclasses import replace

import pytest

from stress.operator import steps
from stress.operator.names import SAFE_TO_EVICT
from stress.operator.observation import Member
from stress.operator.plan import plan
from tests.operator.model import BROKEN_OPTION, World, settled

MEMBERSHIP = (steps.AddLearner, steps.Promote, steps.Remove)


def removed(world):
    return [step.member.name for step in world.taken(steps.Remove)]


def restarted(world):
    return [step.pod.name for step in world.taken(steps.RestartPod)]


def run_until(world, kind):
    for _ in range(50):
        if world.taken(kind):
            return
        world.run(1)
    pytest.fail(f"no {kind.__name__}")


@pytest.mark.parametrize("size", [1, 2, 7, 15])
def test_a_new_cluster_starts_all_its_members_together(size):
    world = World(size)
    world.run(3)  # the roster, the budget, the pods
    assert len(world.processes) == size
    world.settle().assert_converged()
    assert not world.taken(*MEMBERSHIP)


def test_growth_is_one_learner_at_a_time():
    world = settled(1)
    world.edit(size=3)
    world.settle().assert_converged()
    assert list(map(type, world.taken(*MEMBERSHIP))) == [steps.AddLearner, steps.Promote] * 2


def test_scale_in_moves_leadership_once_and_takes_the_highest_first():
    world = settled(5)
    world.leader = world.ids["c-4"]
    world.edit(size=3)
    world.settle().assert_converged()
    assert removed(world) == ["c-4", "c-3"]
    assert [step.to.name for step in world.taken(steps.MoveLeader)] == ["c-0"]


def test_scale_in_does_not_wait_for_a_member_that_is_down():
    world = settled(5)
    world.hold("c-4")
    world.edit(size=3)
    world.settle().assert_converged()
    assert removed(world) == ["c-4", "c-3"]


def test_scale_in_takes_a_dead_member_where_quorum_needs_the_highest():
    world = settled(3)
    world.hold("c-0")
    world.edit(size=2)
    world.settle()
    assert removed(world) == ["c-0"]


def test_a_reversed_target_drops_the_learner():
    world = settled(3)
    world.edit(size=5)
    run_until(world, steps.AddLearner)
    world.edit(size=3)
    world.settle().assert_converged()
    assert not world.taken(steps.Promote)


def test_a_member_added_again_has_a_new_id_and_a_new_claim():
    world = settled(3)
    old_id, old_claim = world.ids["c-2"], world.processes["c-2"].disk
    world.edit(size=2)
    run_until(world, steps.Remove)
    world.edit(size=3)
    world.settle().assert_converged()
    assert world.ids["c-2"] != old_id
    assert old_claim not in world.claims


@pytest.mark.parametrize("fault", ["hold", "stop", "delete_pod"])
def test_a_member_that_is_merely_down_keeps_its_id(fault):
    world = settled(3)
    ids = world.ids
    getattr(world, fault)("c-1")
    world.run(20)
    world.held.clear()
    world.settle().assert_converged()
    assert world.ids == ids


def test_a_learner_that_starts_late_is_waited_for():
    world = settled(1)
    world.hold("c-1")
    world.edit(size=2)
    world.run(20)
    assert list(map(type, world.taken(*MEMBERSHIP))) == [steps.AddLearner]


@pytest.mark.parametrize(
    ("volumes", "fault"), [(True, "wipe"), (True, "delete_claim"), (False, "delete_pod")]
)
def test_two_members_of_five_that_lose_their_data_are_replaced(volumes, fault):
    world = settled(5, volumes=volumes)
    for name in ("c-1", "c-3"):
        getattr(world, fault)(name)
    world.settle().assert_converged()
    assert sorted(removed(world)) == ["c-1", "c-3"]


@pytest.mark.parametrize("volumes", [True, False])
def test_when_quorum_is_lost_for_good_nothing_changes(volumes):
    world = settled(3, volumes=volumes)
    for name in ("c-0", "c-1"):
        world.wipe(name) if volumes else world.delete_pod(name)
    world.settle()
    assert world.history == []
    assert world.condition("Available") == ("False", "QuorumLost")


def test_quorum_returns_through_a_promotion_that_the_roster_missed():
    world = settled(2)
    world.edit(size=3)
    while len(world.voters) < 3:
        world.run(1)
    assert world.roster.voters == 2
    world.wipe("c-0")
    world.delete_pod("c-1")
    world.settle().assert_converged()


def test_a_cluster_that_has_lost_everything_is_not_founded_again():
    world = settled(3, volumes=False)
    world.roster, world.processes = None, {}
    world.settle()
    assert not world.taken(steps.CreatePod)
    assert world.condition("Available") == ("False", "QuorumLost")


def test_with_no_pod_and_no_roster_the_claims_are_enough():
    world = settled(1)
    world.edit(size=3)
    ids = world.settle().ids
    world.roster, world.processes = None, {}
    world.settle().assert_converged()
    assert world.ids == ids


def test_a_member_added_by_hand_is_removed():
    world = settled(3)
    world.members[99] = Member(99, None, learner=True, started=False)
    world.settle().assert_converged()
    assert removed(world) == [None]


def test_a_rollout_takes_the_leader_last():
    world = settled(3)
    world.leader = world.ids["c-1"]
    world.edit(version="v3.6.1")
    world.settle().assert_converged()
    assert restarted(world) == ["c-2", "c-0", "c-1"]
    assert world.status["currentVersion"] == "3.6.1"


def test_a_rollout_takes_the_member_that_is_down_and_then_waits_for_it():
    world = settled(3)
    world.hold("c-0")
    world.edit(options=["--log-level=warn"])
    world.run(30)
    assert restarted(world) == ["c-0"]


@pytest.mark.parametrize("size", [1, 2, 3])
def test_a_bad_option_stops_one_member_and_can_be_undone(size):
    world = settled(size)
    world.edit(options=[BROKEN_OPTION])
    world.run(30)
    assert [step.outage for step in world.taken(steps.RestartPod)] == [size < 3]
    world.edit(options=[])
    world.settle().assert_converged()


@pytest.mark.parametrize("size", [1, 2, 3])
def test_without_volumes_a_rollout_replaces_members(size):
    world = settled(size, volumes=False)
    world.edit(version="v3.5.30")
    world.settle().assert_converged()
    assert (len(removed(world)), restarted(world)) == (size, [])


@pytest.mark.parametrize(
    ("old", "new", "before_move"), [("slow", "default", 1), ("default", "slow", 4)]
)
def test_a_slow_member_never_leads_fast_ones_for_long(old, new, before_move):
    world = settled(5, tuning=old)
    world.tuning = new
    run_until(world, steps.MoveLeader)
    assert len(restarted(world)) == before_move
    assert world.status["profile"] == old
    world.settle().assert_converged()
    assert (world.status["profile"], len(world.taken(steps.MoveLeader))) == (new, 1)


def test_an_invalid_profile_is_reset_to_the_last_good_one():
    world = settled(3, tuning="slow")
    world.tuning = "junk"
    world.settle()
    assert world.history == [steps.WriteTuning("slow")]


def test_an_invalid_first_profile_is_reset_to_the_platforms():
    world = World(1, tuning="junk")
    world.platform_profile = "slow"
    assert world.settle().tuning == "slow"


def test_only_a_lone_member_is_marked_unsafe_to_evict_and_its_owner_can_lift_that():
    world = settled(1)
    marks = []
    for edit in ({}, {"annotations": {SAFE_TO_EVICT: "true"}}, {"annotations": {}}, {"size": 3}):
        world.edit(**edit)
        marks.append(world.settle().processes["c-0"].pod.annotations.get(SAFE_TO_EVICT))
    assert marks == ["false", "true", "false", None]
    assert not restarted(world)


def test_the_annotations_of_others_are_left_alone():
    world = settled(1)
    process = world.processes["c-0"]
    process.pod = replace(process.pod, annotations=process.pod.annotations | {"theirs": "1"})
    assert plan(world.observe()).settled


@pytest.mark.parametrize(
    ("running", "edit", "reason"),
    [
        ("v3.5.26", {"tls": {"provider": "auto"}}, "UnsupportedTLS"),
        ("v3.5.26", {"options": ["--election-timeout=9"]}, "TimersInOptions"),
        ("v3.5.26", {"options": [" -heartbeat-interval 9"]}, "TimersInOptions"),
        ("v3.5.26", {"options": ["--force-new-cluster"]}, "ReservedOption"),
        ("v3.5.26", {"storage": None}, "StorageChanged"),
        ("v3.5.26", {"storage": {"pvcName": "shared"}}, "UnsupportedStorage"),
        ("v3.5.26", {"version": "latest"}, "UnsupportedVersion"),
        ("v3.5.26", {"version": "v3.7.0"}, "SkippedMinorVersion"),
        ("v3.5.16", {"version": "v3.7.0"}, "SkippedMinorVersion"),
        ("v3.5.16", {"version": "v3.4.30"}, "UnsupportedDowngrade"),
        ("v3.5.16", {"version": "v3.6.1"}, "UnsafeUpgrade"),
        ("v3.6.1", {"version": "v3.5.26"}, "UnsupportedDowngrade"),
    ],
)
def test_a_refused_spec_is_reported_and_the_cluster_is_still_repaired(running, edit, reason):
    world = settled(3, version=running)
    accepted = world.spec
    world.edit(size=5, **edit)
    world.settle()
    assert (world.history, world.condition("SpecAccepted")) == ([], ("False", reason))
    del world.processes["c-1"]
    world.reconcile()
    assert world.processes["c-1"].pod.version == running
    world.spec = accepted
    world.settle().assert_converged()
    assert not restarted(world)


def test_a_new_cluster_with_a_refused_spec_creates_nothing():
    world = World(3)
    world.edit(tls={"provider": "auto"})
    assert world.settle().history == []
    assert world.condition("Available") == ("False", "SpecRefused")


def test_a_version_that_never_ran_can_be_taken_back():
    world = settled(3)
    world.edit(version="v3.6.999", options=[BROKEN_OPTION])
    world.run(20)
    world.edit(version="v3.5.26", options=[])
    world.settle().assert_converged()
    assert world.condition("SpecAccepted") == ("True", "Accepted")


def test_status_is_true_member_by_member():
    world = settled(3)
    world.hold("c-0")
    world.run(3)
    members = world.status["members"]
    assert [(m["name"], m["id"], m["isHealthy"], m["isLeader"]) for m in members] == [
        ("c-0", "4", False, False),
        ("c-1", "5", True, False),
        ("c-2", "6", True, True),
    ]
    assert (world.status["readyReplicas"], world.status["leaderID"]) == (2, "6")
    assert world.condition("Available") == ("True", "QuorumAvailable")
    assert world.condition("Degraded") == ("True", "MembersUnhealthy")


def followers(world):
    return [name for name, member in world.ids.items() if member != world.leader]


@pytest.mark.parametrize("volumes", [True, False])
def test_a_rollout_spares_a_voter_that_only_looks_down_while_quorum_needs_it(volumes):
    world = settled(3, volumes=volumes)
    down, quiet = followers(world)
    world.hold(down)
    world.hide(quiet)
    world.edit(options=["--log-level=warn"])
    world.run(20)
    assert quiet not in restarted(world) + removed(world)
    assert world.has_quorum


def test_a_voter_that_looks_down_is_updated_when_the_others_have_quorum():
    world = settled(3)
    world.hide(quiet := followers(world)[0])
    world.edit(options=["--log-level=warn"])
    world.run(20)
    assert restarted(world) == [quiet]


def test_a_stranger_is_not_removed_while_quorum_may_need_its_vote():
    world = settled(2)
    seen = world.observe()
    stranger = Member(99, None, learner=False, started=True)
    seen = replace(seen, members=(*seen.members, stranger))
    assert plan(seen).change.reason == "ReplacingMember"
    leader = seen.leader.name
    assert plan(replace(seen, answers={leader: seen.answers[leader]})).change.step is None


@pytest.mark.parametrize("volumes", [True, False])
def test_a_member_that_keeps_failing_beside_its_like_is_replaced(volumes):
    world = settled(3, volumes=volumes)
    victim = followers(world)[0]
    old = world.ids[victim]
    world.damage(victim)
    world.settle().assert_converged()
    assert (removed(world), old in world.members) == ([victim], False)


def test_a_member_that_keeps_failing_on_a_bad_option_keeps_its_data():
    world = settled(3)
    ids = world.ids
    world.edit(options=[BROKEN_OPTION])
    world.run(30)
    assert any(pod.keeps_failing for pod in world.observe().pods.values())
    assert (removed(world), world.ids) == ([], ids)


def test_failing_members_are_never_written_off_without_quorum():
    world = settled(3)
    for name in followers(world):
        world.damage(name)
    world.run(30)
    assert not world.taken(steps.Remove, steps.DeleteClaim, steps.DeletePod)
