"""Plain manifests as a target, with certificates that are made for each namespace."""

import subprocess
import sys
from pathlib import Path

from stress.record.run_folder import RunFolder

TARGET = Path(__file__).parent / "tls/target.yaml"


def test_tier_1_passes_over_tls_and_the_record_holds_no_key(tmp_path, plain_environment):
    words = ["run", "-m", "tier1", "-n", "2", f"--stress-target={TARGET}"]
    argv = [sys.executable, "-m", "stress.cli", *words]
    subprocess.run(argv, cwd=tmp_path, env=plain_environment, check=True, timeout=600)

    run = RunFolder.open(tmp_path / "reports/latest")
    assert {each.id.rpartition("::")[2]: each.verdict for each in run.summary().scenarios} == {
        "test_bring_up_keeps_a_keyset[3]": "pass",
        "test_deleted_pod_returns_with_its_id_and_data": "pass",
    }
    files = [each for each in (tmp_path / "reports").rglob("*") if each.is_file()]
    assert not [each for each in files if b"PRIVATE KEY" in each.read_bytes()]
