"""Alarms, compaction and auth, on real etcd."""

import pytest

from stress.observer import administration
from stress.observer.administration import Administrator
from stress.observer.wire import CallRefused
from stress.record.events import Op
from tests.observer.real_etcd import NoAnswer


@pytest.fixture
def do(observed):
    return lambda action, pod="etcd-0": observed.run(
        Administrator(observed.watcher).do(action, pod)
    )


def alarms(observed):
    return [status.alarms for status in observed.view().statuses.values()]


def test_an_outgrown_quota_shows_on_every_member_and_can_be_undone(etcd, observed, do):
    etcd.flags["quota-backend-bytes"] = 2_000_000
    servers = observed.start(3)
    do("outgrow the quota")
    observed.until(lambda: alarms(observed) == [["NOSPACE"]] * 3)
    with pytest.raises(NoAnswer, match="space exceeded"):
        servers[1].ask("kv/put", key="YQ==")
    do("drop the ballast")
    for server in servers:
        do("compact", server.name)
        do("defragment", server.name)
    do("clear alarms")
    etcd.put("a", "b")
    observed.until(lambda: alarms(observed) == [[]] * 3)
    assert max(int(each.ask("maintenance/status")["dbSize"]) for each in servers) < 500_000


def test_a_quota_that_is_out_of_reach_is_refused_with_the_fix(observed, do, monkeypatch):
    monkeypatch.setattr(administration, "MOST_BALLAST_BYTES", 1 << 20)
    observed.start(1)
    with pytest.raises(CallRefused, match="lower --quota-backend-bytes"):
        do("outgrow the quota")


def test_the_load_goes_on_with_auth_on_and_off_and_after_a_restart(etcd, observed, do):
    def is_served():
        since = observed.recorder.now()
        return observed.until(
            lambda: any(op.t > since and op.outcome == "ok" for op in observed.events(Op))
        )

    etcd.flags["bcrypt-cost"] = 4
    (server,) = observed.start(1)
    observed.run(observed.load.start())
    do("enable auth")
    with pytest.raises(NoAnswer, match="user name is empty"):
        server.ask("kv/range", key="YQ==")
    assert is_served()
    server.kill()  # which forgets its tokens
    server.start()
    assert is_served()
    do("disable auth")
    assert is_served()
    assert server.ask("kv/range", key="YQ==")
    do("enable auth")
    assert is_served()
