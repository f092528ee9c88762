import pytest

from stress.errors import StressError
from stress.explore import Player
from stress.explore.lineup import Lineup
from stress.explore.pytest_export import as_pytest
from stress.explore.runner import act_out
from stress.explore.schedule import Start, Step
from stress.explore.victims import Unfit, Victims
from stress.explore.worst_case import WorstCaseState
from stress.record.events import Expectation
from stress.targets.sections import KnownFailure
from tests.explore.stand_in import REFERENCE, StandIn, drawn, schedule, view_of

pytestmark = pytest.mark.usefixtures("no_waiting")


def calls_of_pasted(each, check="write-gap", remark="failed 5 of 5", target=REFERENCE):
    names, etcd = {}, StandIn(target=target)
    exec(compile(as_pytest(each, check, remark), "pasted", "exec"), names)
    (test,) = (value for name, value in names.items() if name.startswith("test_"))
    test(etcd)
    return etcd.calls, {mark.name: mark for mark in test.pytestmark}


def test_the_pasted_scenario_makes_the_calls_that_replay_makes():
    verbs = set()
    for each in drawn(7, 100):
        replayed = StandIn()
        act_out(replayed, each, [], strict=True)
        calls, marks = calls_of_pasted(each)
        assert calls == replayed.calls
        assert "alone" in marks
        needs = marks["needs"].kwargs
        assert (needs.get("etcd", []), needs["sizes"]) == (each.versions(), each.sizes())
        assert "crash" not in {call[0] for call in calls} or "operator" in needs["keys"]
        verbs |= {call[0] for call in calls}
    assert verbs >= {"trap", "crash", "hog", "wipe", "upgrade", "set_options", "heal_all", "settle"}


@pytest.mark.parametrize("text", ['"); raise SystemExit #', "a\nimport x\r\0", "\\", "é😀\u2028'"])
def test_a_users_text_stays_text(text):
    timeouts = {"election_timeouts_ms": {"default": 1000, text: 2000}}
    target = REFERENCE.model_copy(
        update={"profiles": REFERENCE.profiles.model_copy(update=timeouts)}
    )
    each = schedule(1, {"do": "set_profile", "profile": text}, profile="default")
    assert ("set_profile", text, ("wait", False)) in calls_of_pasted(each, text, text, target)[0]


def test_roles_are_resolved_as_the_step_is_taken():
    etcd = StandIn()
    play = Player(etcd, size=5, leader="last")
    for action, role in (("pause", "follower"), ("kill", "follower"), ("kill", "leader")):
        play.do(action, member=role)
    assert etcd.calls[-3:] == [("pause", "etcd-0"), ("kill", "etcd-1"), ("kill", "etcd-4")]
    assert [each.pair.state for each in play.played] == ["steady", "degraded", "degraded"]


def test_a_step_whose_state_never_shows_is_skipped_and_keeps_a_replay_from_passing():
    etcd = StandIn()
    play = Player(etcd, size=3)
    play.do("scale", size=4)
    play.do("crash_operator", when="learner")
    play.require_every_step()
    assert play.played[1].pair is None
    assert [call[:2] for call in etcd.calls[-2:]] == [("scale", 4), ("presume", False)]


def test_a_site_that_is_never_reached_is_disarmed_and_not_counted():
    etcd = StandIn(hits=0)
    play = Player(etcd, size=3)
    play.do("scale", size=2, crash_at="afterLeaderMove")
    assert etcd.calls[-1] == ("crash", "short of afterLeaderMove")
    assert (play.played[0].pair.action, bool(play.played[0].missed)) == ("shrink", True)


def test_a_victim_that_vanishes_is_a_skipped_step():
    def kill(pod):
        raise StressError("no running container")

    play = Player(StandIn(), size=3)
    play.cluster.kill = kill
    play.do("kill", member="leader")
    play.do("wipe", member="follower")  # unfair, if the kill did land
    assert [each.pair for each in play.played] == [None, None]


@pytest.mark.parametrize("known", [False, True])
def test_a_new_failure_seen_at_a_settling_ends_the_schedule(known):
    listed = [KnownFailure(scenario="*", check="mine", reason="old")] * known
    target = REFERENCE.model_copy(update={"known_failures": listed})
    etcd = StandIn(events=[Expectation(name="mine", verdict="fail", detail="")], target=target)
    play = Player(etcd, size=3)
    play.do("hog", when="settled")
    play.do("crash_operator")
    assert [bool(each.pair) for each in play.played] == [known, known]


@pytest.mark.parametrize(
    ("view", "wanted", "action", "role", "why"),
    [
        (view_of(3, silent=[1]), 3, "wipe", "follower", "with data lost"),
        (view_of(3, learners=[2]), 3, "wipe", "follower", "with data lost"),
        (view_of(4), 3, "kill", "last", "may be leaving"),
        (view_of(3, silent=[0]), 3, "kill", "follower", "no member that is up leads"),
        (view_of(2, learners=[1]), 2, "kill", "leader", "the only voter"),
        (view_of(3), 3, "kill", "founder", "no founder is up"),
        (view_of(3), 3, "kill", "cut_off", "the partitioned pod is gone"),
        (view_of(3), 3, "evict", "learner", "no learner is up"),
        (view_of(5, silent=[4]), 5, "evict", "leader", "might hand over"),
        (view_of(3, restarts=2), 3, "kill", "last", "slow to restart"),
        (view_of(3, restarts=1), 3, "wipe", "last", "slow to restart"),
    ],
)
def test_the_live_cluster_overrules_the_plan(view, wanted, action, role, why):
    lineup = Lineup(view, view.members[::-1], founder=None)
    worst_case = WorstCaseState.at(Start(size=wanted), REFERENCE.strategy)
    with pytest.raises(Unfit, match=why):
        Victims().choose(lineup, Step(do=action, member=role), worst_case)
