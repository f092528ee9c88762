"""Explore follows the target's strategy, and does without an operator."""

import random
import re
from dataclasses import replace

import pytest

from stress.errors import StressError
from stress.explore import Player, fairness, player
from stress.explore.candidates import candidates
from stress.explore.generator import Generator
from stress.explore.reading import read_schedule
from stress.explore.runner import act_out
from stress.explore.schedule import Step
from stress.explore.shrinker import Failure, Shrinker
from tests.explore.judge_of_fairness import assert_fair
from tests.explore.stand_in import REFERENCE, StandIn, drawn, schedule, view_of, working

pytestmark = pytest.mark.usefixtures("no_waiting")

NO_OPERATOR = REFERENCE.model_copy(update={"operator": None})
ROLL = {"do": "change_option"}
CHOICES = {
    "sizes": ["any", "odd", [3], [1, 5], [2, 3, 7]],
    "scales_in": [True, True, False],
    "scales_to_zero": [True, False],
    "leaves_first": ["highest", "newest", "any"],
    "keeps_names": [True, False],
    "rollout": ["restart", "replace", "surge"],
    "finishes_edits": [True, False],
    "replaces_dead_after_s": [None, 1, 5, 20, 300],
    "replaces_within_s": [None, 10, 45, 300],
}


def scale(size, **keys):
    return {"do": "scale", "size": size, **keys}


def on(member, action, **keys):
    return {"do": action, "member": member, **keys}


@pytest.mark.parametrize("seed", range(16))
def test_every_generated_or_shrunk_schedule_is_allowed_and_fair(seed):
    rng = random.Random(seed)
    target = working(**{key: rng.choice(values) for key, values in CHOICES.items()})
    for each in drawn(seed, 8, target):
        for one in (each, *candidates(each, target, len(each.steps), ())):
            assert_fair(one, target.strategy)
            assert fairness.objection(one, target) is None, one


@pytest.mark.parametrize(
    ("strategy", "unfair", "said"),
    [
        ({"sizes": "odd"}, schedule(2, ROLL), "no cluster of 2; ask for an odd size"),
        ({"sizes": [3, 5]}, schedule(3, scale(4)), "ask for one of 3, 5"),
        ({"scales_in": False}, schedule(3, scale(1)), "no scale-in; ask for more than 3"),
        ({"leaves_first": "any"}, schedule(5, scale(3), on("leader", "kill")), "may be leaving"),
        (
            {"leaves_first": "any"},
            schedule(5, scale(3), on("founder", "kill", when="settled")),
            "cost the founder its place",
        ),
        (
            {"keeps_names": False},
            schedule(3, on("last", "hold_down"), {"do": "hog"}),
            "`hold_down` would hold the hog's pods",
        ),
        ({"rollout": "replace"}, schedule(2, ROLL, on("last", "kill")), "no voter to ask"),
        ({"rollout": "surge"}, schedule(1, ROLL, on("leader", "kill")), "no voter to ask"),
        ({"rollout": "surge"}, schedule(3, ROLL, on("founder", "kill")), "cost the founder"),
        (
            {"rollout": "surge"},
            schedule(3, ROLL, on("last", "kill", when="restarting")),
            "wait for `removed`",
        ),
        (
            {"replaces_dead_after_s": 10},
            schedule(3, on("last", "partition"), on("cut_off", "pause", after_s=10)),
            "the partitioned pod may be gone",
        ),
        (
            {"replaces_within_s": 120},
            schedule(3, {"do": "hog"}, on("last", "wipe"), {"do": "heal", "when": "learner"}),
            "over 60 s",
        ),
    ],
    ids=str,
)
def test_a_strategy_refuses_what_the_usual_one_allows(strategy, unfair, said):
    assert fairness.objection(unfair, REFERENCE) is None
    assert said in fairness.objection(unfair, working(**strategy)).problem


@pytest.mark.parametrize("rollout", ["replace", "surge"])
def test_a_rollout_that_replaces_members_shows_a_learner_and_needs_no_volumes(rollout):
    for each in (
        schedule(3, ROLL, on("learner", "delete_pod", when="learner")),
        schedule(3, ROLL, storage=False),
    ):
        assert fairness.objection(each, REFERENCE)
        assert fairness.objection(each, working(rollout=rollout)) is None


