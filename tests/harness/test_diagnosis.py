"""What is said of a cluster that does not settle, and what its canary asks for."""

from types import SimpleNamespace

import pytest

from stress.scenario import canary
from stress.scenario.diagnosis import last_words
from stress.scenario.firewall import readiness_probes_of


def test_last_words_stop_before_the_stack_trace_and_hold_no_secret():
    log = "a\nb\nc\npassword=hunter2\npanic: bad page\n\ngoroutine 1:\n" + "frame\n" * 50
    assert last_words(log) == ["b", "c", "password=[redacted]", "panic: bad page"]
    refusal = "flag provided but not defined: -x"
    assert last_words(f"{refusal}\nUsage:\n" + "  --flag\n" * 300) == [refusal]
    assert last_words("one\ntwo\n") == ["one", "two"]


@pytest.mark.parametrize(
    ("reason", "message", "is_the_testbeds"),
    [
        ("Unschedulable", "0/1 nodes are available: 1 Insufficient cpu.", True),
        ("Unschedulable", "1 node(s) didn't match pod anti-affinity rules", True),
        ("Unschedulable", 'persistentvolumeclaim "data" is being deleted', False),
        ("Unschedulable", "pod has unbound immediate PersistentVolumeClaims", False),
        ("SchedulerError", "held down by etcd-stress", False),
    ],
)
def test_no_room_is_the_testbeds_fault_but_a_missing_claim_is_not(reason, message, is_the_testbeds):
    pod = {
        "metadata": {"name": "c-0"},
        "status": {"conditions": [{"reason": reason, "message": message}]},
    }
    expected = f"the testbed has no node for c-0: {message}" if is_the_testbeds else None
    assert canary.no_room_for(pod) == expected


@pytest.mark.parametrize(
    ("claim", "is_the_testbeds"),
    [
        ({"status": {"phase": "Bound"}}, True),
        ({"status": {"phase": "Pending"}}, False),
        ({"status": {"phase": "Bound"}, "metadata": {"deletionTimestamp": "now"}}, False),
        (None, False),
    ],
)
def test_a_pod_that_waits_for_a_bound_claim_is_the_testbeds_fault(claim, is_the_testbeds):
    waits = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}
    waits["message"] = "pod has unbound immediate PersistentVolumeClaims"
    pod = {
        "metadata": {"name": "etcd-0", "uid": "1"},
        "spec": {"volumes": [{"persistentVolumeClaim": {"claimName": "data"}}]},
        "status": {"conditions": [waits]},
    }
    context = SimpleNamespace(namespace="here", kube=SimpleNamespace(get=lambda *_: claim))
    assert canary.is_stranded(context, pod) is is_the_testbeds


def test_the_canary_asks_for_what_a_member_asks_for():
    resources = {"requests": {"cpu": "50m"}}
    member = {
        "spec": {
            "securityContext": {"fsGroup": 7},
            "containers": [{"name": "etcd", "resources": resources}],
        },
        "status": {"containerStatuses": [{"name": "etcd", "user": {"linux": {"uid": 1001}}}]},
    }
    spec = canary.like(member, "etcd", "python", "claim")
    (container,) = spec["containers"]
    assert (container["resources"], container["securityContext"]) == (
        resources,
        {"runAsUser": 1001},
    )
    assert spec["securityContext"] == {"fsGroup": 7}
    assert spec["volumes"][0]["persistentVolumeClaim"] == {"claimName": "claim"}
    assert container["command"][-1] == container["volumeMounts"][0]["mountPath"]


@pytest.mark.parametrize(
    ("ready", "live", "match"),
    [
        ({"path": "/readyz"}, {"path": "/livez"}, "@ih,0,128 0x" + b"GET /readyz HTTP".hex()),
        ({"path": "/r"}, None, "@ih,0,88 0x" + b"GET /r HTTP".hex()),
        ({"path": "/health"}, {"path": "/health"}, None),
        ({"path": "/readyz", "scheme": "HTTPS"}, None, None),
        (None, None, None),
    ],
)
def test_only_a_readiness_probe_of_its_own_is_dropped(ready, live, match):
    container = {
        "name": "etcd",
        "readinessProbe": {"httpGet": ready},
        "livenessProbe": {"httpGet": live},
    }
    rule = readiness_probes_of(
        {"spec": {"containers": [container]}, "status": {"podIP": "ip"}}, "etcd"
    )
    assert rule == (match and f"ip daddr ip meta l4proto tcp {match}")
