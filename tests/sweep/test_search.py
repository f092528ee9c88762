"""The search, against a simulated operator."""

import itertools
import json
import random
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path
from types import SimpleNamespace

import pytest

from stress.errors import StressError
from stress.record.codec import from_dict
from stress.sweep import planning, search
from stress.sweep.command import DEFAULT_NARROWING_RUNS
from stress.sweep.faults import KINDS
from stress.sweep.narrowing import bisect
from stress.sweep.results import CleanRun, SweepResults
from stress.sweep.tour import END_STATE
from tests.sweep.simulated import (
    POD,
    Bug,
    Operator,
    Overlaps,
    all_faults,
    blamed,
    fresh,
    with_status,
)

EARLY, CULPRIT = f"create: error-500 at {POD}", f"grow: error-500 at {POD}"
FAULTS = set(all_faults(["error-500"]))


def reloaded(results):
    return from_dict(SweepResults, json.loads(json.dumps(asdict(results))))


def only(*times):
    """True at these of its calls."""
    calls = itertools.count(1)
    return lambda *_: next(calls) in times


def test_a_sound_operator_passes_each_fault_in_one_try():
    operator = Operator()
    results = operator.sweep(fresh(KINDS))
    played = [str(point) for run in operator.runs for point in run.points]
    assert sorted(played) == sorted(with_status(results, "passed")) == sorted(all_faults())
    assert {point.kind for point in results.points} == set(KINDS)
    assert (results.findings, sum(not run.points for run in operator.runs)) == ([], 6)


@pytest.mark.parametrize("seed", range(40))
def test_a_single_culprit_is_narrowed_to(seed):
    draw = random.Random(seed)
    kind = draw.choice(list(KINDS))
    faults = all_faults([kind])
    culprit, check = draw.choice(faults), draw.choice(["converged", "quorum", END_STATE])
    shows_in = draw.choice(["", "audit"]) if check == "quorum" else ""
    results = Operator([Bug({culprit}, check, shows_in)]).sweep(fresh([kind]))
    assert blamed(results) == [(check, {culprit})]
    assert with_status(results, "failed") == {culprit}
    assert with_status(results, "passed") == set(faults) - {culprit}
    assert results.findings[0].failed == results.findings[0].runs > 1


@pytest.mark.parametrize("near", [1, 9, 18, 64])
def test_the_default_runs_find_and_confirm_one_among_64(near):
    for culprit in range(64):
        failed, tried = [], []

        def fails(part, culprit=culprit, failed=failed, tried=tried):
            tried.append(part)
            failed += [part] * (culprit in part)
            return culprit in part

        assert bisect(range(64), near, fails)
        assert (failed[-1], len(tried) < DEFAULT_NARROWING_RUNS) == ([culprit], True)


def test_harm_that_shows_in_a_later_operation_is_blamed_on_its_cause():
    results = Operator([Bug({EARLY}, shows_in="shrink")]).sweep()
    assert blamed(results) == [("converged", {EARLY})]
    assert results.findings[0].tour[-1] == "shrink"
    assert with_status(results, "passed") == FAULTS - {EARLY}


def test_a_pair_is_narrowed_to():
    results = Operator([Bug({EARLY, CULPRIT})]).sweep(narrowing_runs=20)
    assert blamed(results) == [("converged", {EARLY, CULPRIT})]
    assert with_status(results, "failed") == {EARLY, CULPRIT}


@pytest.mark.parametrize("runs", [0, 10, 1000])
def test_a_failure_that_never_comes_again_is_kept_and_convicts_no_fault(runs):
    results = Operator([Bug({CULPRIT}, when=only(1))]).sweep(narrowing_runs=runs)
    (finding,) = results.findings
    assert (finding.failed, finding.runs) == (1, 1 + bool(runs))
    assert finding.title.endswith("not narrowed")
    assert CULPRIT in with_status(results, "suspected")
    assert not results.count("failed", "waiting")


