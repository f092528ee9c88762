"""Saved runs that are partial, repeated or damaged never read as a clean whole."""

import shutil

import pytest

from stress.record.run_folder import RunFolder
from stress.report.commands import check, compare, report
from tests.report.saved_runs import frozen, healthy, new_run, save


def shard(folder, part, story=healthy, field="shard", **environment):
    run = new_run(folder, **environment)
    save(run, f"of_{part[0]}", story())
    with run.edit() as summary:
        summary.command = f"pytest -m tier1 --stress-shard {part} -n 2"
        if field == "shard":
            summary.shard, summary.command = part, "pytest"
    return run.path


def verdicts(path):
    return [result.verdict for result in RunFolder.open(path).summary().scenarios]


@pytest.mark.parametrize("field", ["shard", "command"])
def test_a_merge_is_whole_only_with_every_shard(tmp_path, capsys, field):
    shards, merged = tmp_path / "shards", tmp_path / "merged"
    for part in ("1/3", "3/3"):
        shard(shards, part, field=field)
    report([shards], merged)
    assert "missing shard 2/3" in capsys.readouterr().out
    for name in ("summary.md", "report.html", "junit.xml"):
        assert "missing shard 2/3" in (merged / name).read_text()
    assert 'errors="1"' in (merged / "junit.xml").read_text()
    assert check(merged, False) == 1

    shard(shards, "2/3", field=field)
    report([shards], merged)
    assert RunFolder.open(merged).summary().warnings == []
    assert check(merged, False) == 0


@pytest.mark.parametrize("key", ["target", "profile", "etcd"])
def test_a_shard_that_tested_something_else_stands_in_for_no_other(tmp_path, capsys, key):
    shards, merged = tmp_path / "shards", tmp_path / "merged"
    for part, value in (("1/2", "a"), ("2/2", "a"), ("1/2", "b")):
        shard(shards, part, **{key: value})
    report([shards], merged)
    assert f"missing shard 2/2 with {key}=b\n" in capsys.readouterr().out
    assert check(merged, False) == 1

    shard(shards, "2/2", **{key: "b"}, machine="another")
    report([shards], merged)
    assert "2 times" not in (merged / "summary.md").read_text()
    assert check(merged, False) == 0


def test_a_copy_of_a_shard_counts_once_and_stands_in_for_no_other(tmp_path):
    first = shard(tmp_path / "shards", "1/2")
    copy = shutil.copytree(first, tmp_path / "copy")
    report([first, copy, first], tmp_path / "merged")
    assert verdicts(tmp_path / "merged") == ["pass"]
    assert check(tmp_path / "merged", False) == 1


def test_a_shard_beside_a_merge_that_holds_it_counts_once(tmp_path):
    first, second = (shard(tmp_path / "shards", part) for part in ("1/2", "2/2"))
    report([first, second], tmp_path / "merged")
    report([tmp_path / "merged", first], tmp_path / "again")
    assert verdicts(tmp_path / "again") == ["pass", "pass"]
    assert check(tmp_path / "again", False) == 0


def test_a_shard_that_ran_again_keeps_its_failure(tmp_path):
    for part, story in (("1/2", frozen), ("1/2", healthy), ("2/2", healthy)):
        shard(tmp_path / "shards", part, story)
    report([tmp_path / "shards"], tmp_path / "merged")
    assert verdicts(tmp_path / "merged") == ["fail", "pass", "pass"]
    assert "shard 1/2 ran 2 times" in (tmp_path / "merged/summary.md").read_text()


@pytest.mark.parametrize("harm", ["at a line", "in a line", "gone"])
def test_report_gives_no_pass_on_events_that_are_cut_short(tmp_path, capsys, harm):
    run = new_run(tmp_path)
    events = run.events_path(save(run, "a", healthy()))
    half = "".join(events.read_text().splitlines(keepends=True)[:50])
    events.write_text(half if harm == "at a line" else half[:-9])
    if harm == "gone":
        events.unlink()
    report([run.path], None)
    assert ": 1 inconclusive in" in capsys.readouterr().out
    assert 'errors="1"' in (run.path / "junit.xml").read_text()


@pytest.mark.parametrize(("story", "status"), [(healthy, 0), (frozen, 1)])
def test_compare_counts_a_failure_that_only_b_ran(tmp_path, capsys, story, status):
    a, b = new_run(tmp_path / "a"), new_run(tmp_path / "b")
    for run in (a, b):
        save(run, "old", healthy())
    save(b, "new", story())
    assert compare(a.path, b.path) == status
    assert ("not run -> 1 fail" in capsys.readouterr().out) == bool(status)
    assert compare(b.path, a.path) == 0
