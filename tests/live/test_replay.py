"""A schedule file, played on a real cluster."""

import subprocess
import sys

from stress.checks import Record, fault_spans
from stress.record.codec import read_events
from stress.record.run_folder import RunFolder

SCHEDULE = """
format: 1
start: {size: 3, leader: last}
steps:
  - {do: pause, member: follower}
  - {do: heal, after_s: 1}
  - {do: kill, member: leader, when: settled}
"""


def test_replay_strikes_the_members_that_the_roles_name(tmp_path, plain_environment):
    (tmp_path / "schedule.yaml").write_text(SCHEDULE)
    command = [sys.executable, "-m", "stress.cli", "replay", "schedule.yaml"]
    done = subprocess.run(
        command, cwd=tmp_path, env=plain_environment, text=True, capture_output=True, timeout=300
    )
    assert done.returncode == 0, done.stdout + done.stderr
    run = RunFolder.open(tmp_path / "reports/latest")
    (result,) = run.summary().scenarios
    faults = fault_spans(Record(read_events(run.events_path(result))))
    assert result.verdict == "pass"
    assert [each.label for each in faults] == ["pause of etcd-0", "kill of etcd-2"]
    assert (run.path / "report.html").exists()
