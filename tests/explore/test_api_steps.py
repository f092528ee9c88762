"""Faults in the operator's calls, as steps of a schedule."""

import hashlib
import re

import pytest
import yaml

from stress.errors import StressError
from stress.explore import Player, api_player, fairness
from stress.explore.candidates import candidates
from stress.explore.generator import Generator
from stress.explore.reading import read_schedule
from stress.explore.runner import act_out
from stress.explore.schedule import API_FAULTS, Schedule
from stress.explore.shrinker import Failure, Shrinker
from stress.scenario.api import Version
from stress.scenario.journal import Stopped
from tests.explore.judge_of_fairness import assert_fair
from tests.explore.stand_in import REFERENCE, StandIn, drawn, schedule, view_of, working
from tests.explore.test_player import calls_of_pasted
from tests.manual import examples

pytestmark = pytest.mark.usefixtures("no_waiting")

NO_LEASE = REFERENCE.model_copy(
    update={"operator": REFERENCE.operator.model_copy(update={"lease": ""})}
)


def do(action, **keys):
    return {"do": action, **keys}


GROW, HEAL, DOWN = do("scale", size=4), do("heal"), do("keep_operator_down")
CUT, TRAP = do("cut_off_operator"), do("crash_after_write")
DELETE, REWIND = do("delete_pod", member="last"), do("restart_on", view="last_edit")


def play(*steps, etcd=None, strict=False):
    played = []
    act_out(etcd or StandIn(), schedule(3, *steps), played, strict)
    return played


@pytest.mark.parametrize(("seed", "digest"), [(0, "41b3f7f1e7a13307"), (1, "ef6ddbd3f2b439ce")])
def test_without_later_actions_a_seed_gives_the_schedules_of_commit_77a9b36(
    seed, digest, monkeypatch
):
    later = {"corrupt", "end_pod", "lose_packets", "defragment", "compact"}
    every = Generator._actions
    monkeypatch.setattr(
        Generator, "_actions", lambda *given: (s for s in every(*given) if s.do not in later)
    )
    text = " ".join(map(str, drawn(seed, 40, proxy=False)))
    assert hashlib.sha256(text.encode()).hexdigest().startswith(digest)


def test_they_are_about_a_quarter_of_the_edits_and_faults():
    steps = [s for seed in range(4) for each in drawn(seed, 25) for s in each.steps]
    share = sum(s.do in API_FAULTS for s in steps) / sum(s.do != "heal" for s in steps)
    assert 0.15 < share < 0.3


def test_a_standby_needs_a_lease():
    assert "gives no `operator.lease`" in fairness.objection(schedule(3, CUT), NO_LEASE).problem
    assert all(s.do != CUT["do"] for each in drawn(0, 60, NO_LEASE) for s in each.steps)


@pytest.mark.parametrize(
    ("unfair", "said"),
    [
        (schedule(3, DOWN, GROW, HEAL | {"when": "learner"}), "may never show"),
        (schedule(3, DOWN, GROW | {"crash_at": "afterClaimCreate"}), "hinders the operator"),
        (schedule(3, do("hold_watches"), do("crash_operator")), "hinders the operator"),
        (schedule(3, DOWN, TRAP, GROW), "hinders the operator"),
        (schedule(3, TRAP, GROW, DOWN), "may still be waiting"),
        (schedule(3, do("conflict"), GROW, do("lose_reply")), "may still be waiting"),
        (schedule(3, TRAP), "no write is coming"),
        (schedule(3, TRAP, GROW | {"when": "settled"}), "no write is coming"),
        (schedule(3, DOWN, do("wipe", member="last")), "repairs no loss"),
        (schedule(3, DOWN, DELETE, DELETE), "must stay up without it"),
        (schedule(1, do("change_option"), DOWN), "must stay up without it"),
        (schedule(3, CUT, GROW, REWIND | {"when": "settled"}), "needs a lone replica"),
        (schedule(3, REWIND), "put a `scale` first"),
        (schedule(3, GROW, do("change_option"), REWIND), "no rollout since"),
        (
            schedule(1, do("scale", size=3), DELETE | {"when": "settled"}, REWIND),
            "a majority of 1",
        ),
    ],
    ids=str,
)
def test_both_models_refuse(unfair, said):
    assert said in fairness.objection(unfair, REFERENCE).problem
    with pytest.raises(AssertionError):
        assert_fair(unfair)


def test_an_older_view_asks_for_no_scale_in_that_the_target_refuses():
    each = schedule(3, GROW, REWIND | {"when": "settled"})
    assert fairness.objection(each, REFERENCE) is None
    assert "no scale-in" in fairness.objection(each, working(scales_in=False)).problem


@pytest.mark.parametrize(
    ("step", "said"),
    [
        ("{do: refuse_calls}", "status: missing; `refuse_calls` needs `status:` with 500, 429"),
        ("{do: refuse_calls, status: 404}", "status: no call is refused with 404; write 500"),
        ("{do: refuse_calls, status: 409}", "write `do: conflict`"),
        ("{do: restart_on}", "with `last_settling` or `last_edit`"),
        ("{do: restart_on, view: last_edt}", "did you mean `last_edit`?"),
        ("{do: conflict, nth: 0}", "steps[0].nth"),
        ("{do: hold_watches, nth: 2}", "`hold_watches` takes no `nth`; remove it"),
        ("{do: restart_on, view: last_settling}", "nothing has changed"),
        ("{do: pause, member: last}\n- {do: break_watches}", "slow to heal"),
    ],
)
def test_a_mistake_names_its_cause_and_the_fix(tmp_path, step, said):
    (file := tmp_path / "s.yaml").write_text(f"format: 1\nstart: {{size: 3}}\nsteps:\n- {step}\n")
    with pytest.raises(StressError, match=re.escape(said)):
        read_schedule(file, REFERENCE)


