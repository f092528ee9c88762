"""Known causes that prove the observer. `etcd-stress doctor --self-test` runs them."""

import time

import pytest

from stress.checks import judge, write_gaps
from stress.record.events import Usage

pytestmark = [pytest.mark.calibration, pytest.mark.alone, pytest.mark.needs(node_access=True)]

FREEZE_MS = 500
TOLERANCE_MS = 150
NO_GAP_MS = 250  # five of the load's write intervals


def longest_gap_around_a_freeze(etcd, cluster, pods):
    time.sleep(0.5)
    started = etcd.now()
    cluster.pause(*pods, seconds=FREEZE_MS / 1000)
    time.sleep(0.5)
    return max(gap.ms for gap in write_gaps(etcd.record(), cluster.name) if gap.end > started)


def test_watcher_measures_a_known_gap(etcd):
    cluster, since = etcd.create(3), etcd.now()
    gap_ms = longest_gap_around_a_freeze(etcd, cluster, cluster.followers())
    etcd.measure("gap_with_both_followers_frozen_ms", gap_ms)
    close = abs(gap_ms - FREEZE_MS) <= TOLERANCE_MS
    etcd.expect("both-frozen", close, f"{gap_ms:.0f} ms", timed_since=since)
    gap_ms = longest_gap_around_a_freeze(etcd, cluster, cluster.followers()[:1])
    etcd.measure("gap_with_one_follower_frozen_ms", gap_ms)
    etcd.expect("one-frozen", gap_ms < NO_GAP_MS, f"{gap_ms:.0f} ms", timed_since=since)


def test_undeclared_freeze_fails_its_scenario(etcd):
    cluster = etcd.create(3, profile=etcd.target.profiles and etcd.target.profiles.default)
    time.sleep(0.5)
    cluster.processes(*cluster.followers()).freeze(3)
    cluster.finish()
    results = {check.name: check for check in judge(etcd.record())}
    for name in ("write-gap", "elections", "voters-answer", "voters-ready", "requests"):
        if results[name].verdict == "fail":
            etcd.expect_failure(name, "the freeze is kept out of the record on purpose")
    result = results["write-gap"]
    etcd.presume(result.verdict != "inconclusive", f"nothing else stalls ({result.detail})")
    etcd.expect("caught", result.verdict == "fail", f"{result.verdict}: {result.detail}")


def test_sampler_agrees_with_the_kernel(etcd):
    """More loops than cores, so that the `cpu-budget` check sees the budget used in full."""
    with etcd.hog(loops=int(etcd.settings.cpus) + 1, request="100m") as hog:
        loops = etcd.processes(hog.event.pods, "hog")

        def both_counts():
            loops.stop()
            time.sleep(0.6)  # for a sample to be taken while they stand still
            sample = etcd.record().of(Usage)[-1].cpu_s
            sampled = sum(cpu_s for group, cpu_s in sample.items() if group.startswith("hog-"))
            counts = sampled, loops.cpu_seconds()
            loops.resume()
            return counts

        before = both_counts()
        time.sleep(3)
        sampled, kernel = (now - then for now, then in zip(both_counts(), before, strict=True))
    error = abs(sampled - kernel) / kernel
    etcd.measure("sampler_error_percent", error * 100)
    etcd.expect("sampler", error <= 0.05, f"{sampled:.3f} CPU-s against the kernel's {kernel:.3f}")
