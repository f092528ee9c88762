import os
import subprocess
import sys
from typing import get_args

import pytest

from stress.explore import fairness
from stress.explore.coverage import STATES
from stress.explore.generator import Generator
from stress.explore.schedule import Action, Wait
from stress.targets import load_target
from tests.explore.judge_of_fairness import assert_fair
from tests.explore.stand_in import REFERENCE, drawn, schedule

WIPE = {"do": "wipe", "member": "follower"}


@pytest.mark.parametrize("seed", range(3))
def test_schedules_are_fair_and_use_every_action_and_wait(seed):
    schedules = drawn(seed, 120)
    for each in schedules:
        assert_fair(each)
        assert fairness.objection(each, REFERENCE) is None
    steps = [step for each in schedules for step in each.steps]
    assert {step.do for step in steps} == set(get_args(Action))
    assert {step.when for step in steps} == {None, *get_args(Wait)}


@pytest.mark.parametrize(
    "unfair",
    [
        schedule(2, WIPE),
        schedule(3, WIPE, WIPE),
        schedule(5, {"do": "scale", "size": 2}, WIPE),
        schedule(1, {"do": "scale", "size": 3}, WIPE),
        schedule(3, WIPE, {"do": "pause", "member": "leader"}),
        schedule(2, {"do": "evict", "member": "leader"}, storage=False),
        schedule(1, {"do": "scale", "size": 2}, {"do": "kill", "member": "leader"}),
        schedule(3, {"do": "pause", "member": "last"}, {"do": "change_option"}),
        schedule(3, {"do": "scale", "size": 2}, {"do": "move_leader", "member": "last"}),
        schedule(3, {"do": "upgrade", "version": "3.5"}, version="3.6"),
        schedule(
            3, *({"do": "set_profile", "profile": p} for p in ("default", "slow")), profile="slow"
        ),
    ],
    ids=str,
)
def test_both_models_refuse(unfair):
    assert fairness.objection(unfair, REFERENCE)
    with pytest.raises(AssertionError):
        assert_fair(unfair)


def test_a_seed_gives_the_same_schedules_in_any_process():
    code = "from tests.explore.stand_in import drawn; print(*drawn(5, 15))"
    env = os.environ | {"PYTHONHASHSEED": "99", "PYTHONPATH": os.pathsep.join(sys.path)}
    other = subprocess.check_output([sys.executable, "-c", code], env=env, text=True)
    assert other.strip() == " ".join(map(str, drawn(5, 15)))
    assert drawn(5, 15) != drawn(6, 15)


def test_it_covers_more_pairs_than_it_would_with_no_memory():
    remembering = Generator(REFERENCE, 0, 5, True)
    pairs = [pair for _ in range(25) for pair in remembering.draw().pairs]
    afresh = [p for seed in range(25) for p in Generator(REFERENCE, seed, 5, True).draw().pairs]
    assert len(set(pairs)) > 1.2 * len(set(afresh))
    assert {pair.state for pair in pairs} <= set(STATES)


@pytest.mark.parametrize("features", [load_target("etcd-io").features, frozenset()])
def test_it_uses_only_what_the_target_claims(features):
    target = load_target("etcd-io").model_copy(update={"features": features})
    for each in drawn(1, 60, target):
        assert_fair(each)
        assert set(fairness.features_needed(each)) <= features
        assert not {step.do for step in each.steps} & {"wipe", "hog", "set_profile"}
        assert {step.crash_at for step in each.steps} <= {None, *target.failpoints.sites}
