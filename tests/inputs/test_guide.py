"""The guide and the workflow to copy, as far as they go with no cluster."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from stress import cli
from stress.cluster import tools
from stress.targets import load_target
from tests import manual
from tests.report.saved_runs import healthy, new_run, save

ROOT = Path(__file__).parents[2]
WORKFLOW = ROOT / "examples/github-workflow.yml"
COMMANDS = [
    line
    for block in manual.examples("your-operator.md", "sh")
    for line in block.splitlines()
    if line.startswith(("etcd-stress", "pytest"))
]
RUNS = [line for line in COMMANDS if line.startswith(("etcd-stress run", "pytest"))]


@pytest.fixture
def repository(tmp_path):
    (tmp_path / "config/default").mkdir(parents=True)
    (tmp_path / "config/default/kustomization.yaml").touch()
    example = (ROOT / "examples/target.yaml").read_text()
    install = "install: {kustomize: config/default}\n"  # as `init` writes it
    (tmp_path / "target.yaml").write_text(example[: example.index("# gofail sites")] + install)
    manual.write_files_of_the_guide(tmp_path)
    return tmp_path


def shell(script, folder, **variables):
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    env = {**os.environ, **variables, "PATH": path}
    done = subprocess.run(
        ["bash", "-ec", script], cwd=folder, env=env, text=True, capture_output=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def step(job, name):
    workflow = yaml.safe_load(WORKFLOW.read_text())
    (found,) = (each for each in workflow["jobs"][job]["steps"] if each.get("name") == name)
    return found["run"], workflow["env"]


@pytest.mark.parametrize("command", RUNS)
def test_each_run_in_the_guide_selects_scenarios(repository, command):
    assert "::test_" in shell(f"{command} --collect-only -q", repository)


@pytest.mark.parametrize("command", [line for line in COMMANDS if line not in RUNS])
def test_the_guides_other_commands_are_accepted(command):
    cli._parser().parse_args(shlex.split(command)[1:])


def test_the_guides_known_failure_names_a_shipped_scenario(repository):
    (entry,) = manual.examples("your-operator.md", "yaml")
    file = repository / "target.yaml"
    file.write_text(file.read_text() + entry)
    target = load_target(file)
    shipped = shell("etcd-stress run --collect-only -q", repository).splitlines()
    assert sum(bool(target.known_failure(each, "write-gap")) for each in shipped) == 1


def test_the_workflow_passes_actionlint():
    shell(shlex.join([str(tools.tool_path("actionlint")), str(WORKFLOW)]), ROOT)


def test_the_workflow_selects_a_shard_of_the_tiers(repository):
    script, env = step("stress", "Run the scenarios")
    listed = shell(f"{script} --collect-only -q", repository, **env, TIERS="tier1", SHARD="1/3")
    assert "::test_" in listed


def test_the_workflow_merges_what_the_shards_upload(tmp_path):
    for shard in range(2):
        save(new_run(tmp_path / f"shards/shard-{shard}"), f"of_shard_{shard}", healthy())
    script, env = step("report", "Merge the shards")
    shell(script, tmp_path, **env, GITHUB_STEP_SUMMARY="page.md")
    assert "2 passed" in (tmp_path / "page.md").read_text()
