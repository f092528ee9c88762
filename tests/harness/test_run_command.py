"""`etcd-stress run`, installed, in a user's project."""

import pytest

from tests.harness.project import ROOT, SCENARIO

FIRST, SECOND = "tiers/test_first.py::test_same", "tiers/test_second.py::test_same"
ALONE = "tiers/test_first.py::test_alone"
TARGET = (ROOT / "stress/targets/builtin/reference.yaml").read_text()
MINE = TARGET.replace("name: reference", "name: mine", 1)
INI = "[pytest]\nstress_target = mine.yaml\n"


@pytest.mark.parametrize(
    ("name", "words"), [("pytest.ini", "-n 1"), ("other.ini", "-c ../other.ini")]
)
def test_the_configured_target_is_tested_and_named_in_the_header(project, name, words):
    project.write({name: INI, "mine.yaml": MINE, "below/file": ""})
    output = project.run(f"etcd-stress run {words}", within="below")
    assert f"etcd-stress: target mine ({project.folder}/mine.yaml)" in output
    assert list(project.ran) == [FIRST, SECOND, ALONE]
    assert all("mine.yaml" in rerun for rerun in project.ran.values())


def test_a_folders_own_config_counts_and_a_folder_with_none_takes_the_projects(project):
    outside = {"../outside/test_it.py": SCENARIO, "pytest.ini": INI, "mine.yaml": MINE}
    inner = {"e2e/test_it.py": SCENARIO, "e2e/pytest.ini": "[pytest]\nstress_target = reference"}
    project.write(outside | inner)
    assert "target reference" in project.run("etcd-stress run e2e")
    assert "target mine" in project.run("etcd-stress run ../outside")
    assert list(project.ran) == ["../outside/test_it.py::test_same"]


def test_last_failed_and_failed_first(project):
    project.write({"mine/test_it.py": SCENARIO})
    failing = f"{SECOND} mine/test_it.py::test_same"
    project.run("etcd-stress run mine tiers", failing, expect=1)
    project.run("etcd-stress run mine tiers --lf", failing, expect=1)
    assert set(project.ran) == set(failing.split())
    project.run("etcd-stress run --ff")
    assert list(project.ran) == [SECOND, FIRST, ALONE]


def test_stepwise_skips_only_what_has_run(project):
    project.run("etcd-stress run --sw", SECOND, expect=2)
    project.run("etcd-stress run --sw")
    assert list(project.ran) == [SECOND, ALONE]


@pytest.mark.parametrize("words", ["--ignore tiers/test_first.py", "--ignore-glob=*first*"])
def test_a_shipped_file_can_be_ignored(project, words):
    project.run(f"etcd-stress run {words}")
    assert list(project.ran) == [SECOND]


def test_paths_can_come_from_a_file(project):
    project.write({"mine/test_it.py": SCENARIO, "chosen": "mine\n@more\n", "more": SECOND})
    project.run("etcd-stress run @chosen")
    assert set(project.ran) == {"mine/test_it.py::test_same", SECOND}


def test_the_projects_names_for_tests_do_not_hide_the_shipped_scenarios(project):
    naming = "[pytest]\npython_files = check_*.py\npython_functions = check_*\n"
    project.write({"pytest.ini": naming, "mine/check_it.py": SCENARIO.replace("test_", "check_")})
    project.run("etcd-stress run tiers mine")
    assert set(project.ran) == {FIRST, SECOND, ALONE, "mine/check_it.py::check_same"}


def test_a_folder_of_ones_own_runs_alone_and_its_tests_stay_apart(project):
    names = ["mine/a/test_it.py", "mine/b/test_it.py"]
    project.write({"mine/a/helper.py": "", names[0]: f"import helper\n{SCENARIO}"})
    project.write({names[1]: f"{SCENARIO}\ndef test_only_here(etcd):\n    etcd.act()\n"})
    project.run("etcd-stress run mine")
    ids = [f"{name}::test_same" for name in names]
    assert list(project.ran) == [*ids, f"{names[1]}::test_only_here"]


def test_the_rerun_command_runs_one_scenario_with_the_users_plugin(project):
    project.write({"checks.py": "def pytest_report_header():\n    return 'with checks'\n"})
    project.run("etcd-stress run -p checks")
    rerun = project.ran[SECOND]
    assert rerun.startswith(f"etcd-stress run {SECOND} ")
    assert "with checks" in project.run(rerun)
    assert project.ran == {SECOND: rerun}


def test_the_projects_other_tests_and_names_do_not_reach_the_shipped_scenarios(project):
    project.write(
        {
            "pytest.ini": "[pytest]\ntestpaths = tests\naddopts = tests/test_unit.py\n",
            "conftest.py": "import pytest\n\n@pytest.fixture\ndef etcd():\n    return 'theirs'\n",
            "stress.py": "raise ImportError('theirs')",
            "tests/conftest.py": "import what_only_their_tests_need",
            "tests/test_unit.py": "",
        }
    )
    project.run("etcd-stress run -n 1")
    assert list(project.ran) == [FIRST, SECOND, ALONE]


def test_pytest_refuses_two_scenarios_with_one_id(project):
    project.write({"root/pytest.ini": "", "test_a.py": SCENARIO, "test_b.py": SCENARIO})
    output = project.run("pytest -c root/pytest.ini test_a.py test_b.py", expect=4)
    assert "both give the id" in output


def test_plain_pytest_names_the_default_target_once(project):
    project.write({"test_a.py": SCENARIO})
    for command in ("pytest", "pytest -q"):
        assert project.run(command).count("etcd-stress: target reference (the default)") == 1
