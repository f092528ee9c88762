import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from stress.cluster import cache


def test_the_root_follows_our_variable_then_xdg_then_home(cache_root, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "xdg"))
    assert cache.root() == cache_root
    monkeypatch.delenv("ETCD_STRESS_CACHE")
    assert cache.root() == tmp_path / "xdg/etcd-stress"
    monkeypatch.delenv("XDG_CACHE_HOME")
    assert cache.root() == tmp_path / ".cache/etcd-stress"


def test_an_interrupted_fill_is_never_served_and_the_next_starts_clean(cache_root):
    def interrupted(folder):
        (folder / "half").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cache.folder("tools/kind-0.31.0", interrupted)
    assert not (cache_root / "tools/kind-0.31.0").exists()
    folder = cache.folder("tools/kind-0.31.0", lambda folder: (folder / "whole").touch())
    assert [path.name for path in folder.iterdir()] == ["whole"]


def test_callers_at_once_share_one_fill_and_all_see_it_whole():
    fills = []

    def fill(folder):
        fills.append(folder)
        time.sleep(0.05)
        (folder / "file").write_text("whole")

    with ThreadPoolExecutor(3) as pool:
        seen = pool.map(lambda _: (cache.folder("tool", fill) / "file").read_text(), range(3))
    assert list(seen) == ["whole"] * 3
    assert len(fills) == 1
