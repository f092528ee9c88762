import dataclasses
import re
from pathlib import Path
from typing import get_args

import pytest
from pydantic import BaseModel, ValidationError

from stress import shipped
from stress.errors import StressError
from stress.observer.protocol import StatusPaths
from stress.study.design import Design
from stress.study.plan import plan
from stress.targets import Feature, Target, load_target
from stress.targets.resource import StatusSection
from stress.targets.sections import KnownFailure

ROOT = Path(__file__).parents[2]
EXAMPLE = (ROOT / "examples/target.yaml").read_text()
PROFILES = "profiles:\n  election_timeouts_ms: {calm: 2000}\n  default: calm\n"


@pytest.fixture
def edited(tmp_path):
    def load(old="", new="", append=""):
        assert old in EXAMPLE
        path = tmp_path / "target.yaml"
        path.write_text(EXAMPLE.replace(old, new, 1) + append)
        return load_target(path)

    return load


def test_the_reference_claims_every_feature_and_installs_from_the_shipped_chart():
    target = load_target("Reference")
    assert target.features == set(get_args(Feature))
    assert target.install.helm.chart == shipped.path("charts") / "etcd-operator"
    assert target.failpoints.sites["exceptionAfterMemberDelete"] == "shrink"
    assert len(target.failpoints.sites) == 13


def test_one_manifest_fits_both_built_in_targets():
    ours, theirs = (
        load_target(name).resource.manifest("a", "ns", 3, "v3.5.16", storage=True)
        for name in ("reference", "etcd-io")
    )
    assert ours == theirs
    assert ours["spec"]["version"] == "v3.5.16"
    assert "storageSpec" in ours["spec"]


def test_a_resource_of_another_shape(edited):
    resource = edited().resource
    assert resource.manifest("a", "ns", 3, "v3.5.16", storage=False) == {
        "apiVersion": "db.example.com/v1",
        "kind": "Etcd",
        "metadata": {"name": "a", "namespace": "ns"},
        "spec": {"clusterToken": "ns-a", "replicas": 3, "etcd": {"version": "3.5.16"}},
    }
    assert resource.patch("size", 5) == {"spec": {"replicas": 5}}
    with pytest.raises(StressError, match=r"add `resource\.paths\.options`"):
        resource.patch("options", [])


def test_editing_a_manifest_leaves_the_next_one_alone(edited):
    resource = edited().resource
    resource.manifest("a", "ns", 1, "v3.5.16", True)["spec"]["volume"]["size"] = "9Gi"
    assert resource.manifest("a", "ns", 1, "v3.5.16", True)["spec"]["volume"] == {"size": "1Gi"}


def test_substituted_text_is_never_read_again(edited):
    manifest = edited().resource.manifest("{namespace}: \\1", "{name}", 1, "v3.5.16", False)
    assert manifest["spec"]["clusterToken"] == "{name}-{namespace}: \\1"


def test_a_watch_leaves_the_pod_placeholder_to_the_observer(edited):
    tls = 'members:\n  tls_secret: "{name}-tls"\n  tls_server_name: "{pod}.{name}.{namespace}"\n'
    watch = edited("members:\n", tls).watch("a", "ns")
    assert watch.labels == {"db.example.com/cluster": "a"}
    assert (watch.tls_secret, watch.tls_server_name) == ("a-tls", "{pod}.a.ns")
    assert watch.status == StatusPaths(member_count="status.replicas", available_condition="Ready")
    assert set(StatusSection.model_fields) == {
        field.name for field in dataclasses.fields(StatusPaths)
    }


def test_member_images_take_either_spelling_of_a_version(edited):
    assert edited().members.image_for("v3.6.1").endswith("/etcd:v3.6.1")
    assert edited(":{version}", ":{bare_version}").members.image_for("v3.6.1").endswith(":3.6.1")


def test_profiles():
    target, plain = load_target("reference"), load_target("etcd-io")
    assert [target.election_timeout_ms(name) for name in (None, "slow")] == [1000, 2500]
    config_map = target.profiles.manifest("a", "ns", "slow")
    assert config_map["metadata"] == {"name": "a-tuning", "namespace": "ns"}
    assert config_map["data"] == {"profile": "slow"}
    assert plain.election_timeout_ms(None) == 1000
    with pytest.raises(StressError, match="did you mean `slow`"):
        target.election_timeout_ms("slo")
    with pytest.raises(StressError, match="has no profiles"):
        plain.election_timeout_ms("slow")


