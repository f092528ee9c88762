import random
from collections import Counter
from dataclasses import replace
from itertools import groupby

import pytest

from stress.study.design import PARTS, Design
from stress.study.plan import CONTROL, plan, reason_to_skip
from stress.study.runner import hog_for
from stress.targets.loading import load_target

REFERENCE = load_target("reference")


def random_plan(seed, order_seed=1):
    chance = random.Random(seed)

    def some(values):
        return tuple(sorted(chance.sample(values, chance.randint(1, len(values)))))

    design = Design(
        parts=some(PARTS),
        repeats=chance.randint(1, 6),
        requests_m=some([0, 10, 50, 200]),
        clusters=some([1, 2, 3, 4]),
        pools=some([1, 2, 5]),
        burst_repeats=chance.randint(1, 3),
        full=chance.random() < 0.5,
    )
    return design, plan(design, some([0.5, 1, 2]), REFERENCE, order_seed)


@pytest.mark.parametrize("seed", range(25))
def test_every_round_runs_every_arm_once_whatever_the_order(seed):
    design, trials = random_plan(seed)
    assert len({trial.id for trial in trials}) == len(trials)
    assert {trial.part for trial in trials} == set(design.parts)
    for _, block in groupby(trials, lambda trial: (trial.cpus, trial.part)):
        rounds = [Counter(t.arm for t in each) for _, each in groupby(block, lambda t: t.round)]
        assert all(arms == rounds[0] and set(arms.values()) == {1} for arms in rounds)
    budgets = [cpus for cpus, _ in groupby(trial.cpus for trial in trials)]
    assert len(budgets) == len(set(budgets))
    assert random_plan(seed)[1] == trials
    assert {trial.id for trial in random_plan(seed, 2)[1]} == {trial.id for trial in trials}


def test_any_arm_may_come_first():
    firsts = {plan(Design(), [1], REFERENCE, seed)[0].arm for seed in range(30)}
    assert firsts == {"no request", "10m", "50m", "150m", "50m again"}


def test_the_control_differs_from_its_twin_in_name_alone():
    trials = plan(Design(parts=("request",), requests_m=(0, 50, 200)), [1], REFERENCE, 1)
    controls = [trial for trial in trials if trial.arm.endswith(CONTROL)]
    assert len(controls) == 3
    assert all(replace(control, arm="50m") in trials for control in controls)


def test_what_a_target_cannot_do_is_left_out_with_the_reason():
    target = REFERENCE.model_copy(update={"features": frozenset(), "settings": {}})
    trials = plan(Design(), [2], target, 1)
    assert {trial.part for trial in trials} == {"limit", "capacity", "footprint", "burst"}
    assert not any(trial.settings for trial in trials)
    assert "does not claim profiles" in reason_to_skip("profile", target)


@pytest.mark.parametrize("requests_m", [(0, 50), (0, 50, 200), (0, 300)])
def test_the_hog_fits_beside_every_arm_on_a_node_of_two_cores(requests_m):
    trials = plan(Design(requests_m=requests_m), [1, 2], REFERENCE, 1)
    for trial in trials:
        hog = hog_for(trial.cpus, 1050, trials)
        assert hog.loops == trial.cpus
        assert trial.requested_m + (trial.part == "request") * hog.loops * hog.request_m <= 1050
