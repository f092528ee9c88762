from dataclasses import replace

import pytest

from stress.checks import STANDING_CHECKS, Record, failed, judge, passed
from stress.record import events as ev
from tests.checks.story import Story, alarms, only, results, without

# These judge the workloads beside the probe, and restores: see test_objects.py and test_leases.py.
OF_OTHER_RECORDS = {"watches", "leases-live", "leases-expire", "clients"}
OF_OTHER_RECORDS |= {"restored-data", "restored-revision"}


def test_a_correct_operator_passes_every_check_through_churn_and_a_fault():
    story = Story(1, idle_s=20).proxied().call("create", "services", "c").scale(3).scale(7).scale(3)
    story.emit(ev.ResourceEdit(cluster="unwatched", generation=1))
    story.heal(story.fault("hog"))
    found = results(story.scale(1).scale(3))
    due = STANDING_CHECKS.keys() - OF_OTHER_RECORDS
    assert {name: r.verdict for name, r in found.items()} == dict.fromkeys(due, "pass")


def test_checks_that_do_not_apply_are_left_out():
    found = results(Story(features=[], claims=False))
    unclaimed = {"faults", "volumes", "status", "disruption-budget"}
    assert (
        STANDING_CHECKS.keys() - found
        == unclaimed | {"ownership", "quiet", "proxy"} | OF_OTHER_RECORDS
    )


@pytest.mark.parametrize("kind", [ev.Begin, ev.End, ev.Load, ev.Op, ev.Contents, ev.Usage])
def test_missing_evidence_is_inconclusive(kind):
    found = alarms(without(Story().finish(), kind))
    assert found["evidence"] == "inconclusive"
    assert "fail" not in found.values()


@pytest.mark.parametrize(
    ("kind", "checks"),
    [
        (ev.Members, "converged hashes learners members-match-pods quorum-margin identity status"),
        (ev.Pod, "members-match-pods quorum-margin restarts"),
        (ev.MemberStatus, "quorum-margin elections voters-answer"),
        (ev.Settled, "converged"),
        (ev.Hash, "hashes"),
        (ev.Claims, "volumes"),
        (ev.ResourceStatus, "status"),
        (ev.Budget, "disruption-budget"),
        (ev.Usage, "cpu-budget"),
        (ev.Op, "write-gap durability linearizable"),
    ],
)
def test_a_check_without_its_evidence_is_inconclusive(kind, checks):
    found = alarms(without(Story().finish(), kind))
    assert {found.get(name) for name in checks.split()} == {"inconclusive"}


def test_one_missing_operation_shows():
    events = Story().finish()
    events.remove(only(events, ev.Op)[5])
    assert alarms(events) == {"evidence": "inconclusive", "durability": "inconclusive"}


def test_a_slow_load_is_inconclusive():
    events = Story().finish()
    for op in only(events, ev.Op)[::2]:
        events.remove(op)
    only(events, ev.Load)[-1].issued = len(only(events, ev.Op))
    assert "under 20" in results(events)["evidence"].detail


@pytest.mark.parametrize(
    ("start", "end", "stall", "expected"),
    [
        (2, 99, 0, {"cpu-budget": "inconclusive"}),
        (0, 20, 0, {"cpu-budget": "inconclusive"}),
        (17, 27, 0, {"cpu-budget": "inconclusive"}),
        (17, 27, 9, {}),
        (17, 20, 0, {}),
    ],
)
def test_cpu_samples_must_cover_the_scenario(start, end, stall, expected):
    events = Story().stall(stall).wait(20).finish()
    kept = [e for e in events if not (isinstance(e, ev.Usage) and start <= e.t < end)]
    assert alarms(kept) == expected


def test_a_fault_must_be_confirmed_or_refused():
    story = Story()
    story.heal(story.fault("operator_crash", confirmed=False))
    assert alarms(story) == {"faults": "inconclusive"}


def refused_eviction(story):
    return story.emit(replace(story.fault("evict", 1, confirmed=False), phase="refused")).wait(1)


