"""No strategy, earlier fault or lag of the observer lets harm pass."""

import pytest

from tests.simulation.harms import CHECKS, HARMS, harmful_work
from tests.simulation.stories import STRATEGIES
from tests.simulation.verdicts import alarms

# Rarer stories that have misled the judge.
HARD_CASES = {
    # An earlier edit was overtaken, and left a step untaken.
    "adds_one_too_many": [("replace+dead", 2)],
    "updates_a_member_twice_in_one_rollout": [("replace+dead", 2)],
    # A rollout goes to and fro between two voters and three.
    "budget_is_missing_for_long": [("replace+finishes", 1)],
    # A removal comes just after the voters return.
    "stops_a_voter_that_quorum_needs": [("replace+dead", 2)],
}


def is_caught(strategy, harm, seed):
    """Nothing stalls in a simulation, so the judge has no ground for doubt."""
    results = alarms(harmful_work(strategy, harm, seed))
    return any(result.verdict == "fail" and result.name in CHECKS[harm] for result in results)


@pytest.mark.parametrize("harm", HARMS)
def test_harm_fails_under_every_strategy(harm):
    cases = [(strategy, 0) for strategy in STRATEGIES] + HARD_CASES.get(harm, [])
    missed = [
        f"python -m tests.simulation {strategy} {seed} {harm}"
        for strategy, seed in cases
        if not is_caught(strategy, harm, seed)
    ]
    assert not missed, "\n".join(missed)
