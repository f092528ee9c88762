"""Fairness told another way than the product tells it: by every cluster that could exist.

A world is a number of voters. Until a settling, the operator may have got any part of the way
to each size, and no member that was struck need have come back.
"""

from stress.targets.sections import StrategySection

USUAL = StrategySection()
STOPS = {"kill", "wipe", "corrupt", "delete_pod", "end_pod", "evict", "hold_down"}
FREEZES = {"pause", "partition"}
LASTS = FREEZES | {"hold_down", "hold_new_pods", "hog", "lose_packets"}
UPKEEP = {"compact", "defragment", "lose_packets"}
ROLLS = {"set_profile", "upgrade", "change_option"}
CRASH_TRAPS = {"crash_before_write", "crash_after_write"}
TRAPS = CRASH_TRAPS | {"conflict", "lose_reply"}
HINDERS = {"refuse_calls", "hold_watches", "break_watches", "restart_on"}
HINDERS |= {"cut_off_operator", "keep_operator_down"}


def assert_fair(schedule, strategy=USUAL):
    _assert_sizes_allowed(schedule, strategy)
    _assert_victims_are_there(schedule, strategy)
    _assert_quorum_can_return(schedule, strategy)
    _assert_operator_can_act(schedule)


def _assert_operator_can_act(schedule):
    in_force, has_work, standby = set(), False, False
    for step, following in zip(schedule.steps, [*schedule.steps[1:], None], strict=True):
        if step.when == "settled":
            in_force, has_work = set(), False
        if in_force & HINDERS:
            assert not step.when, schedule
            assert not _destroys(step, schedule.start), schedule
        if step.crash_at or step.do in {"crash_operator", *TRAPS, *HINDERS}:
            assert not in_force & (HINDERS | CRASH_TRAPS), schedule
        assert not (standby and (step.crash_at or step.view)), schedule
        work = {"scale", *ROLLS, *STOPS, *FREEZES}
        if step.do in TRAPS:
            assert not in_force & TRAPS, schedule
            assert has_work or (following and following.do in work and not following.when), schedule
        has_work |= step.do in {*work, "restart_on"}
        standby |= step.do == "cut_off_operator"
        in_force = set() if step.do == "heal" else in_force | {step.do}


def _assert_sizes_allowed(schedule, strategy):
    sizes = [schedule.start.size, *(step.size for step in schedule.steps if step.do == "scale")]
    allowed = {"any": range(1, 10), "odd": range(1, 10, 2)}.get(str(strategy.sizes), strategy.sizes)
    assert set(sizes) <= set(allowed), schedule
    assert strategy.scales_in or sizes == sorted(sizes), schedule


def _assert_victims_are_there(schedule, strategy):
    size, founder, shrinking, inside, inside_s = schedule.start.size, True, False, None, 0
    for step in schedule.steps:
        inside_s += step.after_s
        if step.when == "settled":
            shrinking, inside = False, None
        if step.do == "heal" or inside_s >= (strategy.replaces_dead_after_s or 1000):
            inside = None
        role = step.member
        if role == "cut_off":
            assert inside, schedule
            role, inside = inside, None
        elif step.do in STOPS | FREEZES:
            assert founder or role != "founder", schedule
            assert not (shrinking and strategy.leaves_first == "any"), schedule
        if step.do == "partition":
            inside, inside_s = role, 0
        if step.size and step.size < size:
            shrinking, inside, founder = True, None, founder and strategy.leaves_first != "any"
        size = step.size or size
        if role == "founder" and _destroys(step, schedule.start):
            founder = False
        if step.do in ROLLS and strategy.rollout != "restart":
            founder = False


def _destroys(step, start):
    return step.do in ("wipe", "corrupt") or (step.do in STOPS and not start.storage)


def _assert_quorum_can_return(schedule, strategy):
    start, struck = schedule.start, 0
    size, profile, version = start.size, start.profile, start.version
    since_settling, worlds, profiles, in_force = [], {size}, {profile}, []
    views = {"last_settling": size}
    for step in schedule.steps:
        if step.when == "settled":
            struck, views["last_settling"] = 0, size
            since_settling, worlds, profiles, in_force = [], {size}, {profile}, []
        # In a rollout that replaces members, a lone voter's successor is promoted too.
        may_leave = {"shrink"} if strategy.rollout == "restart" else {"shrink", *ROLLS}
        if step.when == "promoted" and not may_leave & set(since_settling):
            worlds.discard(1)
        done = step.do
        if step.do in ROLLS:
            views = {}
        if step.view:
            shown = views.get(step.view)
            assert shown, schedule
            assert strategy.scales_in or shown == size, schedule
            worlds = set(range(min(*worlds, shown), max(*worlds, shown) + 1))
            since_settling += ["grow", "shrink"] * (shown != size)
        if step.do == "scale":
            views["last_edit"] = size
            assert step.size != size, schedule
            done, size = "grow" if step.size > size else "shrink", step.size
            worlds = set(range(min(*worlds, size), max(*worlds, size) + 1))
        if _destroys(step, start):
            done = "loss"
        since_settling.append(done)
        takes_a_vote = step.do in STOPS | FREEZES and step.member != "cut_off"
        struck += takes_a_vote
        renewing = strategy.rollout != "restart" and bool(ROLLS & set(since_settling))
        one_out = renewing and strategy.rollout == "replace"
        sizes = worlds | {max(voters - one_out, 1) for voters in worlds}
        if "loss" in since_settling and (takes_a_vote or done == "loss"):
            assert all(2 * (voters - struck) > voters for voters in sizes), schedule
        if takes_a_vote and (renewing or "grow" in since_settling) and step.member != "learner":
            assert all(voters > struck for voters in sizes), schedule
        lasts = step.do in LASTS | HINDERS
        in_force = [] if step.do == "heal" else in_force + [step.do] * lasts
        if HINDERS & set(in_force):
            down = struck + bool(ROLLS & set(since_settling))
            assert all(2 * (voters - down) > voters for voters in sizes), schedule
        if ROLLS & set(since_settling):
            assert start.storage or renewing, schedule
            assert done != "loss", schedule
            assert not FREEZES & set(in_force), schedule
        if step.do == "move_leader":
            harmless = {done, "hog", "hold_new_pods", "crash_operator", "heal", *TRAPS, *HINDERS}
            assert set(since_settling) <= harmless | UPKEEP, schedule
        if step.do in {*UPKEEP, "corrupt"}:
            assert struck == (step.do == "corrupt"), schedule
            assert not {"grow", "shrink", *ROLLS} & set(since_settling), schedule
        if step.do == "set_profile":
            assert step.profile not in profiles, schedule
            profiles.add(profile := step.profile)
        if step.do == "upgrade":
            assert version < step.version, schedule
            version = step.version
