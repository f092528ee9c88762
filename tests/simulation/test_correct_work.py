"""However late the observer sees it, the work of a correct operator never fails."""

import pytest

from tests.simulation.stories import STRATEGIES, correct_work
from tests.simulation.verdicts import alarms, describe

SEEDS = range(10)
# Rarer stories that have misled the judge.
HARD_SEEDS = {
    "restart": [18],  # a paused member's pod is replaced before the pause is healed
    "restart+finishes+dead": [22],  # it passes through the new size on its way to the old
    "surge+finishes": [19],  # a removal shows before the deletion that called for it
}


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_correct_work_never_fails_and_nearly_always_passes(strategy):
    failures, doubts = [], {}
    for seed in [*SEEDS, *HARD_SEEDS.get(strategy, ())]:
        for result in alarms(correct_work(strategy, seed)):
            told = f"python -m tests.simulation {strategy} {seed}\n  {describe(result)}"
            if result.verdict == "fail":
                failures.append(told)
            else:
                doubts[seed] = told
    assert not failures, "\n".join(failures)
    assert len(doubts) <= 1, "\n".join(doubts.values())


def test_a_seed_always_gives_the_same_record():
    assert correct_work("surge", 0) == correct_work("surge", 0)
