"""No strategy, earlier fault or lag of the observer lets harm pass."""

import pytest

from tests.simulation.harms import HARMS, harmful_work
from tests.simulation.stories import STRATEGIES
from tests.simulation.verdicts import alarms

SEED = 0


@pytest.mark.parametrize("harm", HARMS)
def test_harm_fails_under_every_strategy(harm):
    # Nothing stalls in a simulation, so the judge has no ground for doubt.
    missed = [
        f"python -m tests.simulation {strategy} {SEED} {harm}"
        for strategy in STRATEGIES
        if not any(r.verdict == "fail" for r in alarms(harmful_work(strategy, harm, SEED)))
    ]
    assert not missed, "\n".join(missed)
