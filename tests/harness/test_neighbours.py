"""Projects that have the package installed and don't use it, or use it beside other plugins."""

import pytest

from tests.harness.project import SCENARIO

THEIR_TEST = "from stress{module} import VALUE\n\ndef test_it():\n    assert VALUE == 1\n"
THEIR_PLUGIN = "import pytest\n\n@pytest.fixture\ndef etcd():\n    return 'theirs'\n"
LAYOUTS = {
    "module": {"stress.py": "VALUE = 1", "test_it.py": THEIR_TEST.format(module="")},
    "package of tests": {
        "tests/stress/__init__.py": "VALUE = 1",
        "tests/stress/test_it.py": THEIR_TEST.format(module=""),
    },
    "plain folder": {
        "tests/stress/helpers.py": "VALUE = 1",
        "tests/test_it.py": THEIR_TEST.format(module=".helpers"),
    },
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_projects_own_stress_is_left_alone(project, layout):
    project.write(LAYOUTS[layout])
    output = project.run("python -m pytest -W error")
    assert "1 passed" in output
    assert "etcd-stress:" not in output


def test_a_scenario_beside_a_projects_own_stress_says_what_to_do(project):
    project.write({"tests/stress/__init__.py": "", "tests/stress/test_it.py": SCENARIO})
    assert "give the folder above it an __init__.py" in project.run("pytest", expect=4)
    project.write({"tests/__init__.py": ""})
    project.run("pytest")
    assert list(project.ran) == ["tests/stress/test_it.py::test_same"]


@pytest.mark.parametrize("words", ["-p theirs", "-p etcd-stress -p theirs"])
def test_another_plugins_fixture_wins_whichever_loads_first(project, words):
    test = "def test_it(etcd):\n    assert etcd == 'theirs'\n"
    project.write({"theirs.py": THEIR_PLUGIN, "test_it.py": test})
    assert "1 passed" in project.run(f"python -m pytest {words}")


def test_our_fixture_can_be_extended_under_its_own_name(project):
    extended = "import pytest\n\n@pytest.fixture\ndef etcd(etcd):\n    return etcd\n"
    project.write({"conftest.py": extended, "test_it.py": SCENARIO})
    project.run("pytest")
    assert list(project.ran) == ["test_it.py::test_same"]


def test_asking_for_the_fixture_too_late_says_what_to_do_beside_a_scenario_too(project):
    late = "def test_late(request):\n    request.getfixturevalue('etcd')\n"
    project.write({"test_it.py": SCENARIO + late})
    assert "name `etcd` as an argument" in project.run("pytest", expect=1)


def test_importing_our_fixture_chooses_it(project):
    test = f"from stress.plugin import etcd_fixture\n{SCENARIO}"
    project.write({"theirs.py": THEIR_PLUGIN, "test_it.py": test})
    project.run("python -m pytest -p theirs")
    assert list(project.ran) == ["test_it.py::test_same"]


@pytest.mark.parametrize("words", ["", "--disable-plugin-autoload", "-p no:etcd-stress"])
def test_the_plugin_also_loads_as_stress_plugin(project, words):
    project.write({"test_it.py": SCENARIO})
    project.run(f"pytest {words} -p stress.plugin --stress-seed=1")
    assert list(project.ran) == ["test_it.py::test_same"]


def test_the_plugin_can_be_turned_off(project):
    project.write({"test_it.py": SCENARIO})
    assert "fixture 'etcd' not found" in project.run("pytest -p no:etcd-stress", expect=1)