def test_sizes_that_lie_far_apart_are_generated_and_shrunk():
    target = working(sizes=[1, 5, 9])
    assert any(each.sizes()[:2] == [1, 5] for each in drawn(0, 20, target))

    def play(each):
        return Failure("", "", 1) if each.sizes() != sorted(each.sizes()) else None

    shrinker = Shrinker(target, play, lambda _: None, budget_s=60)
    assert shrinker.shrink(schedule(9, scale(5)), Failure("", "", 1)).schedule.sizes() == [5, 1]


def test_a_strategy_that_allows_no_small_cluster_is_told_how_to_go_on():
    with pytest.raises(StressError, match="no cluster of 5 or fewer: raise --max-size"):
        Generator(working(sizes=[7]), 0, 5, False)


def test_the_newest_is_last_and_may_be_leaving_whatever_its_name():
    etcd = StandIn(target=working(leaves_first="newest"))
    play = Player(etcd, size=5)
    play.cluster.oldest_first = lambda: [f"etcd-{n}" for n in (4, 0, 3, 2, 1)]
    play.cluster.view = lambda: view_of(5)
    play.do("scale", size=4)
    play.do("kill", member="last")
    play.do("kill", member="follower")
    assert play.played[1].missed == "etcd-1 may be leaving"
    assert etcd.calls[-1] == ("kill", "etcd-4")


@pytest.mark.parametrize("finishes", [False, True])
def test_a_size_that_was_taken_back_may_still_be_reached(finishes):
    play = Player(StandIn(target=working(finishes_edits=finishes)), size=5)
    play.do("scale", size=3)
    play.do("scale", size=5)
    play.do("kill", member="last")
    assert play.played[-1].missed == "etcd-4 may be leaving" * finishes


def test_a_cluster_that_only_passes_through_the_last_size_is_settled_again(monkeypatch):
    etcd = StandIn(target=working(finishes_edits=True))
    play = Player(etcd, size=3)
    play.do("scale", size=5)
    play.do("scale", size=4)

    def operator_goes_on(seconds):
        if seconds == player.NEXT_EDIT_S:
            play.cluster.view = lambda: view_of(5)

    monkeypatch.setattr(player.time, "sleep", operator_goes_on)
    play.do("hog", when="settled")
    assert etcd.calls.count(("settle",)) == 2


def test_a_healed_member_is_awaited_under_its_new_name():
    play = Player(StandIn(target=working(keeps_names=False)), size=3)
    play.do("partition", member="last")
    view = view_of(3)
    view.members[0] = replace(view.members[0], pod="etcd-x7")
    answers = [{"etcd-x7": ""}, {"etcd-x7": "no leader"}]
    play.cluster.view, play.cluster.probe = lambda: view, answers.pop
    play.do("heal")
    assert answers == []


def test_a_replacement_is_awaited_for_as_long_as_it_may_take(monkeypatch):
    waits = []
    monkeypatch.setattr(player, "poll", lambda _, seconds, every: waits.append(seconds))
    play = Player(StandIn(target=working(replaces_within_s=90)), size=3)
    play.do("wipe", member="last")
    play.do("crash_operator", when="removed")
    assert waits == [90]


def test_with_no_operator_none_is_struck_or_asked():
    for each in drawn(0, 15, NO_OPERATOR):
        assert not any(step.strikes_operator for step in each.steps)
        etcd = StandIn(target=NO_OPERATOR)
        etcd.operator = None
        act_out(etcd, each, [], strict=False)


@pytest.mark.parametrize(
    ("step", "fix"),
    [
        (Step(do="crash_operator"), "this step"),
        (Step(do="scale", size=2, crash_at="afterLeaderMove"), "`crash_at`"),
    ],
)
def test_with_no_operator_a_file_that_crashes_one_is_refused(tmp_path, step, fix):
    (file := tmp_path / "s.yaml").write_text(schedule(3, step).as_yaml())
    said = f"line 4: steps[0]: unfair: the target reference has no operator to crash; remove {fix}"
    with pytest.raises(StressError, match=re.escape(said)):
        read_schedule(file, NO_OPERATOR)
