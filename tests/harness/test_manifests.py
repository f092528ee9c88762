import copy
import shutil
from pathlib import Path

import pytest
import yaml

from stress.clients.kube import Kind
from stress.cluster import manifests
from stress.errors import StressError
from stress.targets import load_target
from stress.targets.install import Helm, Install
from stress.targets.templates import image_values

TARGET = load_target("reference")


def workload(kind="Deployment", name="etcd-operator", **pod):
    pod.setdefault("containers", [{"name": "operator"}])
    spec = {"template": {"spec": pod}}
    return {"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}


def render(tmp_path, text):
    (tmp_path / "operator.yaml").write_text(text)
    return manifests.render(TARGET.with_manifests(tmp_path / "operator.yaml"))


def test_documents_keep_their_order_and_empty_ones_are_dropped(tmp_path):
    first, second = workload(name="b"), workload(name="a")
    assert render(tmp_path, yaml.safe_dump_all([first, None, second])) == [first, second]


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("a: [", "is not valid YAML"),
        ("- a list", "not a Kubernetes object"),
        ("kind: Service", "not a Kubernetes object"),
    ],
)
def test_a_broken_manifest_is_refused_by_name(tmp_path, text, problem):
    with pytest.raises(StressError, match=rf"operator\.yaml .*{problem}"):
        render(tmp_path, text)


def test_a_file_of_manifests_may_be_far_larger_than_a_target(tmp_path):
    large = workload() | {"description": "x" * 2**19}
    assert render(tmp_path, yaml.safe_dump(large)) == [large]


def test_a_slow_readiness_probe_runs_every_second_and_is_as_patient_as_before():
    container = {"readinessProbe": {"initialDelaySeconds": 5, "periodSeconds": 10}}
    manifests.probe_readiness_every_second(container)
    quick = {"initialDelaySeconds": 0, "periodSeconds": 1, "failureThreshold": 30}
    assert container == {"readinessProbe": quick}


def test_the_deployment_is_found_by_kind_and_name():
    objects = [workload(name="webhook"), workload(), workload(kind="StatefulSet")]
    assert manifests.operator_deployment(objects, TARGET) is objects[1]


def test_a_wrong_name_in_the_target_is_answered_with_the_choices():
    with pytest.raises(StressError, match=r"operator\.deployment` to one of: webhook"):
        manifests.operator_deployment([workload(name="webhook")], TARGET)
    with pytest.raises(StressError, match=r"operator\.container` to one of: manager"):
        manifests.operator_container(workload(containers=[{"name": "manager"}]), TARGET)


def test_added_arguments_and_variables_win_in_a_copy_of_the_operators_container_alone():
    env = [{"name": "KEPT", "value": "1"}, {"name": "SET", "valueFrom": {}}]
    original = workload(
        containers=[{"name": "proxy"}, {"name": "operator", "args": ["--n=1"], "env": env}]
    )
    before = copy.deepcopy(original)
    changed = manifests.configured(original, TARGET, ["--n=2"], {"SET": "new"})
    proxy, operator = changed["spec"]["template"]["spec"]["containers"]
    assert operator["args"] == ["--n=1", "--n=2"]
    assert operator["env"] == [env[0], {"name": "SET", "value": "new"}]
    assert proxy == {"name": "proxy"}
    assert original == before


def test_every_container_that_needs_an_image_is_found():
    objects = [
        workload(initContainers=[{"name": "init"}]),
        {"kind": "Service", "spec": {}},
        workload("Job", containers=[{"name": "job"}], initContainers=None),
    ]
    names = [container["name"] for container in manifests.containers_in(objects)]
    assert names == ["init", "operator", "job"]


@pytest.mark.parametrize("packed", [False, True])
def test_a_users_chart_gets_the_targets_values_and_keeps_only_hooks_that_install(tmp_path, packed):
    chart = tmp_path / "chart"
    (chart / "templates").mkdir(parents=True)
    (chart / "Chart.yaml").write_text("apiVersion: v2\nname: chart\nversion: 1.0.0\n")
    for hook in ("test", "pre-delete", "post-install"):
        item = workload("Job", hook, image="{{ .Values.image }}")
        item["metadata"]["annotations"] = {"helm.sh/hook": hook}
        (chart / f"templates/{hook}.yaml").write_text(yaml.safe_dump(item))
    if packed:
        chart = Path(shutil.make_archive(str(chart), "gztar", tmp_path, "chart"))
    install = Install(helm=Helm(values={"image": "{image_repository} at {image_tag}"}))
    target = TARGET.model_copy(update={"install": install}).with_image("host:5000/op:dev")
    assert install.is_empty
    (job,) = manifests.render(target.with_manifests(chart))
    assert job["metadata"]["name"] == "post-install"
    assert job["spec"]["template"]["spec"]["image"] == "host:5000/op at dev"


@pytest.mark.parametrize(
    ("image", "repository", "tag"),
    [("host:5000/op", "host:5000/op", "latest"), ("op:1@sha256:ab", "op", "1@sha256:ab")],
)
def test_an_image_in_two_parts(image, repository, tag):
    values = image_values(image)
    assert (values["image_repository"], values["image_tag"]) == (repository, tag)


def test_the_kinds_of_the_installed_crds():
    assert manifests.custom_kinds(manifests.render(TARGET)) == [
        Kind("operator.etcd.io/v1alpha1", "etcdclusters")
    ]
