"""What watching a cluster of 7 costs the observer, over 10 minutes. Run: pytest bench"""

import statistics
import time

import pytest

from stress.cluster.kind.observer_container import container_name
from stress.record.events import Load, Op, Usage

WATCH_S = 600
MOST_CORES = 0.08
MOST_GROWTH = 1.03


@pytest.mark.alone
def test_observer_cost(etcd):
    testbed = etcd.context.testbed
    container = testbed.engine.client.containers.get(container_name(testbed.name))

    def cpu_seconds():
        """The whole container's, so that the bridge to the harness counts too."""
        stats = container.stats(stream=False, one_shot=True)
        return stats["cpu_stats"]["cpu_usage"]["total_usage"] / 1e9

    cluster = etcd.create(7)
    started, before = etcd.now(), cpu_seconds()
    time.sleep(WATCH_S)
    cores = (cpu_seconds() - before) / (etcd.now() - started)
    cluster.finish()
    record = etcd.record()

    def memory_in(minute):
        samples = (each for each in record.of(Usage) if (each.t - started) // 60 == minute)
        return statistics.median(each.memory["observer"] for each in samples)

    early, late = memory_in(1), memory_in(WATCH_S // 60 - 1)
    issued, recorded = record.of(Load)[-1].issued, len(record.of(Op))
    etcd.expect("cpu", cores <= MOST_CORES, f"{cores:.1%} of a core")
    etcd.expect(
        "memory", late <= early * MOST_GROWTH, f"{early / 2**20:.1f} MiB, then {late / 2**20:.1f}"
    )
    etcd.expect("complete", recorded == issued, f"{recorded} of {issued} operations recorded")
