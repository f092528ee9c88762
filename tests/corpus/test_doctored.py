"""Real records, each altered to show a fault that only etcd itself could have."""

from dataclasses import replace

import pytest

from stress.checks import Record, judge
from stress.record.events import (
    Begin,
    Inherited,
    LeaseOp,
    Listing,
    ObjectOp,
    Op,
    Restored,
    Visit,
    Watched,
)
from tests.corpus.cases import cases

CASES = {case.name: case for case in cases()}


def only(events, kind, /, **fields):
    found = (each for each in events if type(each) is kind)
    return [each for each in found if all(getattr(each, k) == v for k, v in fields.items())]


def drop_at_a_reconnection(events):
    del only(events, Watched)[3].changes[0]


def repeat_at_a_reconnection(events):
    before, after = only(events, Watched)[2:4]
    after.changes.insert(0, before.changes[-1])


def swap_two_changes(events):
    changes = only(events, Watched)[3].changes
    changes[1], changes[2] = changes[2], changes[1]


def undo_a_delete(events):
    (final,) = only(events, Listing, final=True)
    last = {
        op.key: op for op in sorted(only(events, ObjectOp, done=True), key=lambda o: o.revision)
    }
    delete = next(op for op in last.values() if op.kind == "delete")
    (before,) = only(events, ObjectOp, done=True, revision=delete.expected)
    final.objects[delete.key] = before.revision, before.value


def lose_an_object(events):
    only(events, Listing, final=True)[0].objects.popitem()


def lose_a_page(events):
    listing = only(events, Listing, final=False)[-1]
    listing.objects = dict(list(listing.objects.items())[50:])


def ignore_a_guard(events):
    only(events, ObjectOp, done=True, kind="update")[5].expected -= 1


def end_a_renewed_lease(events):
    only(events, LeaseOp, kind="renew")[6].alive = False


def keep_an_abandoned_lease(events):
    grant = only(events, LeaseOp, abandoned=True)[0]
    events[:] = [
        e for e in events if not (type(e) is LeaseOp and e.lease == grant.lease and not e.alive)
    ]
    late = only(events, LeaseOp)[-1].t
    events.append(replace(grant, t=late, end=late, kind="look"))


@pytest.mark.parametrize(
    ("doctor", "failing"),
    [
        (drop_at_a_reconnection, {"watches"}),
        (repeat_at_a_reconnection, {"watches"}),
        (swap_two_changes, {"watches"}),
        (undo_a_delete, {"durability"}),
        (lose_an_object, {"durability"}),
        (lose_a_page, {"linearizable"}),
        (ignore_a_guard, {"linearizable", "watches"}),
        (end_a_renewed_lease, {"leases-live"}),
        (keep_an_abandoned_lease, {"leases-expire"}),
    ],
)
def test_a_fault_of_etcd_fails_its_check(doctor, failing):
    assert alarms("kubernetes-workload", doctor) == dict.fromkeys(failing, "fail")


def alarms(name, doctor):
    events = CASES[name].events()
    doctor(events)
    return {each.name: each.verdict for each in judge(Record(events)) if each.verdict != "pass"}


def test_a_workload_that_fell_behind_its_rate_proves_less():
    def ask_for_more(events):
        only(events, Begin)[0].rate *= 2

    assert alarms("kubernetes-workload", ask_for_more) == {"evidence": "inconclusive"}


@pytest.mark.parametrize(
    ("failing", "dns_down", "wanted"),
    [(slice(2, 10), False, {}), (slice(None), False, "fail"), (slice(None), True, "inconclusive")],
)
def test_only_a_long_failure_that_is_not_dns_s_fails_the_application(failing, dns_down, wanted):
    def turn_away(events):
        for visit in only(events, Visit)[failing]:
            visit.error, visit.dns_down = "refused", dns_down

    assert alarms("kubernetes-workload", turn_away) == (wanted and {"clients": wanted})


@pytest.mark.parametrize("fault", ["an early write is lost", "a late one is kept alone", "a stray"])
def test_a_restore_holds_the_source_at_one_revision(fault):
    def doctor(events):
        (restore,), page = only(events, Restored), only(events, Inherited)[0]
        last = only(events, Op, cluster=restore.source, kind="put", outcome="ok")[-1]
        if fault == "an early write is lost":
            del page.values[min(page.values)]
        else:
            page.values[last.key] = "other" if fault == "a stray" else last.value

    assert alarms("restored", doctor) == {"restored-data": "fail"}
