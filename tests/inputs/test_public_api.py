"""What users may import and call is what docs/scenarios.md lists."""

import re
import subprocess
import sys
from importlib import import_module

import pytest

from stress.scenario import Cluster, Operator, Scenario
from tests import manual

PAGE = (manual.DOCS / "scenarios.md").read_text()


@pytest.mark.parametrize("module", ["stress.scenario", "stress.checks", "stress.model"])
def test_a_module_exports_what_the_manual_lists(module):
    rows = re.findall(rf"^\| `{module}` \| (.*?) \|", PAGE, re.M)
    listed = re.findall(r"`(\w+)`", " ".join(rows))
    assert sorted(listed) == sorted(import_module(module).__all__)


def test_every_verb_in_the_manual_exists():
    first_cells = re.findall(r"^\| (`.*?) \|", PAGE.partition("## Verbs")[2], re.M)
    verbs = set(re.findall(r"(\w+)\(", " ".join(first_cells)))
    assert {"create", "partition", "crash_at", "presume"} <= verbs
    assert verbs <= {*dir(Scenario), *dir(Cluster), *dir(Operator)}


def test_the_guides_examples_are_typed_and_a_mistake_is_caught(tmp_path):
    manual.write_files_of_the_guide(tmp_path)
    right = (tmp_path / "test_mine.py").read_text()
    (tmp_path / "wrong.py").write_text(right.replace("create(3)", 'create("3")'))
    command = [sys.executable, "-m", "mypy", "--no-error-summary", *tmp_path.glob("*.py")]
    done = subprocess.run(command, cwd=manual.DOCS.parent, text=True, capture_output=True)
    (error,) = done.stdout.splitlines()
    assert re.search(r"wrong\.py.*arg-type", error)
