"""The reference operator's speed and idle cost. Run: pytest bench"""

import statistics
import time

import pytest

from bench.bare_growth import BareCluster
from stress.clients.kube import BUDGETS, CLAIMS, CONFIG_MAPS, PODS, SERVICES
from stress.record.events import Settled, Usage

pytestmark = pytest.mark.alone

IDLE_S = 30


def remove(etcd, cluster):
    cluster.finish()
    cluster.resource.delete()
    etcd.eventually("removed", "its pods go", lambda: not cluster.resource.pods())


def test_new_cluster_of_7(etcd):
    times = []
    for _ in range(3):
        cluster = etcd.create(7)
        times.append(etcd.record().of(Settled, cluster.name)[0].waited_s)
        remove(etcd, cluster)
    shown = ", ".join(f"{seconds:.1f}" for seconds in times)
    etcd.expect("speed", statistics.median(times) <= 8, f"healthy after {shown} s")


def test_growth_against_a_bare_script(etcd):
    """In pairs, so that a machine whose speed drifts moves both alike."""
    pairs = []
    for number in range(5):
        cluster = etcd.create(1)
        model = cluster.resource.pods()[0]
        started = etcd.now()
        cluster.scale(7, wait=False)
        cluster.wait_until(
            "7 voters", lambda view: sum(not m.learner for m in view.members) == 7, 120
        )
        operator_s = etcd.now() - started
        remove(etcd, cluster)

        bare = BareCluster(etcd, f"bare{number}", model)
        started = etcd.now()
        bare.grow_to(7)
        pairs.append((operator_s, etcd.now() - started))
        bare.remove()
    ratio = statistics.median(ours / theirs for ours, theirs in pairs)
    shown = ", ".join(f"{ours:.1f} s against {theirs:.1f}" for ours, theirs in pairs)
    etcd.expect("speed", ratio <= 1.05, f"{ratio:.3f} times: {shown}")


def test_cost_of_10_settled_clusters(etcd):
    etcd.operator.configure(cpu_request="10m")  # thirty requests of 50m don't fit on 2 cores
    resources = [etcd.unwatched_resource(f"idle{number}", size=3) for number in range(10)]

    def versions():
        kinds = (etcd.context.resource_kind, PODS, CLAIMS, SERVICES, CONFIG_MAPS, BUDGETS)
        return [
            item["metadata"]["resourceVersion"] for kind in kinds for item in etcd.objects(kind)
        ]

    def is_settled():
        before = versions()
        time.sleep(4)
        ready = (each.get().get("status", {}).get("readyReplicas") for each in resources)
        return set(ready) == {3} and versions() == before

    def requests():
        methods = ("POST", "PATCH", "DELETE", "PUT")
        return {m: etcd.operator.metric("rest_client_requests_total", method=m) for m in methods}

    etcd.eventually("settled", "ten clusters are ready", is_settled, 180)
    started, versions_before, requests_before = etcd.now(), versions(), requests()
    time.sleep(IDLE_S)
    writes = {method: count - requests_before[method] for method, count in requests().items()}
    renewals = writes.pop("PUT")  # its Lease, once a second
    samples = [each for each in etcd.record().of(Usage) if each.t >= started]
    elapsed = samples[-1].t - samples[0].t
    cores = (samples[-1].cpu_s["operator"] - samples[0].cpu_s["operator"]) / elapsed
    memory_mib = max(each.memory["operator"] for each in samples) / 2**20
    etcd.expect("cpu", cores < 0.05, f"{cores:.1%} of a core")
    etcd.expect("memory", memory_mib < 128, f"{memory_mib:.0f} MiB")
    quiet = not any(writes.values()) and renewals <= elapsed + 2 and versions() == versions_before
    etcd.expect("writes", quiet, f"{writes}, and {renewals:g} Lease renewals")
