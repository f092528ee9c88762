import os
from types import SimpleNamespace

import pytest

from stress.cli import main
from stress.commands import prune


@pytest.fixture
def reports(tmp_path):
    names = [f"2027010{day}-020000-000" for day in range(1, 6)]
    for name in (*names, "example", "baseline/20260101-020000-000"):
        (tmp_path / name).mkdir(parents=True)
        (tmp_path / name / "summary.json").touch()
        if name != names[2]:  # that one is still being written
            os.utime(tmp_path / name / "summary.json", (0, 0))
    (tmp_path / "20260101-020000-000").mkdir()  # not a run
    (tmp_path / "latest").symlink_to(names[1])
    return tmp_path


def test_only_old_runs_go_and_a_dry_run_removes_none(reports, capsys):
    before = set(reports.rglob("*"))
    assert main(["prune", str(reports), "--keep", "1", "--dry-run"]) == 0
    assert "Would remove 2 runs" in capsys.readouterr().out
    assert set(reports.rglob("*")) == before
    assert main(["prune", str(reports), "--keep", "1"]) == 0
    gone = {path.relative_to(reports).parts[0] for path in before - set(reports.rglob("*"))}
    assert gone == {"20270101-020000-000", "20270104-020000-000"}


@pytest.mark.parametrize(("words", "said"), [([".", "--keep=0"], "at least 1"), (["no"], "folder")])
def test_bad_input_is_refused(reports, monkeypatch, capsys, words, said):
    monkeypatch.chdir(reports)
    assert main(["prune", *words]) == 2
    assert said in capsys.readouterr().err


def test_of_images_only_the_harnesss_own_older_builds_go():
    tags = ["etcd-stress/operator:a", "my/operator:a", "etcd-stress/etcd:a", "etcd-stress/etcd:b"]
    tags += ["my/operator:b", "etcd-stress/operator:b", "etcd-stress/observer:a"]
    listed = [{"Created": number, "RepoTags": [tag]} for number, tag in enumerate(tags)]
    removed = []
    client = SimpleNamespace(
        api=SimpleNamespace(images=lambda: [{"Created": 0, "RepoTags": None}, *reversed(listed)]),
        images=SimpleNamespace(remove=removed.append),
    )
    prune._prune_images(client, "Removed", dry_run=False)
    assert removed == ["etcd-stress/operator:a"]
