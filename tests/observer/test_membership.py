import pytest

from stress.clients.etcd import Member, Status
from stress.observer.membership import MemberList, place
from stress.record.events import Pod

PODS = {f"c-{n}": Pod(cluster="c", name=f"c-{n}", uid=f"{n}", ip=f"10.0.0.{n}") for n in (1, 10)}


def member(number, name="", url="http://elsewhere:2380"):
    return Member(number, name, (url,), (), False)


def status(applied, committed=0):
    return Status(1, 1, 1, 2, committed or applied, applied, "3.5.16", False)


def test_a_laggard_cannot_bring_back_an_old_list():
    known, old, new = MemberList(), [member(1)], [member(1), member(2)]
    known.offer(old, status(5), status(5))
    known.offer(new, status(8), status(9, committed=10))  # the change may be entry 10
    known.offer(old, status(9), status(12))
    assert known.members == new
    known.offer(old, status(10), status(12))
    assert known.members == old


@pytest.mark.parametrize(
    ("listed", "ids", "pod"),
    [
        (member(0xAB, name="c-1"), {"c-10": "ab"}, "c-10"),
        (member(1, name="c-10"), {}, "c-10"),
        (member(1, url="https://c-10.c.ns.svc:2380"), {}, "c-10"),
        (member(1, url="http://10.0.0.10:2380"), {}, "c-10"),
        (member(1, name="c-2", url="http://c-2.c:2380"), {}, ""),
    ],
)
def test_a_member_is_placed_by_id_then_name_then_peer_url(listed, ids, pod):
    assert place(listed, PODS, ids).pod == pod
