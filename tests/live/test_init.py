"""`init` on the reference operator gives a target that tier 1 cannot tell from the built-in one."""

import subprocess
import sys

import pytest

from stress import shipped
from stress.cluster.images.python_apps import PythonApps
from stress.cluster.images.source import Images
from stress.record.run_folder import RunFolder

SAMPLE = """apiVersion: operator.etcd.io/v1alpha1
kind: EtcdCluster
metadata: {name: demo}
spec: {size: 3, version: v3.5.16}
"""


@pytest.mark.nightly
def test_every_scenario_of_tier_1_passes_with_its_file(tmp_path, held_engine, plain_environment):
    def command(*words):
        argv = [sys.executable, "-m", "stress.cli", *words]
        subprocess.run(argv, cwd=tmp_path, env=plain_environment, check=True, timeout=900)

    image = PythonApps(held_engine.client, Images(held_engine.client, "init-test")).operator()
    chart = shipped.path("charts") / "etcd-operator"
    (tmp_path / "sample.yaml").write_text(SAMPLE)
    command(
        "init", f"--operator-manifests={chart}", f"--operator-image={image}", "--sample=sample.yaml"
    )
    command("run", "-m", "tier1", "-n", "4", "--stress-target=target.yaml")
    ran = RunFolder.open(tmp_path / "reports/latest").summary().scenarios
    assert [each.verdict for each in ran] == ["pass"] * 8
