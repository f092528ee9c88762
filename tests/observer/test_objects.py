from dataclasses import replace

import pytest

from stress.observer.labels import parse_selector, selects
from stress.observer.objects import budget_event, pod_event, resource_status
from stress.observer.protocol import StatusPaths, Watch
from stress.record.events import Budget, ResourceStatus

WATCH = Watch(cluster="c", labels={"app": "c"}, api_version="a/v1", plural="clusters")
PODS = [{"metadata": {"name": f"{app}-0", "labels": {"app": app}}} for app in "cd"]
PATHS = StatusPaths(
    member_count="status.count",
    leader="status.leader",
    available_condition="Available",
    members="status.members",
    member_id="id",
    member_healthy="healthy",
)


def budget(app="c", owner="", observed=2, **spec):
    return {
        "metadata": {"generation": 2, "ownerReferences": [{"name": owner}]},
        "spec": {"selector": {"matchLabels": {"app": app}}, **spec},
        "status": {"desiredHealthy": 4, "observedGeneration": observed},
    }


@pytest.mark.parametrize(
    ("found", "expected"),
    [
        (budget(minAvailable=2), Budget(cluster="c", keeps=2, pods=["c-0"])),
        (budget(minAvailable="51%"), Budget(cluster="c", keeps=4, pods=["c-0"])),
        (budget(maxUnavailable=1, observed=1), None),
        (budget("d", minAvailable=2), Budget(cluster="c", keeps=None)),
        (budget("typo", owner="c", minAvailable=2), Budget(cluster="c", keeps=2)),
    ],
)
def test_the_budget_is_the_one_that_selects_or_is_owned(found, expected):
    assert budget_event(WATCH, [found], PODS) == expected


def test_a_status_has_unpadded_ids_and_none_for_what_is_not_said():
    status = {
        "leader": "00AB",
        "members": [{"id": "00ab", "healthy": True}, {"id": 255}],
        "conditions": [{"type": "Available", "status": "False"}],
    }
    assert resource_status({"status": status}, "c", PATHS) == ResourceStatus(
        cluster="c", member_ids=["ab", "ff"], healthy_ids=["ab"], leader="ab", available=False
    )
    assert resource_status({}, "c", PATHS) == ResourceStatus(cluster="c")


def test_a_pod_is_described_by_its_etcd_container_and_not_a_sidecar():
    containers = [
        {"name": "sidecar", "restartCount": 9, "state": {"waiting": {}}},
        {
            "name": "etcd",
            "restartCount": 1,
            "state": {"running": {}},
            "lastState": {"terminated": {"exitCode": 0}},
        },
    ]
    raw = {"metadata": {"name": "c-0", "uid": "u"}, "status": {"containerStatuses": containers}}
    pod = pod_event(raw, "c", "etcd")
    assert (pod.running, pod.restarts, pod.last_exit_code) == (True, 1, 0)


@pytest.mark.parametrize(
    ("text", "matches"),
    [
        ("a.io/b=1, c==2", True),
        ("c!=2", False),
        ("d!=2", True),
        ("c in (1, 2),a.io/b", True),
        ("c notin (1,2)", False),
        ("!c", False),
    ],
)
def test_selectors_match_as_in_kubernetes(text, matches):
    assert selects(parse_selector(text), {"a.io/b": "1", "c": "2"}) is matches


def test_a_broken_selector_is_refused():
    with pytest.raises(ValueError, match="not a label selector"):
        parse_selector("a in (")


@pytest.mark.parametrize(
    ("words", "healthy"), [([], ["1", "2", "5"]), (["ready"], ["2"]), (["true"], ["1"])]
)
def test_a_status_is_read_in_its_own_words(words, healthy):
    said = [True, "Ready", "NotReady", "Unknown", "Running", False, None]
    members = [
        {"id": number, "healthy": each, "role": "Member"} for number, each in enumerate(said, 1)
    ]
    members[1]["role"] = "Leader"
    paths = replace(
        PATHS,
        healthy_words=words,
        member_leader="role",
        leader_words=["leader"],
        ready_count="status.ready",
    )
    status = resource_status({"status": {"members": members}}, "c", paths)
    assert (status.healthy_ids, status.leader_ids, status.ready_count) == (healthy, ["2"], 0)