@pytest.mark.parametrize(
    ("step", "calls"),
    [
        (do("crash_before_write", nth=2), [("crash_before", "write", 2)]),
        (TRAP, [("crash_after", "write", 1)]),
        (do("conflict"), [("conflict", "update", 1)]),
        (do("lose_reply"), [("lose_reply", "write", 1)]),
        (do("refuse_calls", status=429), [("refuse", "write", 429)]),
        (do("refuse_calls", status=403), [("refuse", "create", 403)]),
        (do("hold_watches"), [("hold_watches",)]),
        (do("break_watches"), [("break_watches",)]),
        (CUT, [("add_standby",), ("cut_off",)]),
        (DOWN, [("keep_down",)]),
    ],
    ids=str,
)
@pytest.mark.parametrize("delivers", [True, False])
def test_a_fault_counts_only_if_it_was_delivered(step, calls, delivers):
    etcd = StandIn(delivers=delivers)
    fault, _ = play(step, GROW, etcd=etcd, strict=True)
    assert etcd.calls[3:-1] == [*calls, ("scale", 4, False), ("heal_all",)]
    assert etcd.calls[-1][:2] == ("presume", delivers)
    assert (bool(fault.pair), not fault.missed) == (delivers, delivers)


def test_a_heal_that_stops_the_scenario_still_counts_the_fault():
    etcd, played = StandIn(), []
    heal_all = etcd.context.journal.heal_all

    def no_takeover():
        heal_all()
        raise Stopped

    etcd.context.journal.heal_all = no_takeover
    with pytest.raises(Stopped):
        act_out(etcd, schedule(3, CUT, HEAL), played, strict=False)
    assert played[0].pair == ("steady", "cut_off_operator")


def test_a_heal_waits_for_the_write_of_a_trap(monkeypatch):
    monkeypatch.setattr(api_player, "SPRING_WAIT_S", 15)
    player = Player(etcd := StandIn(), size=3)
    player.do("lose_reply")
    player.do("scale", size=4)
    (trap,), looks = etcd.unhealed, iter([None, None, 1.0])

    def working_on_it(view):
        assert ("heal_all",) not in etcd.calls
        trap.caught_at = next(looks)

    player.cluster.looks_settled = working_on_it
    player.do("heal")
    assert trap.caught_at


@pytest.mark.parametrize(("view", "t"), [("last_settling", 3), ("last_edit", 4)])
def test_a_restart_is_on_the_view_that_it_names(view, t):
    etcd = StandIn(delivers=False)
    *_, restart = play(GROW, do("scale", size=5), do("restart_on", view=view), etcd=etcd)
    assert ("restart_on", Version("1", t)) in etcd.calls
    assert (restart.pair.action, bool(restart.missed)) == ("crash_operator", True)


def test_a_view_that_may_be_compacted_is_not_shown():
    player = Player(etcd := StandIn(), size=3)
    player.do("scale", size=4)
    etcd.now = lambda: 300
    player.do("restart_on", view="last_edit")
    assert "compacted" in player.played[-1].missed


def test_a_size_that_a_hindered_operator_may_still_see_has_leavers():
    player = Player(StandIn(), size=5)
    player.cluster.view = lambda: view_of(5)
    player.do("scale", size=3)
    player.do("hold_watches")
    player.do("scale", size=5)
    player.do("kill", member="last")
    assert player.played[-1].missed == "etcd-4 may be leaving"


@pytest.mark.parametrize("why", ["--stress-no-proxy", "KUBERNETES_SERVICE_HOST"])
def test_without_the_proxy_only_keeping_the_operator_down_is_played(why):
    etcd = StandIn()
    etcd.context.link.is_proxied = lambda: False
    if why.startswith("--"):
        etcd.context.testbed.lacks["proxy"] = why
    trap, grow, down = play(TRAP, GROW, DOWN, etcd=etcd)
    assert (trap.pair, why in trap.missed) == (None, True)
    assert (grow.missed, down.missed) == ("", "")


@pytest.mark.parametrize(
    ("step", "keys", "proxy"),
    [(TRAP, [], True), (CUT, ["operator.lease"], True), (DOWN, [], None)],
    ids=str,
)
def test_a_pasted_scenario_says_what_it_needs(step, keys, proxy):
    needs = calls_of_pasted(schedule(3, step, GROW))[1]["needs"].kwargs
    assert (needs["keys"], needs.get("proxy")) == (["operator", *keys], proxy)


def test_a_trap_shrinks_with_the_step_that_springs_it():
    long = schedule(5, DOWN, DELETE, TRAP | {"when": "settled", "nth": 3}, GROW, HEAL, do("hog"))

    def fails(each):
        assert_fair(each)
        return Failure("", "", len(each.steps)) if TRAP["do"] in str(each) else None

    shrunk = Shrinker(REFERENCE, fails, lambda _: None, 60).shrink(long, fails(long))
    assert str(shrunk.schedule) == "start at 2; crash_after_write; scale 1"


def test_shrinking_tries_a_plain_crash_for_an_older_view():
    smaller = map(str, candidates(schedule(3, GROW, REWIND), REFERENCE, 2, ()))
    assert "start at 3; scale 4; crash_operator" in smaller


def test_the_manuals_example_is_fair_and_is_played_as_written():
    shown = Schedule.model_validate(yaml.safe_load(examples("explore.md", "yaml")[2]))
    assert fairness.objection(shown, REFERENCE) is None
    act_out(StandIn(), shown, played := [], strict=False)
    assert not any(each.missed for each in played)
