"""A user's project, and the package laid out as its wheel is, with scenarios that need nothing."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
TIERS = {
    "test_first.py": """
import pytest

@pytest.mark.tier3
def test_alone(etcd):
    etcd.act()

def test_same(etcd):
    etcd.act()
""",
    "test_second.py": "def test_same(etcd):\n    etcd.act()\n",
}
SCENARIO = TIERS["test_second.py"]
# In place of the two modules that would reach a cluster.
WORKER = """
import json, os
from contextlib import contextmanager
from types import SimpleNamespace

from stress.config.settings import Settings
from stress.pytest_run.rerun import rerun_command

class Worker:
    def __init__(self, config, *_):
        self.settings = Settings.from_pytest(config)

    @contextmanager
    def run_in_turn(self, item):
        def act():
            with open(os.environ["RAN"], "a") as file:
                print(item.nodeid, rerun_command(item, self.settings.rerun_args()), file=file)
            assert item.nodeid not in os.environ["FAILING"].split()

        yield SimpleNamespace(act=act)
"""
CONTROLLER = """
class RunController:
    def __init__(self, *_):
        pass

    def start(self):
        pass

    def note_failed_exit(self, how):
        pass
"""


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def install(site):
    for package in ("stress", "failpoints", "pytest_etcd_stress"):
        shutil.copytree(ROOT / package, site / package)
    shipped = site / "etcd_stress_shipped"
    shutil.copytree(ROOT / "charts", shipped / "charts")
    shutil.copy(ROOT / "kind-config.yaml", shipped)
    write(shipped / "tiers", TIERS | {"costs.json": "{}"})
    write(site / "stress/pytest_run", {"worker.py": WORKER, "controller.py": CONTROLLER})
    return site


class Project:
    def __init__(self, folder, site):
        self.folder, self.site = folder, site
        folder.mkdir()

    def write(self, files):
        write(self.folder, files)

    def run(self, command, failing="", within=".", expect=0):
        """Returns the output. `ran` then maps each scenario's id to its rerun command."""
        program, *words = shlex.split(command)
        log = self.folder.with_name("ran")
        log.write_text("")
        env = {"PYTHONPATH": str(self.site), "RAN": str(log), "FAILING": failing}
        env["PYTEST_ADDOPTS"] = "-p no:hypothesispytest --assert=plain"
        done = subprocess.run(
            [Path(sys.executable).with_name(program), *words],
            cwd=self.folder / within,
            env=os.environ | env,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=120,
            check=False,
        )
        assert done.returncode == expect, done.stdout
        self.ran = dict(line.split(" ", 1) for line in log.read_text().splitlines())
        return done.stdout
