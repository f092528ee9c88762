from types import SimpleNamespace

import pytest

from stress.operator.spec import seconds_in
from stress.scenario import snapshots
from stress.targets import load_target


@pytest.mark.parametrize("with_claim", [True, False])
def test_the_operator_gives_up_only_on_a_snapshot_that_must_fail(monkeypatch, with_claim):
    monkeypatch.setattr(snapshots, "make_claim", lambda _: None)
    target, patches = load_target("reference"), []
    context, resource = SimpleNamespace(target=target), SimpleNamespace(patch=patches.append)
    snapshots.ask_before_maintenance(context, resource, with_claim)
    timeout_s = seconds_in(patches[0]["spec"]["snapshots"]["timeout"])
    if with_claim:
        assert timeout_s > 10 * target.limits.step_s
    else:
        assert timeout_s < target.limits.step_s / 2
