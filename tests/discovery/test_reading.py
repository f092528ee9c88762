"""What `init` makes of manifests, samples, statuses and pods."""

import pytest
import yaml
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from stress import cli, shipped
from stress.discovery import inputs, members, resizing, schema, status
from stress.discovery.draft import Draft
from stress.errors import StressError
from stress.targets.loading import load_target

CHART = shipped.path("charts") / "etcd-operator"
SAMPLE = {
    "apiVersion": "operator.etcd.io/v1alpha1",
    "kind": "EtcdCluster",
    "metadata": {"name": "demo"},
    "spec": {"size": 3, "version": "v3.5.21"},
}


def read(tmp_path, *documents):
    (tmp_path / "sample.yaml").write_text(yaml.safe_dump_all(documents))
    return inputs.read(CHART, {}, "mine:dev", tmp_path / "sample.yaml")


def test_the_reference_chart_gives_the_built_in_targets_names_and_paths(tmp_path):
    found, built_in = read(tmp_path, SAMPLE).target(), load_target("reference")
    for key in ("namespace", "deployment", "container", "labels"):
        assert getattr(found.operator, key) == getattr(built_in.operator, key)
    assert found.resource.paths == built_in.resource.paths
    assert found.resource.storage == built_in.resource.storage
    assert found.resource.base == {"spec": {}}


def test_the_samples_storage_and_other_objects_are_kept(tmp_path):
    storage = {"storageSpec": {"volumeSizeRequest": "5Gi"}}
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s", "namespace": "n"}}
    target = read(tmp_path, secret, SAMPLE | {"spec": SAMPLE["spec"] | storage}).target()
    assert (target.resource.base, target.resource.storage) == ({"spec": {}}, {"spec": storage})
    assert [each["metadata"] for each in target.objects] == [{"name": "s"}]


@pytest.mark.parametrize("samples", [[], [SAMPLE, SAMPLE], [SAMPLE | {"kind": "Etcd"}]])
def test_a_file_without_just_one_sample_is_refused_with_the_kinds(tmp_path, samples):
    with pytest.raises(StressError, match=r"must hold one resource .*EtcdCluster of operator"):
        read(tmp_path, *samples)


def test_an_existing_file_is_never_overwritten(tmp_path, capsys):
    (output := tmp_path / "target.yaml").write_text("mine")
    assert cli.main(["init", "--sample=absent.yaml", f"--output={output}"]) == cli.BAD_INPUT
    assert "exists" in capsys.readouterr().err
    assert output.read_text() == "mine"


def test_a_backups_fields_are_not_taken_for_the_members():
    spec = {"backup": {"replicas": 1, "version": "1"}, "etcd": {"replicas": 3, "version": "3"}}
    declared = schema.shape_of({"spec": spec})
    assert schema.size_path(declared) == "spec.etcd.replicas"
    assert schema.version_path(declared) == "spec.etcd.version"


@seed(1)
@settings(max_examples=100, database=None, deadline=None)
@given(st.text(), st.text(), st.booleans())
def test_any_words_stay_in_their_value_or_their_comment(value, how, is_guess):
    draft = Draft()
    (draft.guess if is_guess else draft.found)("resource.base", {"spec": value}, how)
    draft.notes.append(how)
    assert yaml.safe_load(draft.text()) == {"resource": {"base": {"spec": value}}}
    assert draft.guesses == ["resource.base"] * is_guess


def described(said):
    draft = Draft()
    status.describe(draft, {"status": said}, {})
    return yaml.safe_load(draft.text())["resource"]["status"]


def test_a_status_that_is_wrong_is_still_described():
    entries = [{"id": "a", "isLeader": True}, {"id": "b", "isLeader": True}]
    assert described({"memberCount": 9, "leaderID": "gone", "members": entries}) == {
        "member_count": "status.memberCount",
        "leader": "status.leaderID",
        "members": "status.members",
        "member_id": "id",
        "member_leader": "isLeader",
    }


def test_a_status_in_words_and_a_copy_of_the_spec():
    entries = [{"id": "a", "role": role, "status": "Ready"} for role in ("Leader", "Member")]
    said = described({"members": entries, "observed": {"size": 3}, "replicas": 3})
    assert (said["member_healthy"], said["leader_words"]) == ("status", ["Leader"])
    assert "member_count" not in said


def test_labels_name_the_cluster_and_never_one_pod():
    pod = f"{members.NAME}-0"
    labels = {
        "cluster": members.NAME,
        "app": "etcd",
        "pod-name": pod,
        "controller-revision-hash": f"{members.NAME}-5d",
        "role": "voter",
    }
    assert members.labels_for(labels, pod) == {"cluster": "{name}", "app": "etcd"}
    with pytest.raises(StressError, match="names its cluster"):
        members.labels_for({"app": "etcd"}, pod)


@pytest.mark.parametrize(
    ("command", "port"),
    [
        ("etcd\n--listen-client-urls=http://0.0.0.0:4001\n", 4001),
        ("etcd\n--listen-client-urls\nhttp://[::]:4001,http://a:1\n", 4001),
        ("etcd\nETCD_LISTEN_CLIENT_URLS=http://0.0.0.0:4001\n", 4001),
        ("etcd\n--config-file=/etcd.yaml\n--listen-peer-urls=http://a:1\n", None),
    ],
)
def test_the_client_port_comes_from_flags_or_variables(command, port):
    assert members.listening_port(command, "client") == port


@pytest.mark.parametrize(
    ("image", "template"),
    [
        ("quay.io/coreos/etcd:v3.5.16", "quay.io/coreos/etcd:{version}"),
        ("host:5000/etcd:3.5.16-0", "host:5000/etcd:{bare_version}-0"),
        ("gardener/etcd-wrapper:v0.8.0", None),
    ],
)
def test_an_image_of_etcd_gets_a_placeholder(image, template):
    assert members.image_template(image, "v3.5.16") == template


@pytest.mark.parametrize(
    ("oldest_first", "left", "order"),
    [
        (["e-0", "e-1", "e-2"], ["e-2", "e-1"], "highest"),
        (["e-zz", "e-aa", "e-mm"], ["e-mm", "e-aa"], "newest"),
        (["e-0", "e-1", "e-2"], ["e-0", "e-2"], "any"),
    ],
)
def test_who_leaves_first(oldest_first, left, order):
    assert resizing.leaving_order(oldest_first, left) == order
