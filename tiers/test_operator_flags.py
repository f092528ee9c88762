"""The operator's own settings. They change or count what it does for all, so each runs alone."""

import itertools
import time

import pytest

from stress.clients.kube import SERVICES
from stress.record.events import Cgroup

pytestmark = [pytest.mark.tier2, pytest.mark.alone]


def reconciles_for_50_edits(etcd, debounce_s):
    cluster = etcd.create(1)
    before = etcd.operator.reconciles_when_quiet(debounce_s + 0.5)
    *_, last = cluster.edit_every_100_ms(50)
    etcd.eventually("latest", "the last edit is served", lambda: cluster.last_edit_served() == last)
    reconciles = etcd.operator.reconciles_when_quiet(debounce_s + 0.5) - before
    etcd.measure("reconciles", reconciles)
    return reconciles


@pytest.mark.parametrize(
    "workers", [pytest.param(n, marks=pytest.mark.operator_settings(workers=n)) for n in (1, 5)]
)
@pytest.mark.needs("worker-pool", "metrics", "failpoints")
def test_peak_concurrent_reconciles_equal_the_pool(etcd, workers):
    sites = etcd.target.failpoints.sites
    site = next((name for name, work in sites.items() if work == "create"), None)
    if not site:
        pytest.skip("the target names no failpoint that a new cluster reaches")
    peak = 0
    with etcd.operator.stall(site, seconds=1.5):
        for number in range(workers + 2):
            etcd.unwatched_resource(f"queued{number}")
        for _ in range(25):
            peak = max(peak, etcd.operator.metric("controller_runtime_active_workers"))
            time.sleep(0.1)
    etcd.measure("peak_concurrent_reconciles", peak)
    etcd.expect("pool", peak == workers, f"a peak of {peak:g} with {workers + 2} clusters waiting")


@pytest.mark.needs("debounce", "metrics", "pod-annotations")
@pytest.mark.operator_settings(debounce="1s")
def test_debounce_merges_a_burst(etcd):
    reconciles = reconciles_for_50_edits(etcd, debounce_s=1)
    etcd.expect("debounce", reconciles <= 3, f"50 edits caused {reconciles:g} reconciles")


@pytest.mark.needs("debounce", "metrics", "pod-annotations")
@pytest.mark.operator_settings(debounce="0s")
def test_without_debounce_edits_are_served_one_by_one(etcd):
    reconciles = reconciles_for_50_edits(etcd, debounce_s=0)
    etcd.expect("debounce", reconciles > 20, f"50 edits caused {reconciles:g} reconciles")


@pytest.mark.needs("debounce", "pod-annotations")
@pytest.mark.operator_settings(debounce="1s", debounce_max_wait="2s")
def test_steady_stream_is_served_within_the_cap(etcd):
    cluster, since = etcd.create(1), etcd.now()
    behind = [number - cluster.last_edit_served() for number in cluster.edit_every_100_ms(70)]
    etcd.measure("longest_debounce_wait_s", max(behind) / 10)
    # Twenty edits fit in the cap, and five more in the reconcile that follows it.
    etcd.expect("cap", max(behind) <= 25, f"at most {max(behind)} edits behind", timed_since=since)
    waits = sum(later < earlier for earlier, later in itertools.pairwise(behind))
    etcd.expect("cap", 2 <= waits <= 5, f"the stream was served {waits} times in 7 s")


@pytest.mark.needs("cpu-request", "rollouts", "volumes", cgroups=True)
@pytest.mark.operator_settings(cpu_request="50m")
def test_malformed_request_rolls_out_as_best_effort(etcd):
    cluster = etcd.create(3)
    cluster.expect_rollout()
    etcd.operator.configure(cpu_request="plenty")
    cluster.settle()
    classes = {group.pod: group.qos for group in etcd.record().of(Cgroup) if group.role == "etcd"}
    etcd.expect("qos", set(classes.values()) == {"BestEffort"}, f"{classes}")


@pytest.mark.needs("profiles", keys=("profiles.config_map", "profiles.status_path"))
@pytest.mark.operator_settings(platform="azure")
def test_platform_gives_the_default_profile(etcd):
    resource = etcd.unwatched_resource("azure")
    etcd.eventually("platform", "the profile is slow", lambda: resource.active_profile() == "slow")
    unknown = etcd.unwatched_resource("unknown", profile="ludicrous")
    etcd.eventually("platform", "a bad one is reset", lambda: unknown.chosen_profile() == "slow")


@pytest.mark.needs("metrics", "worker-pool")
def test_errors_back_off_for_their_own_cluster_only(etcd):
    errors = "controller_runtime_reconcile_errors_total"
    context = etcd.context
    squatter = {"metadata": {"name": "blocked"}, "spec": {"ports": [{"port": 1}]}}
    context.kube.create(SERVICES, context.namespace, squatter)
    counts = [etcd.operator.metric(errors)]
    etcd.unwatched_resource("blocked")
    for _ in range(2):
        time.sleep(3)
        counts.append(etcd.operator.metric(errors))
    early, late = (after - before for before, after in itertools.pairwise(counts))
    etcd.presume(early > 2, "a foreign Service of its name makes a cluster's reconcile fail")
    etcd.expect("back-off", late <= early / 2, f"{early:g} errors in 3 s, then {late:g}")
    etcd.create(1)


@pytest.mark.needs("metrics", "debounce", keys="resource.status.member_count")
def test_status_changes_alone_trigger_nothing(etcd):
    cluster = etcd.create(1)
    before = etcd.operator.reconciles_when_quiet(3.5)
    for number in range(20):
        cluster.resource.write_status(etcd.target.resource.status.member_count, number + 2)
        time.sleep(0.05)
    reconciles = etcd.operator.reconciles() - before
    # Its periodic look at etcd may fall into that second, and mend the status.
    etcd.expect("status-only", reconciles <= 1, f"20 edits caused {reconciles:g} reconciles")
