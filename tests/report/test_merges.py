"""Saved runs that are partial, repeated or damaged never read as a clean whole."""

import shutil

import pytest

from stress.pytest_run import outcomes
from stress.record.run_folder import RunFolder
from stress.report.commands import check, compare, report
from tests.report.saved_runs import STARTED, frozen, healthy, new_run, save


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


def night(folder, number, story=healthy):
    run = new_run(folder / f"night-{number}")
    save(run, "a", story(), started=STARTED + number)
    return run.path


def merged_into(folder, *runs):
    assert report(list(runs), folder) == 0
    return folder


def test_a_pass_does_not_replace_the_evidence_of_a_failure_in_a_merge_of_merges(tmp_path):
    inner = merged_into(tmp_path / "inner", night(tmp_path, 1, frozen), night(tmp_path, 2))
    outer = merged_into(tmp_path / "outer", night(tmp_path, 3), inner)
    assert verdicts(outer) == ["pass", "fail", "pass"]
    assert len({result.id for result in RunFolder.open(outer).summary().scenarios}) == 3
    assert check(outer, False) == 1


@pytest.mark.parametrize("case", ["renamed", "nested", "overlapping"])
def test_a_result_counts_once_however_it_was_merged(tmp_path, capsys, case):
    one, two, three = (night(tmp_path, number) for number in (1, 2, 3))
    both = merged_into(tmp_path / "given/both", one, two)
    if case == "renamed":
        one.rename(tmp_path / "given/artifact")
        three.rename(tmp_path / "given/another")
    elif case == "nested":
        merged_into(tmp_path / "given/all", both, three)
        both.rename(tmp_path / "gone")
        one.rename(tmp_path / "given" / one.name)
    else:
        merged_into(tmp_path / "given/later", two, three)
    assert verdicts(merged_into(tmp_path / "again", tmp_path / "given")) == ["pass"] * 3
    capsys.readouterr()
    compare(tmp_path / "given", night(tmp_path, 4, frozen))
    assert "3 pass -> 1 fail" in capsys.readouterr().out


def test_a_run_that_was_killed_before_its_first_result_is_never_dropped(tmp_path):
    passed, killed = night(tmp_path, 1), new_run(tmp_path / "killed")
    with killed.edit() as summary:
        summary.duration_s = None
    namesake = killed.path.rename(tmp_path / passed.name)
    whole = merged_into(tmp_path / "whole", passed)
    partial = merged_into(tmp_path / "partial", whole, namesake)
    assert check(partial, False) == 1
    assert check(merged_into(tmp_path / "again", partial, passed), False) == 1


def test_an_earlier_partial_merge_beside_all_the_shards_spoils_nothing(tmp_path):
    shards = tmp_path / "shards"
    merged_into(shards / "early", shard(shards, "1/3"), shard(shards, "3/3"))
    shard(shards, "2/3")
    assert check(merged_into(tmp_path / "merged", shards), False) == 0


def test_a_merge_that_is_named_as_a_source_is_not_lost_in_its_own_replacement(tmp_path):
    failed, passed = night(tmp_path, 1, frozen), night(tmp_path, 2)
    merged = merged_into(tmp_path / "all", failed)
    assert report([merged, passed], merged) == 2
    assert verdicts(merged_into(merged, merged, failed, passed)) == ["fail", "pass"]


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


def test_compare_counts_a_file_that_b_could_not_collect(tmp_path, capsys):
    a, b = new_run(tmp_path / "a"), new_run(tmp_path / "b")
    for run in (a, b):
        save(run, "kept", healthy())
    save(a, "lost", healthy())
    outcomes.add_other(b, "test_y.py", outcomes.finding("collection", "inconclusive", "no module"))
    assert compare(a.path, b.path) == 1
    assert "not run -> 1 inconclusive" in capsys.readouterr().out
