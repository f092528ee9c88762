"""Targets that are a chart or plain manifests."""

import argparse
import json
import os
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

from stress.clients.kube import BUDGETS, SERVICES
from stress.cluster import per_cluster, tools
from stress.config import options
from stress.config.settings import Settings
from stress.errors import StressError
from stress.pytest_run.selection import reason_to_skip
from stress.scenario import Resource
from stress.scenario.journal import Stopped
from stress.targets import load_target
from stress.waiting import poll
from tests import manual
from tests.harness.fake_api import FakeApi, scenario_on

EXAMPLE = Path(__file__).parents[2] / "examples/chart-target.yaml"
OF_A_CHART, OF_MANIFESTS = map(yaml.safe_load, manual.examples("charts.md", "yaml"))
MANIFESTS = """
{apiVersion: v1, kind: ConfigMap, metadata: {name: shared}}
---
{apiVersion: v1, kind: Service, metadata: {name: "{name}-peers"}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: "{name}"}
spec:
  template:
    spec:
      containers: [{name: side, image: "{python_image}"}, {name: etcd, args: ["{namespace}"]}]
"""
# It notes each call, waits while the file `hold` exists, and fails with the text of `error`.
HELM = """
import json, os, pathlib, sys, time
here = pathlib.Path(__file__).parent
files = [word.partition("=")[2] for word in sys.argv if word.startswith("--values=")]
values = json.load(open(files[0])) if files else None
server = os.environ.get("HELM_KUBEAPISERVER")
with open(here / "calls", "a") as calls:
    print(json.dumps([sys.argv[1], values, os.getpid(), server]), file=calls)
while (here / "hold").exists():
    time.sleep(0.01)
if (here / "error").exists():
    sys.exit((here / "error").read_text())
"""


@pytest.fixture
def written(tmp_path):
    (tmp_path / "etcd.yaml").write_text(MANIFESTS)
    (tmp_path / "charts/etcd").mkdir(parents=True)
    (tmp_path / "charts/etcd/Chart.yaml").touch()

    def load(target):
        (tmp_path / "target.yaml").write_text(yaml.safe_dump(target))
        return load_target(tmp_path / "target.yaml")

    return load


@pytest.fixture
def release(tmp_path, monkeypatch):
    helm, calls = tmp_path / "helm", tmp_path / "calls"
    helm.write_text(f"#!{sys.executable} -IS{HELM}")
    helm.chmod(0o700)
    calls.touch()
    monkeypatch.setattr(tools, "tool_path", lambda name: helm)
    context = scenario_on(load_target(EXAMPLE), tmp_path).context
    with context.background:
        yield SimpleNamespace(
            resource=Resource(context, "a"),
            context=context,
            calls=lambda: list(map(json.loads, calls.read_text().splitlines())),
        )


def test_helms_commands_run_in_order_and_never_block(release, tmp_path, monkeypatch):
    monkeypatch.setenv("HELM_KUBEAPISERVER", "another")
    (tmp_path / "hold").touch()
    resource = release.resource
    resource.create(1, "v3.5.16", True, spec={"cpuRequest": "1m"})
    resource.set("size", 3)
    resource.set("options", ["--a=b,c"])
    assert resource.get()["size"] == 3
    resource.delete()
    assert resource.unfinished() == "`helm install` has not ended"
    (tmp_path / "hold").unlink()
    assert poll(lambda: not resource.unfinished(), 60)
    verbs, values, _, servers = zip(*release.calls(), strict=True)
    assert verbs == ("install", "upgrade", "upgrade", "uninstall")
    assert values[0] == {
        "size": 1,
        "image": {"tag": "v3.5.16"},
        "hookImage": "python:3",
        "volume": {"size": "1Gi"},
        "cpuRequest": "1m",
    }
    assert values[2] == values[0] | {"size": 3, "options": ["--a=b,c"]}
    assert not any(servers)


@pytest.mark.parametrize(
    ("said", "verdict"),
    [
        ("post-install: resource Job/ns/j not ready. status: Failed, message: Job Failed.", "fail"),
        ("execution error: size must be 1 or more", "inconclusive"),
    ],
)
def test_a_failed_command_is_recorded_and_stops_the_rest(release, tmp_path, said, verdict):
    (tmp_path / "error").write_text(said)
    (tmp_path / "hold").touch()
    release.resource.create(1, "v3.5.16", True)
    release.resource.set("size", 3)
    (tmp_path / "hold").unlink()
    with pytest.raises(Stopped):
        poll(lambda: not release.resource.unfinished(), 60)
    (mark,) = release.context.journal.marks
    assert (mark.name, mark.verdict) == ("helm", verdict)
    assert mark.detail == f"`helm install a` failed: {said}"
    assert len(release.calls()) == 1


