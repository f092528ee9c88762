from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from stress.scenario.stranded import StrandedPods

UNBOUND = "0/3 nodes are available: pod has unbound immediate PersistentVolumeClaims. not found"


class Namespace:
    """One pod with no node, and its claim."""

    def __init__(self, message=UNBOUND, phase="Bound"):
        self.uid, self.message, self.phase, self.edits = "1", message, phase, []
        timeline = SimpleNamespace(step=lambda name: nullcontext())
        self.look = StrandedPods(SimpleNamespace(kube=self, namespace="n", journal=timeline)).look

    def request(self, method, path, params):
        pod = {
            "metadata": {"name": "etcd-1", "uid": self.uid},
            "spec": {"volumes": [{"persistentVolumeClaim": {"claimName": "data"}}]},
            "status": {"conditions": [{"type": "PodScheduled", "message": self.message}]},
        }
        return {"items": [pod]}

    def get(self, kind, namespace, name):
        return self.phase and {"status": {"phase": self.phase}}

    def patch(self, kind, namespace, name, patch):
        self.edits.append(patch)

    def edits_after_each(self, looks):
        return [self.look() or len(self.edits) for _ in range(looks)]


def test_claim_is_edited_once_and_only_when_the_scheduler_has_had_time():
    assert Namespace().edits_after_each(4) == [0, 1, 1, 1]


def test_time_runs_from_the_binding():
    namespace = Namespace(phase="Pending")
    assert namespace.edits_after_each(3) == [0, 0, 0]
    namespace.phase = "Bound"
    assert namespace.edits_after_each(2) == [0, 1]


def test_next_pod_on_the_same_claim_gets_an_edit_that_changes_something():
    namespace = Namespace()
    namespace.edits_after_each(2)
    namespace.uid = "2"
    assert namespace.edits_after_each(2) == [1, 2]
    assert namespace.edits[0] != namespace.edits[1]


@pytest.mark.parametrize(
    "state",
    [
        {"message": "0/1 nodes are available: 1 Insufficient cpu."},
        {"message": "binding rejected: held down by etcd-stress"},
        {"phase": None},
    ],
)
def test_pod_that_waits_for_a_reason_is_left_alone(state):
    assert Namespace(**state).edits_after_each(3) == [0, 0, 0]
