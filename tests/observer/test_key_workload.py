"""The load on real etcd: what it records must be what etcd holds."""

import pytest

from stress.observer.watcher import PREFIX
from stress.observer.workloads import keys
from stress.observer.workloads.values import digest
from stress.record.events import Load, Op
from tests.observer.real_etcd import PATIENCE_S

PERIOD_S = 0.05


def writes(observed, outcome=None, since=-1.0):
    """In the order of sending."""
    found = [op for op in observed.events(Op) if op.kind != "get" and op.t > since]
    return sorted((op for op in found if outcome in (None, op.outcome)), key=lambda op: op.value)


def scheduled(ops):
    """Without the rival that a compare-and-swap may have in its slot."""
    swaps = {int(op.value) for op in ops if op.kind == "cas"}
    return [op for op in ops if op.kind != "cas" or int(op.value) - 1 not in swaps]


def stretches(ops, length):
    return [ops[start : start + length] for start in range(len(ops) - length + 1)]


def assert_all_recorded(observed):
    """Each write draws the next number, so a write that is missing or repeated shows."""
    assert [int(op.value) for op in writes(observed)] == list(range(1, observed.tally.values + 1))
    assert observed.events(Load)[-1].issued == len(observed.events(Op))


def test_each_answer_on_record_is_what_etcd_held_at_that_revision(etcd, observed):
    servers = observed.start(3)

    def answered():
        return [op for op in observed.events(Op) if op.outcome == "ok"]

    def has_done_everything():
        ops = answered()
        return (
            {op.pod for op in ops if op.kind == "put"} == {server.name for server in servers}
            and {op.swapped for op in ops if op.kind == "cas"} == {True, False}
            and any(op.swapped and op.mod_revision for op in ops)
            and any(op.kind == "get" and op.value for op in ops)
        )

    observed.run(observed.load.start())
    observed.until(has_done_everything)
    observed.run(observed.load.stop())

    assert_all_recorded(observed)
    held = {at: etcd.contents(PREFIX, at) for at in range(1, etcd.revision() + 1)}
    for op in answered():
        if op.kind == "cas" and not op.swapped:
            assert all(op.value not in contents.values() for contents in held.values())
            continue
        assert held[op.revision].get(op.key) == op.value
        if op.kind != "get":
            assert held[op.revision - 1].get(op.key) != op.value
        if op.swapped:
            assert held[op.revision - 1].get(op.key) == held[op.mod_revision or 1].get(op.key)
    once = [op.key for op in writes(observed) if op.key.startswith("once/")]
    assert len(once) == len(set(once))


def test_twenty_writes_leave_each_second_and_no_more(observed):
    observed.start(1)
    observed.run(observed.load.start())
    # A busy machine misses ticks, so the full rate need show in only one stretch.
    observed.until(
        lambda: any(
            stretch[-1].t - stretch[0].t < 6 * PERIOD_S
            for stretch in stretches(scheduled(writes(observed))[2:], 6)
        )
    )
    observed.until(lambda: len(writes(observed)) >= 20)
    observed.run(observed.load.stop())

    start, stop = observed.events(Load)
    assert (start.phase, stop.phase) == ("start", "stop")
    assert len(scheduled(writes(observed))) <= (stop.t - start.t) / PERIOD_S + 3
    assert all(start.t <= op.t <= stop.t for op in observed.events(Op))


def test_a_second_load_and_a_keyset_repeat_no_value(etcd, observed):
    observed.start(1)
    observed.run(observed.load.start())
    observed.run(observed.load.stop())
    second = keys.KeyWorkload(observed.watcher, observed.recorder, observed.tally, seed=1)

    assert observed.run(second.write_keys(20, value_bytes=2000)) == 20

    large = {key: value for key, value in etcd.contents(PREFIX).items() if len(value) == 2000}
    keyset = {op.key: op.value for op in writes(observed, "ok") if "~" in op.value}
    assert len(keyset) == 20
    assert keyset == {key: digest(value) for key, value in large.items()}
    assert len({op.value.partition("~")[0] for op in writes(observed)}) == len(writes(observed))


def test_after_an_outage_acknowledged_writes_are_there_and_failed_ones_are_not(etcd, observed):
    servers = observed.start(3)
    observed.run(observed.load.start())
    observed.until(lambda: len(writes(observed, "ok")) >= 5)

    for server in servers:
        server.kill()
    observed.until(lambda: len(writes(observed, "failed")) >= 5)
    restarted = observed.recorder.now()
    for server in servers:
        server.start()
    observed.until(lambda: len(writes(observed, "ok", since=restarted)) >= 5)
    observed.run(observed.load.stop(grace_s=0))

    assert_all_recorded(observed)
    held = etcd.contents(PREFIX)
    once = {op.key: op.value for op in writes(observed, "ok") if op.key.startswith("once/")}
    assert once.items() <= held.items()
    assert not {op.value for op in writes(observed, "failed")} & set(held.values())


@pytest.mark.parametrize("ending", ["timed out", "cut short"])
def test_writes_to_a_frozen_quorum_go_on_leaving_and_are_unknown(
    etcd, observed, monkeypatch, ending
):
    monkeypatch.setattr(keys, "REQUEST_TIMEOUT_S", 0.3 if ending == "timed out" else PATIENCE_S)
    observed.start(3)
    for server in etcd.followers():
        server.freeze()

    observed.run(observed.load.start())
    if ending == "timed out":
        observed.until(lambda: sum("DEADLINE_EXCEEDED" in op.error for op in writes(observed)) > 5)
    else:
        observed.until(lambda: observed.tally.values > 10)
    observed.run(observed.load.stop(grace_s=0))

    assert_all_recorded(observed)
    assert {op.outcome for op in observed.events(Op)} == {"unknown"}
    assert all(op.error for op in observed.events(Op))
    assert all(op.key.startswith("once/") for op in writes(observed))


def test_writes_go_round_a_frozen_voter_and_come_back_to_it(etcd, observed, monkeypatch):
    # No poll gives up, so the load has to find out from its own requests.
    monkeypatch.setattr("stress.observer.watcher.POLL_TIMEOUT_S", PATIENCE_S)
    servers = observed.start(3)
    frozen = etcd.followers()[0]
    frozen.freeze()

    def pods_of_unbroken_stretches():
        return [
            {op.pod for op in stretch}
            for stretch in stretches(writes(observed, "ok"), 12)
            if int(stretch[-1].value) - int(stretch[0].value) == 11
        ]

    others = {server.name for server in servers if server is not frozen}
    observed.run(observed.load.start())
    observed.until(lambda: others in pods_of_unbroken_stretches())

    thawed = observed.recorder.now()
    frozen.thaw()
    observed.until(lambda: frozen.name in {op.pod for op in writes(observed, "ok", since=thawed)})
