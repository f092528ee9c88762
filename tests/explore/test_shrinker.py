import random
import statistics

import pytest

from stress.explore.candidates import candidates, weight
from stress.explore.shrinker import RATE_RUNS, Failure, Shrinker, Undecided
from tests.explore.judge_of_fairness import assert_fair
from tests.explore.stand_in import REFERENCE, drawn, schedule

LONG = schedule(
    5,
    {"do": "hog"},
    {"do": "kill", "member": "follower"},
    {"do": "scale", "size": 3, "when": "settled"},
    {"do": "crash_operator", "when": "removed"},
    {"do": "change_option", "after_s": 1},
)


def shrinks(each):
    sizes = [each.start.size, *(step.size for step in each.steps if step.size)]
    return sizes != sorted(sizes)


def has(each, action):
    return any(step.do == action for step in each.steps)


def shrink(chance, seed=0, budget_s=1000, begun=5, undecided=lambda run: False):
    """Each run takes a second."""
    rng, played, kept = random.Random(seed), [], []

    def play(candidate):
        assert_fair(candidate)
        played.append(candidate)
        if undecided(len(played)):
            raise Undecided
        return Failure("", "", len(candidate.steps)) if rng.random() < chance(candidate) else None

    shrinker = Shrinker(REFERENCE, play, kept.append, budget_s, clock=lambda: len(played))
    result = shrinker.shrink(LONG, Failure("", "", begun))
    assert kept[-1] == result
    return result, played


def test_every_candidate_is_fair_and_smaller():
    count = 0
    for each in drawn(4, 100):
        for candidate in candidates(each, REFERENCE, len(each.steps) - 1, {0}):
            assert_fair(candidate)
            assert weight(candidate) < weight(each)
            count += 1
    assert count > 500


def test_the_step_before_the_failure_is_tried_first_and_alone():
    result, played = shrink(shrinks, begun=3)
    assert (str(result.schedule), result.rate) == ("start at 2; scale 1", "failed 5 of 5")
    assert len(played) == 2 + RATE_RUNS


def test_who_leads_at_first_stays_only_if_it_matters():
    led_by_the_last = schedule(3, {"do": "scale", "size": 2}, leader="last")
    for matters, start in (False, "start at 2"), (True, "start at 2 (led by the last)"):

        def play(each, matters=matters):
            fails = shrinks(each) and (each.start.leader == "last" or not matters)
            return Failure("", "", 1) if fails else None

        shrinker = Shrinker(REFERENCE, play, lambda _: None, budget_s=60)
        result = shrinker.shrink(led_by_the_last, Failure("", "", 1))
        assert str(result.schedule) == f"{start}; scale 1"


def test_two_steps_that_are_both_needed_stay():
    result, _ = shrink(lambda each: shrinks(each) and has(each, "crash_operator"))
    assert str(result.schedule) == "start at 2; scale 1; crash_operator"


def test_a_lucky_failure_does_not_cost_the_step_that_makes_it_steady():
    def chance(each):
        return shrinks(each) * (1.0 if has(each, "hog") else 0.3)

    results = [shrink(chance, seed)[0] for seed in range(40)]
    assert all(each.reliable for each in results)
    assert sum(has(each.schedule, "hog") and len(each.schedule.steps) == 2 for each in results) > 35


def test_a_failure_that_shows_half_the_time_still_shrinks_and_its_rate_is_honest():
    results = [shrink(lambda each: shrinks(each) * 0.5, seed)[0] for seed in range(40)]
    assert all(shrinks(each.schedule) and each.runs == RATE_RUNS for each in results)
    assert statistics.median(len(each.schedule.steps) for each in results) == 1
    assert 2 < sum(each.failed for each in results) / len(results) < 3.5


def test_an_inconclusive_run_is_made_again_and_is_no_pass():
    result, _ = shrink(shrinks, begun=3, undecided=lambda run: run % 3 == 1)
    assert str(result.schedule) == "start at 2; scale 1"
    assert result.rate == "failed 5 of 5, with 3 more inconclusive"


def test_runs_that_are_all_inconclusive_give_no_rate():
    result, played = shrink(shrinks, budget_s=20, undecided=lambda run: True)
    assert (result.schedule, result.rate) == (LONG, "rate not measured, with 5 more inconclusive")
    assert len(played) == 20 + RATE_RUNS


@pytest.mark.parametrize("budget_s", [0, 3, 20])
def test_a_failure_that_never_returns_is_kept_whole_within_the_budget(budget_s):
    result, played = shrink(lambda _: 0, budget_s=budget_s)
    assert (result.schedule, result.rate) == (LONG, "failed 0 of 5")
    assert len(played) <= budget_s + RATE_RUNS
