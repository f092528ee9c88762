"""The study's latencies against those of etcd's own `benchmark`, on one cluster at one time.

Name a statically linked build of that tool in ETCD_BENCHMARK, and give
`--stress-workload kubernetes`.
"""

import io
import os
import re
import tarfile

import pytest

from stress.study.plan import FILL_MIB
from stress.study.window import Window, at_rate

TOOL = os.environ.get("ETCD_BENCHMARK")
WINDOW_S = 30
ITS_RATE = 50
MEAN_VALUE_BYTES = 2200
MOST_RATIO = 2

pytestmark = [pytest.mark.alone, pytest.mark.skipif(not TOOL, reason="set ETCD_BENCHMARK")]


def install(node):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w", dereference=True) as archive:
        archive.add(TOOL, "benchmark")
    node.container.put_archive("/usr/local/bin", packed.getvalue())


def its_latencies_ms(node, cluster):
    addresses = (f"{pod['status']['podIP']}:2379" for pod in cluster.resource.pods())
    said = node.shell(
        'benchmark put "$@"',
        f"--endpoints={','.join(addresses)}",
        *("--conns=3", "--clients=30", "--precise", "--key-space-size=200"),
        f"--rate={ITS_RATE}",
        f"--total={ITS_RATE * WINDOW_S}",
        f"--val-size={MEAN_VALUE_BYTES}",
    )
    return {f"p{n}": float(s) * 1000 for n, s in re.findall(r"\b(50|99)% in (\S+) secs", said)}


@pytest.mark.parametrize("rate", [50, 200])
def test_write_latency_beside_etcds_benchmark(etcd, rate):
    if etcd.settings.workload != "kubernetes":
        pytest.skip("give --stress-workload kubernetes")
    (node,) = etcd.context.testbed.nodes
    install(node)
    cluster = etcd.create(3)
    cluster.fill(FILL_MIB * 2**20)
    etcd.context.link.set_rate(rate)
    with etcd.step(at_rate(rate)):
        theirs = its_latencies_ms(node, cluster)
    cluster.finish()
    ours = Window.of_step(etcd.record(), at_rate(rate)).writes(cluster.name)
    for name in ("p50", "p99"):
        agree = 1 / MOST_RATIO <= ours[name] / theirs[name] <= MOST_RATIO
        etcd.expect(name, agree, f"{ours[name]:.2f} ms against its {theirs[name]:.2f}")
