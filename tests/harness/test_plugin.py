"""The installed plugin, in pytest processes of their own."""

import os
import subprocess
import sys

import pytest

SCENARIO = "def test_scenario(etcd):\n    etcd.create(1)\n"
UNRELATED = """
import pytest

def test_plain():
    assert True

class TestOwnFixture:
    @pytest.fixture
    def etcd(self):
        return "theirs"

    def test_it(self, etcd):
        assert etcd == "theirs"
"""
# Written at exit, so that what the plugin does at the end of a run counts too.
SPY = """
import atexit, pathlib, sys

started = []
STARTS = ("subprocess.Popen", "os.fork", "os.posix_spawn", "socket.connect")
sys.addaudithook(lambda event, _: started.append(event) if event in STARTS else None)
atexit.register(lambda: pathlib.Path("seen").write_text(" ".join([*started, *sys.modules])))
"""


@pytest.fixture
def run_pytest(tmp_path):
    """Run one test file, and require that no cache, report or temporary folder is left."""

    def run(source, *args):
        project, temporary = tmp_path / "project", tmp_path / "tmp"
        project.mkdir()
        temporary.mkdir()
        (project / "pytest.ini").touch()
        (project / "conftest.py").write_text(SPY)
        (project / "test_it.py").write_text(source)
        plugins = ["-p", "etcd-stress", "-p", "no:cacheprovider"]
        done = subprocess.run(
            [sys.executable, "-m", "pytest", "--assert=plain", *plugins, *args],
            cwd=project,
            env={**os.environ, "TMPDIR": str(temporary), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=120,
            check=False,
        )
        assert {path.name for path in tmp_path.iterdir()} == {"project", "tmp"}, done.stdout
        assert not (project / "reports").exists()
        assert not list(temporary.iterdir())
        return done.returncode, done.stdout, set((project / "seen").read_text().split())

    return run


def test_an_unrelated_run_imports_no_client_and_starts_nothing(run_pytest):
    status, output, seen = run_pytest(UNRELATED)
    assert status == pytest.ExitCode.OK, output
    assert "2 passed" in output
    assert "pytest_etcd_stress.plugin" in seen
    assert not seen & {
        "docker",
        "kubernetes",
        "grpc",
        "aiohttp",
        "pydantic",
        "stress",
    }
    assert not seen & {"subprocess.Popen", "os.fork", "os.posix_spawn", "socket.connect"}


def test_a_bad_option_is_a_usage_error_before_anything_starts(run_pytest):
    status, output, seen = run_pytest(SCENARIO, "--stress-cpus=0")
    assert status == pytest.ExitCode.USAGE_ERROR, output
    assert "--stress-cpus is `0`" in output
    assert "Traceback" not in output
    assert not seen & {"docker", "subprocess.Popen"}


def test_listing_scenarios_starts_nothing(run_pytest):
    status, output, seen = run_pytest(SCENARIO, "--collect-only")
    assert status == pytest.ExitCode.OK, output
    assert "test_scenario" in output
    assert not seen & {"docker", "subprocess.Popen"}


def test_an_options_path_does_not_move_pytests_root(tmp_path):
    project, elsewhere = tmp_path / "project", tmp_path / "elsewhere"
    project.mkdir()
    elsewhere.mkdir()
    (project / "pytest.ini").write_text("[pytest]\npython_functions = check_*\n")
    (project / "test_it.py").write_text("def check_plain():\n    assert True\n")
    command = [sys.executable, "-m", "pytest", "--stress-reports", elsewhere]
    assert "1 passed" in subprocess.check_output(command, cwd=project, text=True)