def test_settings_become_flags(edited):
    assert load_target("reference").setting_args(cpu_request="", workers=0) == [
        "--etcd-cpu-request=",
        "--max-concurrent-reconciles=0",
    ]
    assert not edited().has_setting("debounce")
    with pytest.raises(StressError, match=r"add `settings\.debounce`"):
        edited().setting_args(debounce="1s")


def test_a_request_that_is_a_field_goes_into_the_resource_and_the_rest_into_flags(edited):
    plain = edited()
    target, flags = plain.with_settings({"cpu_request": "25m", "workers": "3"})
    assert flags == ["--workers=3"]
    spec, plain_spec = (
        each.resource.manifest("a", "ns", 1, "v3.5.16", False)["spec"] for each in (target, plain)
    )
    assert "resources" not in plain_spec
    assert spec == plain_spec | {"resources": {"requests": {"cpu": "25m"}}}
    reference = load_target("reference")
    assert reference.with_settings({"cpu_request": "0"}) == (reference, ["--etcd-cpu-request=0"])


def test_the_study_varies_a_request_that_is_a_field(edited):
    target = edited("- learners", "- cpu-request")
    trials = plan(Design(parts=("request",)), [1.0], target, seed=1)
    assert {trial.settings["cpu_request"] for trial in trials} == {"0", "10m", "50m", "150m"}


def test_a_profile_that_is_a_field_goes_into_the_resource(edited):
    target = edited("  paths:\n", "  paths:\n    profile: spec.tuning.name\n", PROFILES)
    spec = target.resource.manifest("a", "ns", 1, "v3.5.16", False, "calm")["spec"]
    assert spec["tuning"] == {"name": "calm"}


@pytest.mark.parametrize(
    ("path", "config_map", "message"),
    [
        ("", "", "profiles: give either `config_map`"),
        ("spec.tuning", '  config_map: "{name}"\n  key: k\n', "profiles: give either"),
        ("", '  config_map: "{name}"\n', r"profiles\.key: missing"),
    ],
)
def test_a_profile_is_chosen_in_exactly_one_place(edited, path, config_map, message):
    with pytest.raises(StressError, match=message):
        edited("  paths:\n", f"  paths:\n    profile: {path}\n", PROFILES + config_map)


@pytest.mark.parametrize(
    ("listed", "check", "known"),
    [
        ("test_grow", "durability", True),
        ("test_grow[3-7]", "durability", True),
        ("test_scale.py::test_grow", "durability", True),
        ("test_gr*", "durability", True),
        ("test_grow", "converged", False),
        ("test_grow[1-3]", "durability", False),
        ("test_gr", "durability", False),
        ("grow", "durability", False),
    ],
)
def test_a_known_failure_needs_both_scenario_and_check(edited, listed, check, known):
    target = edited("test_churn_keeps_quorum_and_data", listed)
    assert bool(target.known_failure("tiers/test_scale.py::test_grow[3-7]", check)) == known


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("operator:\n", "OPERATOR:\n"),
        ("api_version:", "apiVersion:"),
        ("  workers: --", "  Workers: --"),
        ("- worker-pool", "- Worker_Pool"),
        ("port: 22381", 'port: "22381"'),
        ("step_s: 90", "step_s: 090"),
        ("images: []", "images:"),
    ],
)
def test_other_spellings_mean_the_same(edited, old, new):
    assert edited(old, new) == edited()


