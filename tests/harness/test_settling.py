from dataclasses import replace

import pytest

from stress.observer.protocol import View
from stress.record.events import Member, MemberStatus, Pod, ResourceStatus
from stress.scenario.settling import Goal, progress_mark, shortfall, status_agrees

GOAL = Goal(3, "v3.5.16", 1000)
IDS = {"etcd-0": "a", "etcd-1": "b", "etcd-2": "c"}


@pytest.fixture
def view():
    healthy = {"cluster": "etcd", "asked": 0, "answered": True, "leader": "a", "version": "3.5.16"}
    return View(
        t=0,
        serial=1,
        members=[
            Member(id=id, pod=pod, peer_url=f"http://{pod}", learner=False, started=True)
            for pod, id in IDS.items()
        ],
        pods={pod: Pod(cluster="etcd", name=pod, uid=f"uid-{pod}", ready=True) for pod in IDS},
        statuses={pod: MemberStatus(pod=pod, id=id, **healthy) for pod, id in IDS.items()},
    )


def last(view, part):
    return view.members[-1] if part == "members" else getattr(view, part)["etcd-2"]


def test_a_healthy_cluster_has_settled(view):
    assert shortfall(view, GOAL) == ""


@pytest.mark.parametrize(
    ("part", "field", "value", "said"),
    [
        ("members", "pod", "", "member c (http://etcd-2) has no pod"),
        ("members", "learner", True, "etcd-2 is a learner"),
        ("pods", "terminating", True, "etcd-2 is terminating"),
        ("pods", "ready", False, "etcd-2 is not ready"),
        ("statuses", "answered", False, "etcd-2 does not answer as member c"),
        ("statuses", "id", "another", "etcd-2 does not answer as member c"),
        ("statuses", "version", "3.5.1", "etcd-2 runs 3.5.1, not v3.5.16"),
        ("statuses", "alarms", ["NOSPACE"], "the cluster is read-only: etcd-2 tells of NOSPACE"),
        ("statuses", "leader", "b", "the members do not agree on a leader"),
    ],
)
def test_one_flaw_in_one_member_is_named(view, part, field, value, said):
    setattr(last(view, part), field, value)
    assert shortfall(view, GOAL) == said


@pytest.mark.parametrize("size", [2, 4])
def test_the_size_must_be_exact(view, size):
    assert shortfall(view, replace(GOAL, size=size)) == f"etcd lists 3 members, not {size}"


def test_a_scale_in_is_not_over_while_the_leavers_pod_remains(view):
    view.members.pop()
    assert shortfall(view, replace(GOAL, size=2)) == "etcd-2 is not a member"


def test_a_rollout_is_not_over_while_an_old_pod_remains(view):
    assert shortfall(view, replace(GOAL, outdated={"uid-etcd-1"})) == "etcd-1 has not been replaced"


@pytest.mark.parametrize("leader", ["", "removed"])
def test_agreeing_on_a_leader_that_is_no_member_is_not_enough(view, leader):
    for status in view.statuses.values():
        status.leader = leader
    assert shortfall(view, GOAL) == "the members do not agree on a leader"


@pytest.mark.parametrize(
    ("part", "field", "value", "is_progress"),
    [
        ("members", "id", "new", True),
        ("members", "learner", True, True),
        ("pods", "uid", "new", True),
        ("pods", "restarts", 5, False),
        ("pods", "ready", False, False),
        ("statuses", "term", 9, False),
    ],
)
def test_only_an_operators_step_extends_the_deadline(view, part, field, value, is_progress):
    before = progress_mark(view)
    setattr(last(view, part), field, value)
    assert (progress_mark(view) != before) is is_progress


@pytest.mark.parametrize(
    ("field", "true", "false"),
    [
        ("member_count", 3, 2),
        ("member_ids", ["a", "b", "c"], ["a", "b"]),
        ("healthy_ids", ["a", "b"], ["a", "b", "c"]),
        ("learner_ids", [], ["c"]),
        ("leader", "a", "b"),
        ("available", True, False),
    ],
)
def test_each_fact_of_a_status_is_compared_with_etcd(view, field, true, false):
    view.statuses["etcd-2"].answered = False
    assert status_agrees(ResourceStatus(cluster="etcd", **{field: true}), view)
    assert not status_agrees(ResourceStatus(cluster="etcd", **{field: false}), view)


def test_an_alarm_that_the_scenario_raised_does_not_keep_it_from_settling(view):
    last(view, "statuses").alarms = ["NOSPACE"]
    assert shortfall(view, replace(GOAL, read_only=True)) == ""
