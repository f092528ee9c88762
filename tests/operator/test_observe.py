"""Reading what the kubelet, etcd and other writers leave behind."""

import pytest

from stress.operator import manifests
from stress.operator.names import Cluster
from stress.operator.observe import parse_pod
from stress.operator.roster import Roster
from tests.operator.model import CLUSTER, settled

# From etcd 3.5.16, started on an empty directory with a sealed seat.
EMPTY = {"terminated": {"message": '"error":"cannot fetch cluster info from peer urls: could not'}}
KILLED = {"terminated": {"exitCode": 137, "message": "leader changed"}}


@pytest.mark.parametrize(
    ("state", "last_state", "unusable"),
    [
        (EMPTY, {}, True),
        ({"waiting": {}}, EMPTY, True),
        ({"running": {}}, EMPTY, False),
        (KILLED, EMPTY, False),
        ({"waiting": {}}, {}, False),
    ],
)
def test_only_the_latest_exit_of_a_stopped_etcd_is_evidence(state, last_state, unusable):
    container = {"name": "etcd", "state": state, "lastState": last_state}
    pod = manifests.pod(settled(1).observe(), "c-0")
    pod["metadata"]["uid"] = "uid"
    assert parse_pod(pod | {"status": {"containerStatuses": [container]}}).data_unusable == unusable


@pytest.mark.parametrize(
    "edit", [{"c-0.state": "new"}, {"roster.json": "{"}, {"roster.json": "[]"}]
)
def test_an_edited_roster_is_not_believed(edit):
    roster = settled(3).roster
    data = roster.to_data(CLUSTER)
    assert Roster.from_data(CLUSTER, data) == roster
    assert Roster.from_data(CLUSTER, data | edit) is None


@pytest.mark.parametrize(
    ("url", "member"),
    [
        ("http://c-12.c.ns.svc:2380", "c-12"),
        ("http://c-1.c.other.svc:2380", None),
        ("http://c-x.c.ns.svc:2380", None),
    ],
)
def test_a_member_is_known_by_its_peer_url(url, member):
    assert CLUSTER.member_at(url) == member


def test_an_option_and_its_value_may_share_a_line():
    world = settled(1)
    world.edit(options=["--log-level warn", "--cipher-suites=a b"])
    flags = manifests.etcd_flags(world.settle().observe(), "c-0")
    assert flags[-3:] == ["--log-level", "warn", "--cipher-suites=a b"]


@pytest.mark.parametrize(
    ("code", "restarts", "ended", "words", "fails"),
    [
        (2, 2, "00:01", "panic: in any words", True),
        (1, 5, "00:59", "", True),
        (2, 1, "00:01", "", False),
        (137, 5, "00:01", "", False),
        (0, 5, "00:01", "", False),
        (2, 5, "30:00", "", False),
        (1, 5, "00:01", "open /var/lib/etcd/data: permission denied", False),
    ],
)
def test_etcd_keeps_failing_if_it_gives_up_soon_after_a_restart(
    code, restarts, ended, words, fails
):
    times = {"startedAt": "2030-01-01T00:00:00Z", "finishedAt": f"2030-01-01T00:{ended}Z"}
    last = {"terminated": {"exitCode": code, "message": words, **times}}
    container = {"name": "etcd", "restartCount": restarts, "state": {}, "lastState": last}
    pod = manifests.pod(settled(1).observe(), "c-0")
    pod["metadata"]["uid"] = "uid"
    assert parse_pod(pod | {"status": {"containerStatuses": [container]}}).keeps_failing == fails


def test_every_accepted_name_gives_a_clients_service_of_its_own():
    given = ["a" * length for length in range(1, 61)]
    made = {Cluster("ns", name).client_service_name for name in given}
    assert (len(made), max(map(len, made)), "a-client" in made) == (len(given), 63, True)
