"""A trap's thread, beside the scenario's."""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from stress.observer.protocol import Call, Calls, Rule, RuleState
from stress.record.events import Desired
from stress.scenario import api
from stress.scenario.journal import Journal
from stress.scenario.traps import Trap

PATIENCE_S = 30  # only a test that fails waits this long
WRITE = Call(verb="create", kind="pods", name="x")


class FakeLink:
    def __init__(self):
        self.rules, self.caught, self.removed, self.marks = {}, {}, [], []
        self._numbers = itertools.count(1)
        self._changed = threading.Condition()

    def add_rule(self, rule):
        with self._changed:
            self.rules[number := next(self._numbers)] = rule
            self._changed.notify_all()
        return number

    def await_rule(self, number, timeout):
        self.until(lambda: number in self.caught or number not in self.rules)
        return RuleState(caught=self.caught.get(number), hits=int(number in self.caught))

    def remove_rule(self, number, drop=False, await_end=False):
        with self._changed:
            del self.rules[number]  # the observer, too, refuses to remove one twice
            self.removed.append((number, drop))
            self._changed.notify_all()
        return RuleState(hits=int(number in self.caught))

    def now(self):
        return 1.0

    def mark(self, event):
        with self._changed:
            self.marks.append(event)
            self._changed.notify_all()

    def is_proxied(self):
        return True

    def spring(self, number, call=WRITE):
        with self._changed:
            self.caught[number] = call
            self._changed.notify_all()

    def until(self, condition):
        with self._changed:
            assert self._changed.wait_for(condition, PATIENCE_S)


@pytest.fixture
def link():
    return FakeLink()


@pytest.fixture
def journal(link):
    return Journal(link)


def set_trap(journal, act, missed="lose_reply"):
    rule = Rule("trap before", Calls(verbs=["create"]), fault=journal.new_id(), skip=2, times=1)
    return Trap(journal, rule, "create", act, missed)


def test_it_acts_under_the_id_that_marks_the_call(journal, link):
    def act(trap, call):
        with trap.begin_fault("lose_reply", call, "before"):
            trap.let_go(drop=True)

    with set_trap(journal, act) as trap:
        fault = link.rules[1].fault
        link.spring(1)
        link.until(lambda: link.removed)
    assert (link.removed, trap.caught_at, trap.is_acting) == ([(1, True)], 1.0, False)
    assert [(each.id, each.phase) for each in link.marks] == [(fault, "begin"), (fault, "end")]
    assert link.marks[0].detail == "before create pods x"


@pytest.mark.parametrize(("missed", "phases"), [("conflict", ["begin", "end"]), (None, [])])
def test_one_that_never_springs_leaves_one_unconfirmed_fault_if_required(
    journal, link, missed, phases
):
    trap = set_trap(journal, lambda *_: None, missed)
    trap.heal()
    journal.heal_all()
    assert ([each.phase for each in link.marks], link.rules, trap.caught_at) == (phases, {}, None)


def test_set_again_leaves_no_gap_and_takes_a_new_id(journal, link):
    in_force = []

    def act(trap, call):
        trap.set_again()
        trap.begin_fault("crash_at_write", call)
        trap.let_go()
        trap.let_go()  # which must not take the successor
        in_force.extend(link.rules.values())

    with set_trap(journal, act) as trap:
        link.spring(1)
        link.spring(2)
        link.until(lambda: len(link.removed) >= 2)
    assert [fault.event.id for fault in trap.faults] == [1, 2]
    assert (in_force[0].fault, in_force[0].skip, link.rules) == (2, 0, {})