def test_two_culprits_in_one_run_are_both_found():
    results = Operator([Bug({EARLY}, "durability", "audit"), Bug({CULPRIT})]).sweep()
    assert blamed(results) == [("converged", {CULPRIT}), ("durability", {EARLY})]


def test_other_checks_that_fail_once_are_not_lost():
    results = Operator([Bug({CULPRIT}), Bug({CULPRIT}, "durability", when=only(2))]).sweep()
    assert list(results.findings[0].also) == ["durability"]


def test_one_cause_is_one_finding_and_is_narrowed_at_once_the_second_time():
    operator = Operator([Bug({CULPRIT}), Bug({f"grow: crash-after at {POD}"})])
    results = operator.sweep(fresh(["error-500", "crash-after"]))
    assert [len(group) for group in results.distinct_findings()] == [2]
    crashes = [len(run.points) for run in operator.runs if run.alone]
    assert [size for size in crashes if size < 5] == [1, 1]


@pytest.mark.parametrize("shows_in", ["grow", "audit"])
def test_what_always_fails_is_blamed_on_no_fault(shows_in):
    results = Operator([Bug(set(), "volumes", shows_in)]).sweep(fresh(["error-500", "busy-429"]))
    assert {(check, len(faults)) for check, faults in blamed(results)} == {("volumes", 0)}
    assert results.count("passed") == len(results.points)


def test_one_failure_with_no_fault_does_not_pass_a_fault_that_fails_the_same_check():
    bugs = [Bug(set(), "quorum", "grow", only(1)), Bug({CULPRIT}, "quorum")]
    assert CULPRIT in with_status(Operator(bugs).sweep(), "inconclusive")


def test_a_failure_in_a_run_that_delivered_nothing_is_blamed_on_no_fault():
    operator = Operator([Bug(set(), shows_in="grow", when=only(3))], delivery=lambda _: None)
    results = operator.sweep()
    assert blamed(results) == [("converged", set())]
    assert not results.count("passed", "failed", "waiting")


def test_a_fault_that_was_not_confirmed_can_be_blamed_but_cannot_pass():
    results = Operator([Bug({CULPRIT})], delivery=lambda _: "begun").sweep()
    assert (blamed(results), results.count("passed")) == ([("converged", {CULPRIT})], 0)


def test_an_operation_that_never_ends_is_left_out_and_the_rest_is_swept():
    results = Operator([Bug(set(), shows_in="roll-out")]).sweep()
    assert results.left_out == {"roll-out": planning.NEVER_ENDS}
    assert blamed(results) == [("converged", set())]
    assert with_status(results, "passed") == {f for f in FAULTS if not f.startswith("roll-out")}


def test_an_operation_that_has_ended_before_is_not_left_out():
    results = Operator([Bug(set(), shows_in="create", when=only(3))]).sweep()
    assert (results.left_out, with_status(results, "passed")) == ({}, FAULTS)


def test_noise_that_two_clean_runs_missed_is_no_finding_and_costs_no_coverage():
    noisy = ("create", "replace-pod", "roll-out")

    def state(run, operation):
        return {"pods/etcd-0 x": "1"} if len(operator.runs) > 6 and operation in noisy else {}

    operator = Operator(state=state)
    results = operator.sweep()
    assert (results.findings, with_status(results, "passed")) == ([], FAULTS)
    assert set(operator.excused) == {END_STATE}


def test_a_control_in_doubt_excuses_nothing():
    operator = Operator([Bug({CULPRIT}, END_STATE)], doubts=lambda run: run.dwells_in)
    operator.state = lambda run, _: {"pods/left": "1"} if run.dwells_in else {}
    (finding,) = operator.sweep().findings
    assert finding.ends_as == {"pods/left": "absent"}