def test_the_scenarios_end_kills_a_command_and_blames_nobody(release, tmp_path):
    (tmp_path / "hold").touch()
    release.resource.create(1, "v3.5.16", True)
    release.resource.set("size", 3)
    ((_, _, pid, _),) = poll(release.calls, 60)
    started = time.monotonic()
    release.context.background.close()
    assert time.monotonic() - started < 30
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)
    assert (len(release.calls()), release.context.journal.marks) == (1, [])


def test_a_release_owns_what_helm_made_for_it(release):
    for name in ("a", "a2"):
        metadata = {"name": name, "annotations": {"meta.helm.sh/release-name": name}}
        release.context.kube.store(BUDGETS.plural, {"metadata": metadata})
    assert release.resource.owned(BUDGETS) == ["a"]


def test_plain_manifests_are_made_edited_and_deleted_for_each_cluster(written, tmp_path):
    etcd = scenario_on(written(OF_MANIFESTS), tmp_path)
    a, _ = (etcd.unwatched_resource(name) for name in "ab")
    a.set("size", 3)
    a.set("version", "v3.6.1")
    spec = a.get()["spec"]
    assert spec["replicas"] == 3
    assert spec["template"]["spec"]["containers"] == [
        {"name": "side", "image": "python:3"},
        {"name": "etcd", "args": ["ns"], "image": "gcr.io/etcd-development/etcd:v3.6.1"},
    ]
    assert a.owned(SERVICES) == ["a-peers"]
    a.delete()
    assert [name for _, name in etcd.context.kube.objects] == ["shared", "b-peers", "b"]


def test_a_version_in_the_manifests_counts_as_set(written, tmp_path):
    (tmp_path / "pinned.yaml").write_text(MANIFESTS.replace("{python_image}", "etcd:{version}"))
    resource = OF_MANIFESTS["resource"] | {"paths": {"size": "spec.replicas"}}
    found = [
        written(OF_MANIFESTS | {"resource": resource, "install": {"manifests": [file]}})
        for file in ("etcd.yaml", "pinned.yaml")
    ]
    assert [target.sets_version for target in found] == [False, True]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('{name: "{name}"}', "{name: etcd}", "no StatefulSet/{name}, only .*StatefulSet/etcd"),
        ("name: shared", "name: shared, namespace: prod", "names the namespace prod"),
        ("{python_image}", "busybox", "side would always pull busybox"),
        ("kind: ConfigMap", "kind: Node", "a Node, which belongs to no namespace"),
    ],
)
def test_manifests_that_could_not_work_are_refused(written, tmp_path, old, new, message):
    def check():
        samples = per_cluster.samples(written(OF_MANIFESTS), "v3.5.16", "python:3")
        list(per_cluster.images_to_load(samples))
        per_cluster.require_namespaced(FakeApi(), samples)

    (tmp_path / "etcd.yaml").write_text(MANIFESTS.replace(old, new))
    with pytest.raises(StressError, match=message):
        check()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"resource": OF_MANIFESTS["resource"]}, "install: a chart with no operator"),
        ({"install": OF_MANIFESTS["install"]}, "install: give one chart"),
        ({"settings": {"workers": "-w={value}"}}, "settings: needs an `operator`"),
        ({"resource": {"paths": {"size": "n"}, "kind": "A"}}, r"resource\.api_version: missing"),
        ({"resource": {"paths": {"size": "n"}, "status": {"leader": "a"}}}, "has no status"),
    ],
)
def test_a_target_that_mixes_the_kinds_is_refused(written, change, message):
    with pytest.raises(StressError, match=message):
        written(OF_A_CHART | change)


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--operator-image=a:b", "has no operator: leave out --stress-operator-image"),
        ("--operator-arg=-v", "has no operator: leave out --stress-operator-arg"),
        (f"--operator-manifests={EXAMPLE}", "does not fit the target example-chart"),
    ],
)
def test_flags_for_an_operator_are_refused(flag, message):
    parser = argparse.ArgumentParser()
    options.add_to_argparse(parser)
    with pytest.raises(StressError, match=message):
        Settings.from_args(parser.parse_args([f"--target={EXAMPLE}", flag]))


def test_what_acts_on_the_operator_skips_and_the_rest_goes_on(tmp_path):
    target = load_target(EXAMPLE)
    operator = scenario_on(target, tmp_path).operator
    for verb in (operator.crash, operator.configure, operator.reconciles, operator.trap_always):
        with pytest.raises(pytest.skip.Exception, match="example-chart has no operator"):
            verb()
    operator.restore()
    assert operator.setting("cpu_request") is None
    marks = {"needs": [pytest.mark.needs(operator=True).mark]}
    item = SimpleNamespace(iter_markers=lambda name: marks.get(name, []))
    reasons = [
        reason_to_skip(item, SimpleNamespace(target=each), 1)
        for each in (target, load_target("reference"))
    ]
    assert reasons == ["the target example-chart has no operator", None]
