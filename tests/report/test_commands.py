import shutil
from dataclasses import replace

import pytest

from stress.record import events as ev
from stress.record.run_folder import RunFolder
from stress.record.summary import CheckResult, ScenarioResult
from stress.report.commands import check, compare, report
from tests.report.saved_runs import frozen, healthy, new_run, save, save_cut_short


@pytest.fixture
def run(tmp_path):
    return new_run(tmp_path / "reports")


def snapshot(folder):
    return {p: (p.stat().st_mtime_ns, p.is_file() and p.read_bytes()) for p in folder.rglob("*")}


def test_check_passes_a_good_run_and_changes_no_file(run, capsys):
    save(run, "a", healthy())
    before = snapshot(run.path)
    assert check(run.path.parent / "latest", False) == 0
    assert "1 passed" in capsys.readouterr().out
    assert snapshot(run.path) == before


def test_check_believes_the_events_and_not_the_stored_verdict(run, capsys):
    stored = [CheckResult(name="write-gap", verdict="pass", detail="")]
    save(run, "a", frozen(), verdict="pass", checks=stored)
    assert check(run.path, True) == 1
    out = capsys.readouterr().out
    assert 'write-gap failed at 17.00s during "scale to 4"' in out
    assert "note: a: the verdict was pass, and is now fail" in out
    assert "note: a: write-gap was pass, and is now fail" in out


def test_check_keeps_known_marks(run, capsys):
    known = CheckResult(name="write-gap", verdict="fail", detail="", known="no transfer")
    save(run, "a", frozen(), verdict="pass", checks=[known])
    assert check(run.path, False) == 0
    assert "1 failed as expected" in capsys.readouterr().out


def test_a_stored_check_that_cannot_run_offline_still_counts(run, capsys):
    own = CheckResult(name="my-check", verdict="fail", detail="broke")
    save(run, "a", healthy(), verdict="fail", checks=[own])
    assert check(run.path, True) == 1
    assert "my-check cannot be run offline" in capsys.readouterr().out


@pytest.mark.parametrize("harm", ["cut short", "never judged", "missing", "damaged", "no end"])
def test_incomplete_evidence_is_inconclusive(run, harm):
    events = run.events_path(save(run, "a", healthy()))
    if harm == "cut short":
        save_cut_short(run, "a", healthy(), at=10)
    elif harm == "never judged":
        save(run, "a", healthy(), duration_s=None)
    elif harm == "missing":
        events.unlink()
    elif harm == "damaged":
        events.write_text(events.read_text() + "nonsense\n")
    else:
        with run.edit() as summary:
            summary.duration_s = None
    assert check(run.path, True) == 1  # nothing passed
    save(run, "b", healthy())
    assert (check(run.path, False), check(run.path, True)) == (1, int(harm == "no end"))


def test_losing_the_events_does_not_undo_a_failure(run):
    run.events_path(save(run, "a", frozen())).write_text("")
    assert check(run.path, True) == 1


def test_a_run_with_no_scenario_never_passes(run):
    assert check(run.path, True) == 1


def test_what_is_not_a_run_is_refused_with_a_reason(run, tmp_path, capsys):
    nowhere = tmp_path / "nowhere"
    assert [check(nowhere, False), report([nowhere], None), compare(run.path, nowhere)] == [2] * 3
    assert capsys.readouterr().err.count("such as reports/latest") == 3


def test_report_judges_a_scenario_cut_short_from_what_is_there(run):
    broke = ev.Expectation(t=5, name="own", verdict="fail", detail="seen before the kill")
    save_cut_short(run, "a", [*healthy(), broke], at=10)
    stored = run.summary()
    assert report([run.path], None) == 0
    for name in ("report.html", "summary.md", "junit.xml"):
        assert "seen before the kill" in (run.path / name).read_text()
    assert run.summary() == stored


