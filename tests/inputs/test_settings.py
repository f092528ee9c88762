import argparse
import dataclasses
import re
import subprocess
import sys
from pathlib import Path

import pytest
from _pytest.config import _prepareconfig

from stress.config import options, settings
from stress.config.settings import Settings
from stress.errors import StressError

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def four_cores_in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(settings, "available_cores", lambda: 4)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.chdir(tmp_path)


def from_cli(*args):
    parser = argparse.ArgumentParser()
    options.add_to_argparse(parser)
    return Settings.from_args(parser.parse_args(args))


def from_pytest(*args):
    class Plugin:
        def pytest_addoption(self, parser):
            options.add_to_pytest(parser)

    config = _prepareconfig([*args, "--capture=no", "--assert=plain"], [Plugin()])
    try:
        return Settings.from_pytest(config)
    finally:
        config._ensure_unconfigure()


either_way = pytest.mark.parametrize("read", [from_cli, from_pytest])


@either_way
def test_defaults(read, tmp_path):
    found = read()
    assert (found.cpus, found.cpu_mode, found.tier2_slots) == (2, "cpuset", 1)
    assert (found.target.name, found.operator_args, found.keep) == ("reference", (), False)
    assert found.kind_config["nodes"] == [{"role": "control-plane"}]
    assert found.reports == tmp_path / "reports"
    assert not found.reports.exists()


def test_the_default_budget_fits_a_single_core(monkeypatch):
    monkeypatch.setattr(settings, "available_cores", lambda: 1)
    assert from_cli().cpus == 1


@pytest.mark.parametrize(
    ("arg", "name", "value"),
    [
        ("--cpus=1500m", "cpus", 1.5),
        ("--stress-cpus=1.5", "cpu_mode", "quota"),
        ("--cpus=4", "tier2_slots", 2),
        ("--cpu-mode=Quota", "cpu_mode", "quota"),
        ("--etcd-version=3.6", "etcd_version", "v3.6.18"),
        ("--etcd-version=3.7", "etcd_version", "v3.7.5"),
        ("--etcd-version=V3.5", "etcd_version", "v3.5.37"),
        ("--etcd-version=3.5.16", "etcd_version", "v3.5.16"),
        ("--profile=SLOW", "profile", "slow"),
        ("--seed=0", "seed", 0),
        ("--shard=2/3", "shard", (2, 3)),
        ("--keep", "keep", True),
    ],
)
def test_values(arg, name, value):
    assert getattr(from_cli(arg), name) == value


@pytest.mark.parametrize(
    ("args", "message"),
    [
        *((f"--cpus={bad}", "--stress-cpus .*like 2") for bad in ("0", "-1", "nan", "inf", "1,5")),
        ("--cpus=", "is empty"),
        ("--cpus=5", "only 4 available"),
        ("--cpus=1.5 --cpu-mode=cpuset", "whole cores"),
        ("--cpu-mode=qouta", "did you mean `quota`"),
        ("--etcd-version=latest", "like v3.5.16"),
        ("--profile=fast", "one of default, slow"),
        ("--seed=-1", "0 or more"),
        ("--tier2-slots=0", "1 or more"),
        ("--shard=0/3", "from 1 to N"),
        ("--shard=4/3", "from 1 to N"),
        ("--node-image=-x", "write an image"),
        ("--target=refrence", "did you mean `reference`"),
        ("--target=absent.yaml", "cannot read"),
        ("--target=etcd-io", "--stress-operator-image.* and --stress-operator-manifests"),
        ("--operator-manifests=absent", "does not exist"),
        ("--operator-manifests=.", "holds no .yaml"),
        ("--kind-config=absent.yaml", "cannot read"),
        (f"--reports={__file__}/runs", "not a writable folder"),
        (f"--reports={'x' * 300}", "too long"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_option_is_refused(args, message):
    with pytest.raises(StressError, match=message):
        from_cli(*re.split(" (?=--)", args))


@pytest.mark.parametrize("given", ["config", "config/kustomization.yaml"])
def test_overrides_reach_the_target(tmp_path, given):
    (tmp_path / "config").mkdir()
    (tmp_path / "config/kustomization.yaml").touch()
    target = from_cli("--operator-image=op:dev", f"--operator-manifests={given}").target
    assert (target.operator.image, target.operator.build) == ("op:dev", False)
    assert (target.install.kustomize, target.install.helm) == (tmp_path / "config", None)


def test_rerun_args_give_the_same_settings_from_another_folder(tmp_path, monkeypatch):
    (tmp_path / "my operator.yaml").touch()
    (tmp_path / "target.yaml").write_text((ROOT / "examples/target.yaml").read_text())
    (tmp_path / "kind.yaml").write_text((ROOT / "kind-config.yaml").read_text())
    first = from_cli(
        *("--cpus=2", "--cpu-mode=quota", "--tier2-slots=3", "--etcd-version=3.6"),
        *("--target=target.yaml", "--operator-manifests=my operator.yaml", "--node-image=node:1"),
        *("--operator-arg=--a=b c", "--operator-arg=-v", "--kind-config=kind.yaml"),
    )
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path / "elsewhere")
    assert dataclasses.replace(from_pytest(*first.rerun_args()), reports=first.reports) == first


@either_way
@pytest.mark.parametrize("table", ["tool.pytest.ini_options", "tool.pytest"])
def test_the_manuals_pyproject_section(read, table, tmp_path, monkeypatch):
    section = re.search(r"```toml\n(.*?)```", (ROOT / "docs/options.md").read_text(), re.S)[1]
    (tmp_path / "pyproject.toml").write_text(section.replace("tool.pytest.ini_options", table))
    (tmp_path / "below").mkdir()
    monkeypatch.chdir(tmp_path / "below")
    found = read()
    assert (found.cpus, found.etcd_version, found.allow_inconclusive) == (1, "v3.6.18", True)
    assert found.operator_args == ("--debounce=1s",)
    assert found.reports == tmp_path / "build/reports"
    assert read("--stress-cpus=3").cpus == 3


@either_way
@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[tool.pytest]\nstress_cpus = 0", r"stress_cpus in .*pyproject\.toml is `0`"),
        ("[tool.pytest]\nstress_cpus = [1]", "expected one value"),
        ("[tool.pytest]\nstress_keep = 'maybe'", "true or false"),
        ("[tool.pytest]\nstress_operator_arg = 1", "list of strings"),
        ("[tool.pytest.ini_options]\nstress-cpus = 1", "did you mean `stress_cpus`"),
        ("[tool.etcd-stress]\ncpus = 1", "is not read"),
    ],
)
def test_a_mistake_in_pyproject_is_named(read, text, message, tmp_path):
    (tmp_path / "pyproject.toml").write_text(text)
    with pytest.raises(StressError, match=message):
        read()