def test_a_refusal_alone_delivers_nothing():
    earlier = ev.Expectation(name="budget", verdict="pass", detail="")
    assert alarms(refused_eviction(Story().emit(earlier).wait(1))) == {"faults": "inconclusive"}
    story = refused_eviction(Story())
    fault = story.fault("evict", 1)
    assert alarms(story.replace_pod(1).heal(fault)) == {}


def test_a_refusal_is_a_result_if_it_is_expected_or_kept_quorum():
    expected = ev.Expectation(name="refused", verdict="pass", detail="")
    assert alarms(refused_eviction(Story()).emit(expected)) == {}
    assert alarms(refused_eviction(Story(2))) == {}
    assert alarms(refused_eviction(Story().change_pod(2, ready=False))) == {}


def test_a_scenario_with_no_cluster_is_judged_on_its_expectations():
    frame = [*only(Story().events, ev.Begin), ev.End(t=5)]
    assert alarms(frame) == alarms([]) == {"evidence": "inconclusive"}
    said = [
        ev.Expectation(t=t, name="refused", verdict=verdict, detail=verdict)
        for t, verdict in enumerate(["pass", "fail", "inconclusive"])
    ]
    assert list(results(frame + said)) == ["evidence", "refused"]
    assert alarms(frame + said) == {"refused": "fail"}


def test_an_expectation_cannot_mask_a_standing_check():
    story = Story().freeze(3).emit(ev.Expectation(name="write-gap", verdict="pass", detail=""))
    assert alarms(story.wait(3)) == {"write-gap": "fail"}


def test_a_cluster_that_never_came_up_fails_to_converge():
    never = [
        ev.Desired(cluster="d", size=3, version="", election_timeout_ms=1000),
        ev.Settled(t=9, cluster="d", ok=False, waited_s=9, detail="no pods"),
    ]
    found = results(Story().finish() + never)
    assert [name for name, result in found.items() if result.verdict == "fail"] == ["converged"]
    assert found["converged"].detail == "d: not settled after 9.0 s: no pods"


def test_an_undeclared_cluster_is_not_judged():
    stuck = ev.Pod(t=3, cluster="stuck", name="stuck-0", uid="u", restarts=5)
    assert alarms([*Story().finish(), stuck]) == {}


def test_a_cluster_is_judged_only_up_to_its_audit():
    story = Story()
    story.finish()
    story.wait(1).desire(size=5).delete_pod(0).delete_pod(1).restart(2).wait(60).emit(ev.End())
    assert alarms(story.events) == {}


def test_users_checks_are_named_placed_and_contained():
    def too_slow(record):
        return failed("slow", t=17.5)

    def each_cluster(record):
        yield from (passed(name) for name in record.clusters)

    def crashes(record):
        raise KeyError("x")

    def forgets_the_result(record):
        return True

    def does_not_apply(record):
        return None

    record = Record(Story().step("scale to 5").finish())
    extra = [too_slow, each_cluster, crashes, forgets_the_result, does_not_apply]
    assert [(r.name, r.verdict, r.step) for r in judge(record, extra)[-4:]] == [
        ("too-slow", "fail", "scale to 5"),
        ("each-cluster", "pass", None),
        ("crashes", "inconclusive", None),
        ("forgets-the-result", "inconclusive", None),
    ]


def test_the_step_is_the_innermost_under_way():
    marks = [(1, "begin"), (2, "begin"), (2, "end"), (1, "end")]
    record = Record(
        ev.Step(t=t, id=id, phase=phase, name=f"step {id}") for t, (id, phase) in enumerate(marks)
    )
    steps = [record.step_at(t - 0.5) for t in range(5)]
    assert steps == [None, "step 1", "step 2", "step 1", None]


@pytest.mark.parametrize(("second_s", "known"), [(0, "slow to hand over"), (5, None)])
def test_a_known_failure_hides_no_other_of_the_same_check(second_s, known):
    record = Record(Story().freeze(3).wait(10).freeze(second_s).wait(10).finish())

    def reason(check, detail):
        return "slow to hand over" if check == "write-gap" and "3,000 ms" in detail else None

    (result,) = (each for each in judge(record, known=reason) if each.verdict == "fail")
    assert (result.known, "5,000 ms" in result.detail) == (known, not known)