def test_shards_merge_into_a_run_that_stands_alone(tmp_path):
    one, two = (new_run(tmp_path / "shards" / name, etcd=name) for name in ("3.5", "3.6"))
    save(one, "a", frozen())
    save(two, "a", healthy())
    save(two, "b", healthy())
    with one.edit() as summary:
        summary.skipped = {"tiers/test_x.py::test_b": "another shard's"}
    for _ in range(2):
        assert report([tmp_path / "shards"], tmp_path / "all") == 0
    shutil.rmtree(tmp_path / "shards")
    merged = RunFolder.open(tmp_path / "all").summary()
    assert [result.verdict for result in merged.scenarios] == ["fail", "pass", "pass"]
    assert merged.skipped == {}
    assert merged.warnings == ["the merged runs differ in etcd: 3.5 / 3.6"]
    assert (tmp_path / "all/report.html").read_text().count('class="timeline"') == 3


def test_a_merge_overwrites_nothing_but_an_earlier_merge(run, tmp_path):
    save(run, "a", healthy())
    other = new_run(tmp_path / "other")
    before = snapshot(tmp_path)
    for into in (other.path, run.path, run.path / "within", tmp_path):
        assert report([run.path], into) == 2
    assert snapshot(tmp_path) == before


def timed_runs(folder, *seconds, name="a", **environment):
    for started, each in enumerate(seconds):
        result = ScenarioResult(id=name, tier=1, verdict="pass", started=started, duration_s=60)
        new_run(folder, **environment).put(replace(result, metrics={"time_to_healthy_s": each}))
    return folder


def test_compare_shows_a_regression_with_its_n_and_spread(tmp_path, capsys):
    a = timed_runs(tmp_path / "a", 10, 10.5, 11)
    b = timed_runs(tmp_path / "b", 20, 21, 21, 22, cpus=1)
    assert compare(a, b) == 1
    out = capsys.readouterr().out
    assert "time_to_healthy_s: 10.5 (10 to 11, n=3) -> 21 (20 to 22, n=4), +100%" in out
    assert "differ in cpus" in out
    assert compare(b, a) == 0


def test_compare_says_when_it_cannot_tell(tmp_path, capsys):
    a = timed_runs(tmp_path / "a", 10)
    assert compare(a / "latest", timed_runs(tmp_path / "b", 30)) == 0
    assert "too few runs to tell" in capsys.readouterr().out
    assert compare(a, timed_runs(tmp_path / "c", 10, name="other")) == 2
    assert "Nothing was compared" in capsys.readouterr().out


def test_compare_counts_no_run_twice(tmp_path, capsys):
    reports = timed_runs(tmp_path / "reports", 10, 11, 12, 13)
    compare(reports, reports / "latest")
    assert "3 in A, 1 in B" in capsys.readouterr().out
    unpacked = shutil.copytree(reports, tmp_path / "unpacked")
    report([unpacked], unpacked / "merged")
    compare(unpacked, reports)
    assert "4 in A, 4 in B" in capsys.readouterr().out


def test_a_run_that_was_killed_between_scenarios_says_so_everywhere(run, tmp_path, capsys):
    save(run, "a", healthy())
    with run.edit() as summary:
        summary.duration_s = None
    report([run.path], None)
    for name in ("report.html", "summary.md"):
        assert (run.path / name).read_text().count("the run has no end") == 1
    assert 'errors="1"' in (run.path / "junit.xml").read_text()
    save(baseline := new_run(tmp_path / "baseline"), "a", healthy())
    compare(baseline.path, run.path)
    assert "in B: the run has no end" in capsys.readouterr().out


def test_a_run_with_no_scenario_is_no_pass_in_junit(run):
    report([run.path], None)
    assert 'message="no scenarios ran"' in (run.path / "junit.xml").read_text()


def test_compare_judges_every_repeat_in_a_merge(run, tmp_path, capsys):
    save(run, "a", healthy())
    for events in (healthy(), frozen()):
        save(new_run(tmp_path / "nights"), "a", events)
    report([tmp_path / "nights"], tmp_path / "all")
    assert compare(run.path, tmp_path / "all") == 1
    assert "1 pass -> 1 pass, 1 fail" in capsys.readouterr().out