def test_the_manual_lists_every_option():
    manual = (ROOT / "docs/options.md").read_text()
    assert re.findall(r"^\| `(--[\w-]+)", manual, re.M) == [o.flag for o in options.OPTIONS]


def test_declaring_options_needs_only_the_standard_library():
    command = [sys.executable, "-S", "-c", "import stress.config.options"]
    assert subprocess.run(command, cwd=ROOT, check=False).returncode == 0


CONFIG_FILES = {
    "pytest.toml": "[pytest]\nstress_seed = {}",
    ".pytest.toml": "[pytest]\nstress_seed = {}",
    "pytest.ini": "[pytest]\nstress_seed = {}",
    ".pytest.ini": "[pytest]\nstress_seed = {}",
    "pyproject.toml": "[tool.pytest.ini_options]\nstress_seed = {}",
    "tox.ini": "[pytest]\nstress_seed = {}",
    "setup.cfg": "[tool:pytest]\nstress_seed = {}",
}


@either_way
def test_config_files_count_in_pytests_order(read, tmp_path, monkeypatch):
    for seed, (name, text) in enumerate(CONFIG_FILES.items()):
        (tmp_path / name).write_text(text.format(seed))
    (tmp_path / "below").mkdir()
    (tmp_path / "below/pyproject.toml").write_text("[project]")
    (tmp_path / "below/tox.ini").write_text("[tox]")
    monkeypatch.chdir(tmp_path / "below")
    for seed, name in enumerate(CONFIG_FILES):
        assert read().seed == seed
        (tmp_path / name).unlink()


@either_way
def test_an_ini_file_gives_lists_and_its_misspelt_key_is_refused(read, tmp_path):
    (tmp_path / "tox.ini").write_text("[pytest]\nstress_operator_arg =\n  -a\n  --b=c d\n")
    assert read().operator_args == ("-a", "--b=c d")
    (tmp_path / "tox.ini").write_text("[pytest]\nstress_targt = etcd-io")
    with pytest.raises(StressError, match="did you mean `stress_target`"):
        read()


@either_way
def test_a_target_in_a_file_that_pytest_passes_over_is_refused(read, tmp_path):
    (tmp_path / "pytest.ini").touch()
    (tmp_path / "pyproject.toml").write_text("[tool.pytest]\nstress_target = 'etcd-io'")
    with pytest.raises(StressError, match=r"pyproject.toml has no effect.*pytest.ini"):
        read()
    assert read("--stress-target=reference").target.name == "reference"


@pytest.mark.parametrize("flag", ["--lf", "--sw"])
def test_a_shard_cannot_depend_on_the_last_run(flag):
    with pytest.raises(StressError, match="leave out --stress-shard"):
        from_pytest(flag, "--stress-shard=1/2")


@either_way
@pytest.mark.parametrize(("text", "seconds"), [("90s", 90), ("1.5 Min", 90), ("8h", 28800)])
def test_the_soak_and_no_proxy_are_read_and_repeated(read, text, seconds):
    assert (read().soak_s, read().proxy) == (120, True)
    again = read(*read(f"--stress-soak={text}", "--stress-no-proxy").rerun_args())
    assert (again.soak_s, again.proxy) == (seconds, False)


@pytest.mark.parametrize("text", ["90", "0s", "-1m", "1e3s", "1,5m", "long"])
def test_a_soak_needs_a_length_and_a_unit(text):
    with pytest.raises(StressError, match=r"soak.*like 90s"):
        from_cli(f"--stress-soak={text}")
