import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from stress.record import FORMAT, RecordError
from stress.record.run_folder import RunFolder
from stress.record.summary import CheckResult, ScenarioResult, Summary


@pytest.fixture
def run(tmp_path):
    return RunFolder.create(tmp_path / "reports", Summary(environment={"cpus": 2, "etcd": "3.6"}))


def scenario(id, **fields):
    return ScenarioResult(id=id, tier=1, verdict="pass", **fields)


def test_runs_get_names_that_sort_by_age_and_latest_follows(tmp_path):
    paths = [RunFolder.create(tmp_path, Summary()).path for _ in range(20)]
    assert sorted(set(paths)) == paths
    assert RunFolder.open(tmp_path / "latest").path == paths[-1]


def test_an_end_counts_from_the_start_unless_a_resumed_run_names_another(tmp_path):
    run = RunFolder.create(tmp_path, Summary(started=time.time() - 1000))
    run.mark_ended()
    assert run.summary().duration_s == pytest.approx(1000, abs=60)
    run.mark_ended(since=time.time() - 100)
    assert run.summary().duration_s == pytest.approx(100, abs=60)


def test_runs_that_start_together_do_not_collide(tmp_path):
    with ThreadPoolExecutor(8) as pool:
        runs = list(
            pool.map(lambda n: RunFolder.create(tmp_path, Summary(command=str(n))), range(40))
        )
    assert [run.summary().command for run in runs] == [str(n) for n in range(40)]


def test_latest_survives_a_move_of_the_reports_folder(run, tmp_path):
    moved = run.path.parent.rename(tmp_path / "moved")
    assert RunFolder.open(moved / "latest").path.name == run.path.name


def test_a_real_folder_named_latest_makes_way_and_is_kept(tmp_path):
    RunFolder.create_at(tmp_path / "latest", Summary(command="restored"))
    run = RunFolder.create(tmp_path, Summary())
    assert RunFolder.open(tmp_path / "latest") == run
    assert RunFolder.open(tmp_path / f"before-{run.path.name}").summary().command == "restored"


def test_a_scenario_reads_back_as_it_was_put(run):
    check = CheckResult(name="gaps", verdict="fail", detail="é \udc80 \x00", t=1.5, known="why")
    result = scenario("a", checks=[check], metrics={"x": 1.5, "y": None}, folder="a")
    run.put(result)
    assert RunFolder.open(run.path).summary().scenarios == [result]


def test_a_figure_that_is_not_a_number_is_saved_as_unmeasured(run):
    run.put(scenario("a", metrics={"x": float("nan")}))
    saved = json.loads((run.path / "summary.json").read_text())
    assert saved["scenarios"][0]["metrics"] == {"x": None}


def test_a_count_stays_a_whole_number_through_later_edits(run):
    run.put(scenario("a", metrics={"acked_writes": 254}))
    run.put(scenario("b"))
    assert '"acked_writes": 254\n' in (run.path / "summary.json").read_text()


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (None, "is not a run"),
        ('{"format": 1, "scen', "cannot be read"),
        ("[]", "names no format"),
        (json.dumps({"format": FORMAT + 1}), "Upgrade"),
        ('{"format": 1, "scenarios": [{"id": "a", "tier": 1, "verdict": "ok"}]}', "0.verdict"),
    ],
)
def test_an_unreadable_run_says_why(tmp_path, text, complaint):
    if text is not None:
        (tmp_path / "summary.json").write_text(text)
    with pytest.raises(RecordError, match=complaint):
        RunFolder.open(tmp_path)


def test_unknown_fields_are_ignored(tmp_path):
    scenarios = [{"id": "a", "tier": 1, "verdict": "pass", "new": 1}]
    (tmp_path / "summary.json").write_text(
        json.dumps({"format": 1, "new": 1, "scenarios": scenarios})
    )
    assert RunFolder.open(tmp_path).summary().scenarios == [scenario("a")]


def test_an_edit_that_raises_saves_nothing(run):
    def edit():
        with run.edit() as summary:
            summary.command = "half done"
            raise KeyError

    with pytest.raises(KeyError):
        edit()
    assert run.summary().command == ""


def test_edits_from_several_processes_all_land(run):
    script = (
        "import sys, pathlib\n"
        "from stress.record.run_folder import RunFolder\n"
        "run = RunFolder.open(pathlib.Path(sys.argv[1]))\n"
        "print(flush=True); input()\n"
        "for n in range(30):\n"
        "    with run.edit() as summary:\n"
        "        summary.warnings.append(f'{sys.argv[2]}{n}')\n"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    workers = [subprocess.Popen([sys.executable, "-c", script, run.path, n], **pipes) for n in "ab"]
    for worker in workers:
        worker.stdout.readline()
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda worker: worker.communicate(b"\n", timeout=60), workers))
    assert len(set(run.summary().warnings)) == 60


def test_any_id_gets_a_folder_of_its_own_inside_the_run(run):
    ids = ["", "..", "a.py::t[../../x]", "a.py::t[a/b]", "a.py::t[a:b]", "b.py::t[a:b]", "t", "T"]
    ids += ["x" * 999, "x" * 998, "\x00\udc80", "summary.json"]
    folders = [run.scenario_folder(id) for id in ids]
    assert len({folder.name.lower() for folder in folders}) == len(ids)
    assert all(folder.is_dir() and folder.parent == run.path for folder in folders)
    assert run.scenario_folder("tiers/a.py::test_grow[3-7]").name.startswith("test_grow-3-7-")


def test_a_scenario_put_without_a_folder_gets_its_own(run):
    run.put(scenario("a"))
    (stored,) = run.summary().scenarios
    assert run.events_path(stored) == run.scenario_folder("a") / "events.jsonl"


@pytest.mark.parametrize("folder", ["..", "../other", "a/../..", "link", "\x00", "{outside}"])
def test_a_folder_may_not_lead_out_of_the_run(run, tmp_path, folder):
    (run.path / "link").symlink_to(tmp_path)
    with pytest.raises(RecordError):
        run.events_path(scenario("a", folder=folder.format(outside=tmp_path)))


def test_overlaps_are_corrected_as_scenarios_end(run):
    def overlaps():
        return {result.id: result.overlapped for result in run.summary().scenarios}

    run.put(scenario("a", started=100))
    run.put(scenario("b", started=105, duration_s=10))
    run.put(scenario("c", started=115, duration_s=1))
    run.put(scenario("never began"))
    assert overlaps() == {"a": ["b", "c"], "b": ["a"], "c": ["a"], "never began": []}
    run.put(scenario("a", started=100, duration_s=6))
    assert overlaps() == {"a": ["b"], "b": ["a"], "c": [], "never began": []}
