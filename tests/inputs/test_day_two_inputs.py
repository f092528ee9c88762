"""The options and target sections for workloads, TLS, snapshots and upgrades."""

import pytest

from stress.errors import StressError
from stress.quantity import size_in_bytes
from stress.targets import load_target
from tests.inputs.test_settings import from_cli
from tests.inputs.test_targets import EXAMPLE, ROOT

TAKE = "snapshots:\n  take: {spec: {snapshot: '{snapshot}'}}\n  phase: status.phase\n"


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_options_are_read_in_any_letter_case_and_survive_a_rerun():
    found = from_cli("--workload=Kubernetes", "--tls", "--upgrade-from=git:e0a71ec")
    assert (found.workload, found.rate, found.target.members.uses_tls) == ("kubernetes", 50, True)
    again = from_cli(*from_cli(*found.rerun_args(), "--rate=700").rerun_args())
    assert (again.rate, again.tls, again.upgrade_from) == (700, True, "git:e0a71ec")
    assert not from_cli().target.members.uses_tls


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["--workload=kubernets"], "did you mean `kubernetes`"),
        (["--rate=5001"], "from 1 to 5,?000"),
        (["--upgrade-from=git:--all"], "give an image"),
        (["--upgrade-from-manifests=."], "needs --stress-upgrade-from"),
        (["--upgrade-from=old:1", "--upgrade-from-manifests=absent"], "does not exist"),
        ([f"--target={ROOT}/examples/chart-target.yaml", "--tls"], "tls"),
        ([f"--target={ROOT}/examples/chart-target.yaml", "--upgrade-from=old:1"], "no operator"),
    ],
)
def test_a_bad_option_is_refused(args, message):
    with pytest.raises(StressError, match=message):
        from_cli(*args)


@pytest.mark.parametrize(
    ("section", "message"),
    [
        ("tls:\n  resource: {spec: {tls: {}}}\n", "add `secret:`"),
        ("tls:\n  secret: '{nmae}'\n", "name"),
        (TAKE.replace("{snapshot}", "fixed"), "where its name goes"),
        (f"{TAKE}  restore: {{spec: {{from: fixed}}}}\n", "restore.*where its name goes"),
        (TAKE.replace("phase:", "phaze:"), "phase"),
    ],
)
def test_a_mistaken_section_is_refused_with_its_key(tmp_path, section, message):
    (tmp_path / "target.yaml").write_text(EXAMPLE + section)
    with pytest.raises(StressError, match=message):
        load_target(tmp_path / "target.yaml")


@pytest.mark.parametrize(
    ("text", "size"),
    [("1GiB", 2**30), ("1gi", 2**30), (" 500 MB", 5 * 10**8), ("1.5KiB", 1536), (7, 7)],
)
def test_sizes(text, size):
    assert size_in_bytes(text) == size


@pytest.mark.parametrize("text", ["", "-1", "1,5GiB", "lots", "1TiB", "1e9"])
def test_what_is_no_size_is_refused(text):
    with pytest.raises(ValueError, match="like 64MiB"):
        size_in_bytes(text)


def test_a_login_tells_the_observer_where_each_clusters_password_is(tmp_path):
    text = EXAMPLE.replace("\nmembers:\n", "\nmembers:\n  login: {secret: '{name}-root'}\n", 1)
    (tmp_path / "target.yaml").write_text(text)
    target = load_target(tmp_path / "target.yaml")
    watch = target.watch("a", "ns")
    assert (watch.user, watch.password.secret, watch.password.key) == ("root", "a-root", "password")
    assert target.reads_secrets