@pytest.mark.parametrize(("how", "status"), [(None, "not reached"), ("refused", "no effect")])
def test_a_fault_that_is_not_delivered_does_not_pass(how, status):
    results = Operator(delivery=lambda p: how if str(p) == CULPRIT else "confirmed").sweep()
    assert with_status(results, status) == {CULPRIT}


def test_runs_in_doubt_pass_nothing_even_before_a_failure():
    results = Operator([Bug({CULPRIT})], doubts=lambda run: run.points).sweep()
    assert with_status(results, "inconclusive") == FAULTS - {CULPRIT}


def test_what_could_not_be_learned_is_learned_on_resuming():
    results = Operator(doubts=lambda run: "replace-data" in run.tour).sweep()
    assert planning.unlearned(results) == ["replace-data"]
    assert with_status(Operator().sweep(reloaded(results)), "passed") == FAULTS


def test_a_name_with_spaces_is_swept():
    results = Operator(writes=["create roles a b"]).sweep()
    assert "grow: error-500 at create roles a b" in with_status(results, "passed")


@pytest.mark.parametrize("seed", range(60))
def test_whatever_the_operator_does_it_ends_with_true_statuses(seed):
    draw = random.Random(seed)
    kinds = draw.sample(list(KINDS), 2)
    faults = all_faults(kinds)

    def chance(*odds):
        p = draw.choice(odds)
        return lambda *_: draw.random() < p

    checks = ["converged", "quorum", "volumes", END_STATE]
    bugs = [
        Bug(set(draw.sample(faults, draw.choice([0, 1, 1, 2]))), check, place, chance(1, 1, 0.3))
        for check in draw.sample(checks, 3)
        for place in [draw.choice(["", "grow", "audit"][: 2 + (check != END_STATE)])]
    ]
    missed, noisy = chance(0, 0.2), chance(0, 0.05)
    operator = Operator(bugs, chance(0, 0.3), lambda _: None if missed() else "confirmed")
    operator.state = lambda *_: {"pods/etcd-0 x": "1"} if noisy() else {}
    results = operator.sweep(fresh(kinds), narrowing_runs=draw.choice([0, 3, 10]))
    assert not results.count("waiting")
    assert with_status(results, "passed") <= operator.proven
    named = {str(point) for each in results.findings for point in each.faults}
    assert with_status(results, "failed") | with_status(results, "suspected") == named
    reported = {check for each in results.findings for check in (each.check, *each.also)}
    assert operator.failed_checks - {END_STATE} <= reported


@pytest.mark.parametrize("cut", ["time", "ctrl-c"])
@pytest.mark.parametrize("every", [1, 2, 5, 8, 9, 10, 11, 12, 13])
def test_a_sweep_in_parts_covers_what_a_whole_one_does(monkeypatch, cut, every):
    kinds = ["error-500", "older-view", "held-watch"]
    whole = Operator([Bug({CULPRIT})]).sweep(fresh(kinds))
    operator, results = Operator([Bug({CULPRIT})]), fresh(kinds)
    monkeypatch.setattr(search, "time", SimpleNamespace(monotonic=lambda: len(operator.runs)))

    def interrupt(run):
        if cut == "ctrl-c" and len(operator.runs) in (every, 2 * every + 1):
            raise KeyboardInterrupt

    operator.before = interrupt
    for _ in range(100):
        try:
            operator.sweep(results, seconds=every)
        except KeyboardInterrupt:
            assert bool(results.findings) == bool(operator.failed_checks)
        results = reloaded(results)
        if results.planned and not results.count("waiting"):
            break
    assert with_status(results, "passed") == with_status(whole, "passed")
    assert blamed(results) == blamed(whole)


def test_it_stops_at_the_findings_asked_for():
    results = Operator([Bug({EARLY}), Bug({CULPRIT})]).sweep(findings=1)
    assert blamed(results) == [("converged", {EARLY})]
    assert CULPRIT in with_status(results, "waiting")


