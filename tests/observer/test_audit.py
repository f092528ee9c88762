"""The audit on real etcd."""

import pytest

from stress.observer import audit
from stress.observer.watcher import PREFIX
from stress.record.events import Contents, Hash
from tests.observer.real_etcd import PATIENCE_S

PAGE_KEYS = 4


@pytest.fixture(autouse=True)
def patience(monkeypatch):
    monkeypatch.setattr(audit, "PAGE_PATIENCE_S", PATIENCE_S)
    monkeypatch.setattr(audit, "LAGGARD_PATIENCE_S", PATIENCE_S)


def fill(etcd, count):
    values = {f"once/{number}": f"value {number}" for number in range(count)}
    for key, value in values.items():
        etcd.put(PREFIX + key, value)
    return values


def run_audit(observed):
    largest_value = audit.PAGE_BYTES // PAGE_KEYS
    observed.run(audit.audit(observed.watcher, observed.recorder, largest_value))
    return observed.events(Contents)


def joined(pages):
    return {key: value for page in pages for key, value in page.values.items()}


@pytest.mark.parametrize(("count", "sizes"), [(0, [0]), (8, [4, 4, 0]), (9, [4, 4, 1])])
def test_all_pages_are_of_one_revision_whatever_is_written_meanwhile(etcd, observed, count, sizes):
    observed.start(1)
    values = fill(etcd, count)
    for neighbour in ("/etcd-stress", "/etcd-stress0"):
        etcd.put(neighbour, "not the load's")
    revision = etcd.revision()

    def meddle():
        etcd.delete(PREFIX + "once/7")
        etcd.put(PREFIX + "once/6", "changed")
        etcd.put(PREFIX + "once/later", "new")

    observed.reader.on_drain = meddle
    pages = run_audit(observed)

    assert [len(page.values) for page in pages] == sizes
    assert [page.last for page in pages] == [False] * (len(sizes) - 1) + [True]
    assert {page.revision for page in pages} == {revision}
    assert joined(pages) == values


def test_a_deleted_key_is_missing(etcd, observed):
    observed.start(1)
    values = fill(etcd, 6)
    etcd.delete(PREFIX + "once/4")

    pages = run_audit(observed)

    assert values.keys() - joined(pages).keys() == {"once/4"}
    assert pages[-1].last


def test_each_member_is_hashed_at_the_revision_of_the_pages(etcd, observed):
    servers = observed.start(3)
    fill(etcd, 5)
    observed.reader.on_drain = lambda: etcd.put("later", "changes the newest hash")

    revision = run_audit(observed)[-1].revision

    hashes = {each.pod: (each.revision, each.hash, each.error) for each in observed.events(Hash)}
    true_hash = servers[0].hash(revision)
    assert hashes == {server.name: (revision, true_hash, "") for server in servers}
    assert true_hash != etcd.leader().hash(0)


def test_a_dead_member_gives_an_error_for_a_hash(etcd, observed, monkeypatch):
    monkeypatch.setattr(audit, "LAGGARD_PATIENCE_S", 0.2)
    servers = observed.start(3)
    values = fill(etcd, 5)
    dead = servers[0]  # the first in the rotation
    etcd.move_leader(servers[1])
    dead.kill()

    assert joined(run_audit(observed)) == values

    hashes = {each.pod: each for each in observed.events(Hash)}
    assert hashes.keys() == {server.name for server in servers}
    assert hashes[dead.name].hash is None
    assert hashes[dead.name].error.startswith("UNAVAILABLE")


@pytest.mark.parametrize("pages_with_quorum", [0, 1])
def test_there_is_no_last_page_without_quorum(etcd, observed, monkeypatch, pages_with_quorum):
    _survivor, other = observed.start(2)
    fill(etcd, 5)

    def lose_quorum():
        other.kill()
        monkeypatch.setattr(audit, "PAGE_PATIENCE_S", 0.6)
        monkeypatch.setattr(audit, "REQUEST_TIMEOUT_S", 0.3)

    if pages_with_quorum:
        observed.reader.on_drain = lose_quorum
    else:
        lose_quorum()

    assert [page.last for page in run_audit(observed)] == [False] * pages_with_quorum
    assert observed.events(Hash) == []
