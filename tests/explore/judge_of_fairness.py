"""Fairness told another way than the product tells it: by every cluster that could exist.

A world is a number of voters. Until a settling, the operator may have got any part of the way
to each size, and no member that was struck need have come back.
"""

STOPS = {"kill", "wipe", "delete_pod", "evict", "hold_down"}
FREEZES = {"pause", "partition"}
LASTS = FREEZES | {"hold_down", "hold_new_pods", "hog"}
ROLLS = {"set_profile", "upgrade", "change_option"}


def assert_fair(schedule):
    start = schedule.start
    size, profile, version = start.size, start.profile, start.version
    since_settling, worlds, profiles, in_force = [], {size}, {profile}, []
    for step in schedule.steps:
        if step.when == "settled":
            since_settling, worlds, profiles, in_force = [], {size}, {profile}, []
        if step.when == "promoted" and "shrink" not in since_settling:
            worlds.discard(1)
        done = step.do
        if step.do == "scale":
            assert step.size != size, schedule
            done, size = "grow" if step.size > size else "shrink", step.size
            worlds = set(range(min(*worlds, size), max(*worlds, size) + 1))
        if step.do == "wipe" or (step.do in STOPS and not start.storage):
            done = "loss"
        since_settling.append(done)
        struck = sum(each in STOPS | FREEZES | {"loss"} for each in since_settling)
        if step.do in STOPS | FREEZES:
            if "loss" in since_settling:
                assert all(2 * (voters - struck) > voters for voters in worlds), schedule
            if "grow" in since_settling and step.member != "learner":
                assert all(voters > struck for voters in worlds), schedule
        in_force = [] if step.do == "heal" else in_force + [step.do] * (step.do in LASTS)
        if ROLLS & set(since_settling):
            assert start.storage, schedule
            assert done != "loss", schedule
            assert not FREEZES & set(in_force), schedule
        if step.do == "move_leader":
            assert set(since_settling) <= {done, "hog", "hold_new_pods", "crash_operator", "heal"}
        if step.do == "set_profile":
            assert step.profile not in profiles, schedule
            profiles.add(profile := step.profile)
        if step.do == "upgrade":
            assert version < step.version, schedule
            version = step.version
