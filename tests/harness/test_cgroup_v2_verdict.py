import json

import pytest

from tests.machines import cgroup_v2, guest


@pytest.mark.parametrize(
    ("status", "skipped", "said"),
    [
        ("0\n", {}, None),
        ("1\n", {}, "The guest's run failed, or did not end."),
        (None, {}, "The guest's run failed, or did not end."),
        ("0\n", {"slow_disk": "no io controller"}, "slow_disk was skipped: no io controller"),
    ],
)
def test_only_a_run_that_ended_well_and_skipped_nothing_passes(tmp_path, status, skipped, said):
    (tmp_path / "reports/latest").mkdir(parents=True)
    (tmp_path / "reports/latest/summary.json").write_text(json.dumps({"skipped": skipped}))
    if status:
        (tmp_path / guest.EXIT_STATUS).write_text(status)
    assert cgroup_v2.trouble(tmp_path) == said
