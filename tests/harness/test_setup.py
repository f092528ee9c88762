"""The virtual environment, the tools and the doctor, on machines unlike the developer's."""

import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

from stress.cluster import tools
from stress.commands import doctor
from stress.errors import StressError

SCRIPT = Path(__file__).parents[2] / "scripts/make-venv.sh"
PYTHON = """#!/bin/sh
case "$*" in
  *version_info*) [ {minor} -ge 11 ] ;;
  *sys.version*) echo 3.{minor} ;;
  *ensurepip*) {has_venv} ;;
  "-m venv --clear .venv") rm -rf .venv; mkdir -p .venv/bin
    cp "$0" .venv/bin/python; cp "$0" .venv/bin/pip ;;
  *) exit 1 ;;
esac
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Put a program on a PATH that holds little else."""
    folder = tmp_path / "bin"
    folder.mkdir()
    for name in ("sh", "rm", "mkdir", "cp"):
        (folder / name).symlink_to(shutil.which(name))
    monkeypatch.setenv("PATH", str(folder))
    monkeypatch.chdir(tmp_path)

    def write(name, text):
        (folder / name).write_text(text)
        (folder / name).chmod(0o755)

    return write


def python(minor, has_venv="true"):
    return PYTHON.format(minor=minor, has_venv=has_venv)


def make_venv(*named):
    """The version in .venv, or the complaint."""
    done = subprocess.run(["sh", SCRIPT, *named], capture_output=True, text=True)
    if done.returncode:
        return done.stderr
    return subprocess.check_output([".venv/bin/python", "sys.version"], text=True).strip()


def test_an_old_python_is_refused_or_passed_over(install):
    install("python3", python(9))
    assert "python3 is not Python 3.11 or later" in make_venv()
    assert not Path(".venv").exists()
    install("python3.12", python(12))
    assert make_venv() == "3.12"


def test_a_named_python_replaces_the_one_in_the_venv_and_then_stays(install):
    install("python3", python(11))
    install("mine", python(14))
    assert [make_venv(), make_venv("mine"), make_venv()] == ["3.11", "3.14", "3.14"]


def test_a_python_that_cannot_make_a_venv_names_the_package(install):
    install("python3", python(12, has_venv="false"))
    assert "install python3-venv" in make_venv()


@pytest.mark.parametrize(
    ("version", "taken"), [("1.32.9", False), ("1.33.0", True), ("1.36.1", True)]
)
def test_any_recent_kubectl_will_do(install, version, taken):
    install("kubectl", f"#!/bin/sh\necho 'Client Version: v{version}'\n")
    assert bool(tools.find_tool("kubectl")) is taken


def test_a_kubectl_that_cannot_be_fetched_is_only_mentioned(install, monkeypatch, capsys):
    def fetch(package):
        raise StressError("conda-forge has none")

    monkeypatch.setattr(tools, "fetch", fetch)
    assert tools.optional_kubectl() is None
    assert "without kubectl: conda-forge has none" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("kustomize", "existing", "state"),
    [(None, None, "note"), ("config", None, "missing"), (None, "cluster", "missing")],
)
def test_the_doctor_misses_kubectl_only_where_it_is_run(install, kustomize, existing, state):
    target = SimpleNamespace(install=SimpleNamespace(charts=[], kustomize=kustomize))
    found = doctor._tools(SimpleNamespace(target=target, existing=existing))
    assert [each.state for each in found if "kubectl" in each.text] == [state]


@pytest.mark.parametrize(
    ("instances", "nodes", "state"), [(128, 1, "ok"), (128, 3, "missing"), (512, 3, "ok")]
)
def test_several_nodes_need_more_inotify_instances(
    cache_root, monkeypatch, instances, nodes, state
):
    cache_root.mkdir()
    (cache_root / "setting").write_text(f"{instances}\n")
    monkeypatch.setattr(doctor, "INOTIFY_SETTING", cache_root / "setting")
    found = doctor._host(SimpleNamespace(kind_config={"nodes": [{}] * nodes}))
    assert [each.state for each in found if "inotify" in each.text] == [state]
