"""Faults on the founder, and on a member inside its partition."""

from dataclasses import replace

import pytest
import yaml

from stress.explore import Player, fairness
from stress.explore.candidates import candidates
from stress.explore.findings import Finding
from stress.explore.generator import Generator
from stress.explore.runner import act_out
from stress.explore.schedule import ON_CUT_OFF, Schedule
from stress.explore.shrinker import Failure, Shrunk
from tests.explore.judge_of_fairness import assert_fair
from tests.explore.stand_in import REFERENCE, StandIn, schedule, view_of
from tests.manual import examples

pytestmark = pytest.mark.usefixtures("no_waiting")

CUT = {"do": "partition", "member": "founder"}
HEAL = {"do": "heal", "after_s": 15}
KILL_LAST = {"do": "kill", "member": "last"}
SCHEDULES_IN_TEN_MINUTES = 20


def inside(action):
    return {"do": action, "member": "cut_off"}


SECOND_CLUSTER = schedule(3, CUT, inside("wipe"), HEAL, leader="last")


@pytest.mark.parametrize("seed", range(5))
def test_a_short_exploration_meets_them_all(seed):
    generator = Generator(REFERENCE, seed, 5, True)
    plans = [generator.draw() for _ in range(SCHEDULES_IN_TEN_MINUTES)]
    second = plans[1].schedule
    assert (second.start, second.steps[:3]) == (SECOND_CLUSTER.start, SECOND_CLUSTER.steps)
    actions = {pair.action for plan in plans for pair in plan.pairs}
    assert actions >= {"partition, founder", *(f"{each}, cut off" for each in ON_CUT_OFF)}


def test_the_manuals_founder_is_wiped_in_its_partition_while_another_leads():
    shown = Schedule.model_validate(yaml.safe_load(examples("explore.md", "yaml")[1]))
    assert shown == SECOND_CLUSTER
    etcd, played = StandIn(), []
    act_out(etcd, shown, played, strict=False)
    calls = [("move_leader", "etcd-2"), ("partition", "etcd-0"), ("wipe", "etcd-0"), ("heal_all",)]
    assert etcd.calls[-4:] == calls
    assert played[1].pair == ("degraded", "wipe, cut off")


@pytest.mark.parametrize(
    "fair",
    [
        *(schedule(5, CUT, inside(each), {"do": "wipe", "member": "last"}) for each in ON_CUT_OFF),
        schedule(5, CUT, inside("wipe"), HEAL, KILL_LAST),
        schedule(3, CUT, inside("wipe"), KILL_LAST | {"when": "settled"}),
        schedule(2, CUT, inside("kill")),
    ],
    ids=str,
)
def test_a_fault_inside_a_partition_costs_no_further_vote(fair):
    assert fairness.objection(fair, REFERENCE) is None
    assert_fair(fair)


@pytest.mark.parametrize(
    ("unfair", "said"),
    [
        (schedule(2, CUT, inside("wipe")), "a majority must stay up"),
        (schedule(2, CUT, inside("kill"), storage=False), "a majority must stay up"),
        (schedule(3, CUT, KILL_LAST, inside("wipe")), "a majority must stay up"),
        (schedule(3, CUT, inside("wipe"), HEAL, KILL_LAST), "a majority must stay up"),
        (schedule(3, CUT, inside("delete_pod"), inside("pause")), "may be gone"),
        (schedule(5, CUT, {"do": "scale", "size": 4}, inside("kill")), "may be gone"),
        (schedule(3, CUT, HEAL, inside("kill")), "no member is cut off"),
        (schedule(3, CUT, inside("wipe"), CUT | {"when": "settled"}), "cost the founder"),
    ],
    ids=str,
)
def test_both_models_refuse(unfair, said):
    assert said in fairness.objection(unfair, REFERENCE).problem
    with pytest.raises(AssertionError):
        assert_fair(unfair)


def test_a_new_pod_of_the_same_name_is_not_taken_for_the_one_that_was_cut_off():
    etcd = StandIn()
    play = Player(etcd, size=3, leader="last")
    play.do("partition", member="founder")
    view = view_of(3, leader=2)
    view.pods["etcd-0"] = replace(view.pods["etcd-0"], uid="successor")
    play.cluster.view = lambda: view
    play.do("pause", member="cut_off")
    assert etcd.calls[-1] == ("partition", "etcd-0")
    assert "the partitioned pod is gone" in play.played[-1].missed


def test_a_leader_that_is_cut_off_is_struck_before_the_rest_elect_another():
    etcd = StandIn()
    play = Player(etcd, size=3)
    play.do("partition", member="leader")
    play.do("kill", member="cut_off")
    assert etcd.calls[-1] == ("kill", "etcd-0")


def test_shrinking_tries_the_fault_without_its_partition():
    smaller = map(str, candidates(SECOND_CLUSTER, REFERENCE, 3, ()))
    assert "start at 3 (led by the last); wipe founder" in smaller


def test_a_finding_on_any_member_accounts_for_the_founder_but_not_the_reverse():
    def accounts_for(found, other):
        found, other = (schedule(3, {"do": "kill", "member": role}) for role in (found, other))
        return Finding("mine", 0, [1], Shrunk(found, Failure("", "", 1), 5, 5)).accounts_for(other)

    assert accounts_for("follower", "founder")
    assert not accounts_for("founder", "follower")