def test_every_heal_waits_for_the_act_and_leaves_its_write_to_it(journal, link):
    go_on, acted = threading.Event(), []

    def act(trap, call):
        trap.set_again()
        assert go_on.wait(PATIENCE_S)
        trap.set_again()  # too late
        trap.let_go(drop=True)
        acted.append(call)

    def heal():
        trap.heal()
        return len(acted)

    trap = set_trap(journal, act)
    link.spring(1)
    link.until(lambda: 2 in link.rules)
    with ThreadPoolExecutor(2) as threads:
        heals = [threads.submit(heal) for _ in range(2)]
        link.until(lambda: link.removed)
        was_acting = trap.is_acting
        go_on.set()
    assert (was_acting, [each.result() for each in heals]) == (True, [1, 1])
    assert (link.removed, link.rules) == ([(2, False), (1, True)], {})


@pytest.mark.parametrize("error", [KeyError, pytest.skip.Exception])
def test_an_error_frees_the_operator_at_once_and_is_raised_by_the_first_heal(journal, link, error):
    def act(trap, call):
        trap.set_again()
        raise error("in the act")

    trap = set_trap(journal, act)
    link.spring(1)
    link.until(lambda: not link.rules)
    with pytest.raises(error, match="in the act"):
        trap.heal()
    journal.heal_all()
    assert (link.removed, link.marks) == ([(1, False), (2, False)], [])


def test_a_heal_that_races_with_writes_removes_each_rule_once():
    for writes in range(100):
        link = FakeLink()
        trap = set_trap(Journal(link), lambda trap, call: trap.set_again())
        for number in range(1, 6):
            link.spring(number)
        link.until(lambda link=link, writes=writes: len(link.removed) >= writes % 5)
        trap.heal()
        assert (link.rules, trap.is_acting) == ({}, False)
        assert bool(link.marks) == (trap.caught_at is None)


def api_of(journal, operator=None, record=None):
    context = SimpleNamespace(journal=journal, link=journal.link, testbed=Mock(), record=record)
    return api.Api(context, operator or Mock())


@pytest.mark.parametrize(
    ("requests", "refused"),
    [("aabbaa", "a-b-a-"), ("abb", "ab-"), ("abcdefg", "abcde-g")],
    ids=["retried", "overtaken", "never the same"],
)
def test_refuse_every_lets_only_a_retry_through(journal, link, requests, refused):
    outcomes = ""
    with api_of(journal).refuse_every() as trap:
        for request in requests:
            (number,), before = link.rules, len(trap.faults)
            link.spring(number, replace(WRITE, request=request))
            link.until(lambda number=number: number not in link.rules and len(link.rules) == 1)
            outcomes += request if len(trap.faults) > before else "-"
    assert outcomes == refused


@pytest.mark.parametrize(("is_listed", "sizes"), [(True, [3, 5]), (False, [])])
def test_an_older_view_changes_what_is_asked_only_if_it_is_shown(
    journal, link, monkeypatch, is_listed, sizes
):
    def crash(_):
        if is_listed:
            link.spring(1)
            link.until(lambda: len(link.marks) > 1)

    def await_rule(number, timeout, waiting=link.await_rule):
        return RuleState() if not is_listed and not timeout else waiting(number, timeout)

    monkeypatch.setattr(api, "FIRST_LIST_S", 0)
    link.await_rule = await_rule
    edits = [
        Desired(t=t, cluster="c", size=size, version="", election_timeout_ms=1000)
        for t, size in ((1.0, 3), (3.0, 5))
    ]
    record = Mock(clusters=["c"], of=lambda *_: edits)
    api_of(journal, Mock(crash=crash), lambda: record).restart_on(api.Version("9", 2.0)).heal()
    assert [each.size for each in link.marks if isinstance(each, Desired)] == sizes


def test_refuse_every_ends_for_an_operator_that_never_repeats_a_write(journal, link, monkeypatch):
    monkeypatch.setattr(api, "MOST_REFUSED", 2)
    with api_of(journal).refuse_every() as trap:
        for request in "abc":
            (number,) = link.rules
            link.spring(number, replace(WRITE, request=request))
            link.until(lambda number=number: number not in link.rules and len(link.rules) <= 1)
        assert (len(trap.faults), link.rules) == (2, {})