def test_what_looks_like_a_number_or_a_boolean_is_kept_as_typed(edited):
    target = edited("app.kubernetes.io/name: my-operator", "{Version: 3.10, canary: no}")
    assert target.operator.labels == {"Version": "3.10", "canary": "no"}
    assert edited("step_s: 90", "step_s: 060").limits.step_s == 60


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("deployment:", "deploymnet:", "operator.deploymnet: .*did you mean `deployment`"),
        ("- learners", "- lerners", r"features\[0\]: .*did you mean `learners`"),
        ("port: 22381", "PORT: 70000", "failpoints.PORT: .*65535"),
        ("port: 22381", "port: yes", "expected a whole number"),
        ("step_s: 90", "step_s: 90s", "limits.step_s: expected a number with no unit"),
        ("step_s: 90", "step_s: nan", "finite"),
        ("step_s: 90", "step_s: 0", "greater than 0"),
        ("size: spec.replicas", "size: spec..replicas", "dotted path"),
        ('cluster: "{name}"', 'cluster: "{nam}"', "did you mean `{name}`"),
        ("--workers={value}", "--workers", "must contain {value}"),
        ("check: durability", 'check: "*"', "name of one check"),
        ("images: []", "images: busybox", "expected a list"),
        ("images: []", "NAME: other", "already set on line 6"),
        ("images: []", "cpu_request: lots", "like 50m"),
        ("images: []", "install: {manifests: [absent.yaml]}", "relative to this file"),
        ("images: []", "install: {kustomize: .}", "has no kustomization.yaml"),
        ("data_dir: /var/lib/etcd", "data_dir: /", "absolute path below /"),
    ],
)
def test_a_mistake_names_its_line_its_key_and_the_fix(edited, old, new, message):
    line = EXAMPLE[: EXAMPLE.index(old)].count("\n") + 1
    with pytest.raises(StressError, match=rf"target\.yaml, line {line}: .*{message}"):
        edited(old, new)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("  plural: etcds\n", "", r"resource\.plural: missing"),
        ("    check: durability\n", "", r"known_failures\[0\]\.check: missing"),
        ("- learners", "- debounce", r"`debounce` needs `settings\.debounce`"),
        ('cpu: "{value}"', "cpu: 50m", r'resource\.cpu_request: put "{value}" where'),
        ('cluster: "{name}"', "cluster: all", "one label must name the cluster"),
    ],
)
def test_what_is_missing_is_named(edited, old, new, message):
    with pytest.raises(StressError, match=message):
        edited(old, new)


def test_paths_are_relative_to_the_file_and_folders_expand(edited, tmp_path):
    (tmp_path / "deploy").mkdir()
    for name in ("b.yml", "a.yaml", "README.md"):
        (tmp_path / "deploy" / name).touch()
    install = edited(append="install:\n  manifests: [deploy]\n").install
    assert install.manifests == [tmp_path / "deploy/a.yaml", tmp_path / "deploy/b.yml"]


def test_a_misspelt_built_in_gets_a_suggestion():
    with pytest.raises(StressError, match="did you mean `etcd-io`"):
        load_target("etcdio")


def test_a_target_is_frozen():
    with pytest.raises(ValidationError, match="frozen"):
        load_target("reference").operator.image = "other"


def keys_and_choices(hint):
    if isinstance(hint, str):
        yield hint
    elif isinstance(hint, type) and issubclass(hint, BaseModel):
        for name, field in hint.model_fields.items():
            yield name
            yield from keys_and_choices(field.annotation)
    for argument in get_args(hint):
        yield from keys_and_choices(argument)


def test_the_manual_names_every_key_and_choice():
    load_target("reference")
    manual = "".join((ROOT / "docs" / page).read_text() for page in ("targets.md", "day-two.md"))
    words = set(re.findall(r"[\w-]+", manual))
    assert set(keys_and_choices(Target)) - words <= {"", "True", "False", "Unknown"}


def test_a_known_failure_may_name_its_words_and_a_wildcard_expects_nothing():
    entries = [
        KnownFailure(scenario="test_a", check="status", reason="stale", saying="the leader"),
        KnownFailure(scenario="*", check="write-gap", reason="slow"),
    ]
    target = load_target("reference").model_copy(update={"known_failures": entries})
    assert target.known_failure("t.py::test_a", "status", "wrong for the leader") == "stale"
    assert target.known_failure("t.py::test_a", "status", "wrong for availability") is None
    assert target.known_failure("t.py::test_a", "write-gap", "any") == "slow"
    expected = [target.expected_failure("t.py::test_a", check) for check in ("status", "write-gap")]
    assert expected == ["stale", None]
