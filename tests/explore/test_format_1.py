"""`format_1.jsonl` holds schedule files that commit e0a71ec wrote, and the calls that it made."""

import json
from pathlib import Path

from stress.explore.reading import read_schedule
from stress.explore.runner import act_out
from tests.explore.stand_in import REFERENCE, StandIn


def test_old_schedules_open_and_replay_unchanged(tmp_path, no_waiting):
    lines = Path(__file__).with_name("format_1.jsonl").read_text().splitlines()
    assert lines
    for old in map(json.loads, lines):
        (file := tmp_path / "s.yaml").write_text(old["file"])
        schedule, etcd = read_schedule(file, REFERENCE), StandIn()
        act_out(etcd, schedule, [], strict=False)
        assert schedule.as_yaml() == old["file"]
        assert json.loads(json.dumps(etcd.calls)) == old["calls"], schedule