def test_a_run_that_needs_the_operator_alone_overlaps_no_other():
    kinds = ["lost-reply", "error-500", "crash-after", "busy-429"]
    operator = Operator([Bug({f"grow: {kind} at {POD}"}, END_STATE) for kind in kinds])
    overlaps = Overlaps(operator)
    assert len(operator.sweep(fresh(kinds), at_once=3).findings) == 4
    assert {tuple(each) for each in overlaps.seen if any(each)} == {(True,)}
    assert 1 < max(map(len, overlaps.seen)) <= 3


def test_an_error_in_a_run_stops_the_sweep_after_saving():
    def die(run):
        if run.points:
            raise StressError("the node died")

    operator, saved = Operator(before=die), []
    with pytest.raises(StressError, match="the node died"):
        operator.sweep(save=lambda: saved.append(operator.results.count("waiting")))
    assert saved[-1] == len(FAULTS)


INTERRUPTED = """
import os, signal, threading, time
from tests.sweep.simulated import Operator

signal.signal(signal.SIGINT, signal.default_int_handler)
three = threading.Barrier(3, lambda: os.kill(os.getpid(), signal.SIGINT))
operator = Operator(before=lambda run: (three.wait(), time.sleep(600)))
try:
    operator.sweep(at_once=3, save=lambda: print("saved"))
except KeyboardInterrupt:
    print(len(operator.runs))
"""


def test_ctrl_c_does_not_wait_for_the_runs_in_flight():
    command, root = [sys.executable, "-c", INTERRUPTED], Path(__file__).parents[2]
    done = subprocess.run(command, cwd=root, capture_output=True, text=True, timeout=60, check=True)
    assert done.stdout.split() == ["saved", "3"]


def test_harm_that_shows_only_at_the_next_edit_is_found():
    culprit = "create-again: held-watch at the start (watch pods)"
    operator = Operator([Bug({culprit}, shows_in="grow-last")])
    results = operator.sweep(fresh(["held-watch"], ["create-again"]))
    assert with_status(results, "failed") == {culprit}
    assert not any(point.operation == "grow-last" for point in Operator().sweep().points)


def test_one_refused_older_view_spares_the_other_runs():
    operator = Operator(delivery=lambda point: "refused")
    results = operator.sweep(fresh(["older-view"]))
    assert results.count("no effect") == len(results.points) > 10
    assert sum(bool(run.points) for run in operator.runs) == 1


def test_a_repeat_that_changed_nothing_is_no_distinct_write_and_keeps_its_number():
    apply = "patch services etcd"
    run = CleanRun([apply, apply, POD, apply, apply], {}, 1.0, idle=[0, 1, 4])
    assert planning.distinct_writes([run, run]) == [(apply, 1), (POD, 1), (apply, 3)]


def test_every_kind_is_tried_before_any_watch_is_held_by_itself():
    operator = Operator()
    operator.sweep(fresh(KINDS))
    runs = [any(p.write.startswith("watch ") for p in run.points) for run in operator.runs]
    assert any(runs)
    assert runs == sorted(runs)


def test_an_operation_that_never_ends_is_waited_for_only_once():
    operator = Operator([Bug(set(), shows_in="grow-again")])
    results = operator.sweep()
    assert sum("grow-again" in run.tour for run in operator.runs) == 1
    assert len(results.clean["delete"]) == planning.CLEAN_RUNS


def test_a_slow_operator_gets_its_first_faults_where_most_of_its_writes_are():
    results = Operator().sweep(fresh(KINDS))
    for point in results.points:
        point.status, point.tries = "waiting", 0
    results.clean["create"][0].seconds = planning.SLOW_TOUR_S - 10
    results.clean["replace-data"][0].seconds = 20
    is_first = ["replace-data" not in run.tour for run in planning.runs_due(results)]
    assert (is_first[0], is_first) == (True, sorted(is_first, reverse=True))
