"""What a high rate costs the observer and the record, and growth with a large database."""

import time

import pytest

from stress.cluster.kind.observer_container import container_name
from stress.record.events import ObjectOp, Op
from stress.record.run_folder import EVENTS

RATE = 1000
WATCH_S = 60
MOST_CORES = 0.5
MOST_BYTES_AN_OPERATION = 300

pytestmark = pytest.mark.alone


def operations_and_bytes(etcd):
    record = etcd.record()
    size = (etcd.context.folder / EVENTS).stat().st_size
    return len(record.of(Op)) + len(record.of(ObjectOp)), size


def expect_a_small_record(etcd, before):
    operations, size = (b - a for a, b in zip(before, operations_and_bytes(etcd), strict=True))
    each = size / operations
    etcd.expect(
        "record", each <= MOST_BYTES_AN_OPERATION, f"{each:.0f} bytes, {operations:,} times"
    )


def test_observer_at_a_thousand_operations_a_second(etcd):
    if (etcd.settings.workload, etcd.settings.rate) != ("kubernetes", RATE):
        pytest.skip(f"give --stress-workload kubernetes --stress-rate {RATE}")
    testbed = etcd.context.testbed
    container = testbed.engine.client.containers.get(container_name(testbed.name))

    def cpu_seconds():
        stats = container.stats(stream=False, one_shot=True)
        return stats["cpu_stats"]["cpu_usage"]["total_usage"] / 1e9

    cluster = etcd.create(1)
    before = operations_and_bytes(etcd)
    started, cpu_before = etcd.now(), cpu_seconds()
    time.sleep(WATCH_S)
    cores, ended = (cpu_seconds() - cpu_before) / (etcd.now() - started), etcd.now()
    cluster.finish()
    served = sum(
        started <= op.t < ended and op.outcome == "ok" for op in etcd.record().of(ObjectOp)
    )
    rate = served / (ended - started)
    etcd.expect("rate", rate >= 0.99 * RATE, f"{rate:,.0f} served a second, beside the probe's")
    etcd.expect("cpu", cores <= MOST_CORES, f"{cores:.1%} of a core")
    expect_a_small_record(etcd, before)


def test_growth_from_1_to_3_with_a_gibibyte(etcd):
    cluster = etcd.create(1)
    before, started = operations_and_bytes(etcd), etcd.now()
    cluster.fill("1GiB")
    etcd.measure("fill_s", etcd.now() - started)
    started = etcd.now()
    cluster.scale(3)
    etcd.measure("growth_s", etcd.now() - started)
    cluster.finish()
    expect_a_small_record(etcd, before)
