"""What every operator must get right. None of these needs a feature."""

import time

import pytest

from stress.scenario import inventory

pytestmark = pytest.mark.tier2

WINDOWS, WINDOW_S = 3, 4
# A periodic look at a settled cluster stays far below these. A loop with no pause is far above.
MOST_CALLS_PER_S = 10
MOST_CORES = 0.15


@pytest.mark.alone
@pytest.mark.needs(operator=True, node_access=True, cgroups=True)
def test_settled_cluster_causes_no_hot_loop(etcd):
    """The quietest window counts, since a loop never rests and a periodic pass does."""
    etcd.create(3)
    windows = [inventory.activity(etcd.context, WINDOW_S) for _ in range(WINDOWS)]
    calls, cores = min(w.calls_per_s for w in windows), min(w.operator_cores for w in windows)
    etcd.measure("idle_api_calls_per_s", calls)
    etcd.measure("idle_operator_cores", cores)
    etcd.expect("no-hot-loop", calls <= MOST_CALLS_PER_S, f"{calls:.1f} API calls a second")
    etcd.expect("no-hot-loop", cores <= MOST_CORES, f"the operator used {cores:.3f} cores")


def test_nothing_is_left_after_deletion(etcd):
    """Not always brief: Kubernetes' garbage collector takes 30 s or more to learn of a new CRD."""
    cluster = etcd.create(3)
    cluster.finish()
    etcd.presume(inventory.made_for_clusters(etcd.context), "something was made for the cluster")
    cluster.resource.delete()
    left = inventory.await_removal(etcd.context)
    etcd.expect("removed", not left, f"left behind: {', '.join(left) or 'nothing'}")


def test_neighbour_is_left_alone(etcd):
    """The one's name begins the other's, in one namespace, which trips a careless selector."""
    busy, neighbour = etcd.create(1, wait=False), etcd.create(3, wait=False)
    busy.settle()
    neighbour.settle()
    before = neighbour.ids(), {pod.uid for pod in neighbour.view().pods.values()}
    busy.scale(3)
    busy.finish()
    busy.resource.delete()
    etcd.eventually("removed", "the deleted cluster's pods go", lambda: not busy.resource.pods())
    time.sleep(3)
    after = neighbour.ids(), {pod.uid for pod in neighbour.view().pods.values()}
    etcd.expect("left-alone", after == before, f"the neighbour has {', '.join(after[0])}")
