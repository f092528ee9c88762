from dataclasses import replace

import pytest

from stress.checks import Record, judge
from stress.model import Span, machine_of
from stress.record.events import Fault, Op
from stress.record.summary import worst
from tests.corpus.cases import ACCEPTS, FOLDER, cases
from tests.mutants.defects import DEFECTS

CASES = {case.name: case for case in cases()}


@pytest.mark.parametrize("name", CASES)
def test_a_saved_record_gets_its_verdict(name):
    case = CASES[name]
    results = judge(case.record())
    said = [f"{each.name}: {each.detail}" for each in results if each.verdict != "pass"]
    assert worst(each.verdict for each in results) in ACCEPTS[case.wanted], said
    failing = {each.name for each in results if each.verdict == "fail"}
    assert failing == set(filter(None, case.failing.split(","))), said
    assert not [line for line in said if "the check crashed" in line]


def test_every_record_has_a_verdict():
    assert set(FOLDER.iterdir()) == {case.path for case in CASES.values()}


@pytest.mark.parametrize("defect", DEFECTS)
def test_every_seeded_defect_has_a_record_that_its_own_checks_fail(defect):
    assert set(DEFECTS[defect].checks) <= set(CASES[f"defect-{defect}"].failing.split(","))


def test_a_total_is_named_for_its_largest_part():
    record = CASES["etcd-io-wrong-leader-flag-in-churn"].record()
    results = judge(record, known=lambda _, detail: "flag" if "flagged as" in detail else None)
    assert [(each.name, each.known) for each in results if each.verdict != "pass"] == [
        ("status", "flag")
    ]


def test_an_election_shows_in_the_reads_while_writes_are_refused():
    events = CASES["transfer-while-read-only"].events()
    left = [e for e in events if not (isinstance(e, Op) and e.kind == "get" and 32 < e.end < 34)]
    (result,) = (each for each in judge(Record(left)) if each.name == "elections")
    assert result.verdict != "pass"
    assert "unplanned election: term 4" in result.detail


def test_no_lease_is_due_while_the_leader_is_defragmented():
    def leases_expire(events):
        (result,) = (each for each in judge(Record(events)) if each.name == "leases-expire")
        return result.verdict

    events = CASES["druid-slow-defragmentation"].events()
    fault = Fault(id=99, phase="begin", kind="defragment", cluster="etcd", pods=["etcd-0"])
    times = {"begin": 156.2, "confirmed": 161.8, "end": 161.8}
    declared = [replace(fault, phase=phase, t=t) for phase, t in times.items()]
    assert (leases_expire(events), leases_expire(events + declared)) == ("inconclusive", "pass")


def test_a_member_that_never_returns_fails_one_check_and_leaves_none_in_doubt():
    """Or else a target could not list it as a known failure."""
    results = judge(CASES["cozystack-ended-pod-kept"].record())
    assert [each.name for each in results if each.verdict != "pass"] == ["converged"]


def test_a_members_own_cpu_limit_is_not_blamed_on_the_machine():
    measured = Span(16.5, 20.5)  # the kernel counts half of it as starvation of the node
    assert machine_of(CASES["members-throttled"].record()).crowded_s(measured) < 0.4
