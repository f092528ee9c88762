"""A scenario's files are whole only when it is over, so this one runs another and reads those."""

import pytest

from stress.record.run_folder import RunFolder
from stress.record.summary import ScenarioResult, Summary
from stress.report import write_junit, write_reports
from stress.scenario.run import run_scenario
from tests.live import planted

pytestmark = pytest.mark.tier1


def test_planted_secrets_are_in_no_file_of_the_run(etcd, tmp_path):
    values, run = planted.new_values(), RunFolder.create(tmp_path, Summary())
    result = run_scenario(
        etcd.context.testbed,
        etcd.settings,
        run,
        ScenarioResult(id="planted::test_planted_secrets", tier=None, verdict="inconclusive"),
        lambda inner: planted.plant_and_fail(inner, values),
    )
    write_junit(run)
    write_reports(run)
    files = planted.files_of(run)
    verdicts = {check.name: check.verdict for check in result.checks}
    etcd.presume(verdicts.get("planted") == "pass", f"the pod logs the secrets ({verdicts})")

    missing = sorted(planted.SAVED_ON_FAILURE - files.keys())
    etcd.expect("saved", not missing, f"files of a failure that are missing: {missing}")
    log = "".join(text for name, text in files.items() if name.startswith("teller."))
    etcd.expect("log", log.count("saw [redacted] [redacted] [redacted]") == 3, "3 masked lines")
    etcd.expect("pod", "--user=root:[redacted]" in files.get("objects.yaml", ""), "it is saved")
    leaking = sorted(name for name, text in files.items() if planted.leaks_in(text, values))
    etcd.expect("masked", not leaking, f"of {len(files)} files, these hold one: {leaking}")
