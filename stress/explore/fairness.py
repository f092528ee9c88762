"""Whether a correct operator must come through a schedule with every check passing.

Each objection says what is wrong and how to mend it. `victims` looks again at play time.
"""

from dataclasses import dataclass

from stress.config.userfile import Location, suggest
from stress.explore import api_fairness
from stress.explore.schedule import (
    CUTS,
    MEMBER_FAULTS,
    ON_A_WELL_MEMBER,
    ROLLOUTS,
    Schedule,
    Start,
    Step,
    effects_of,
)
from stress.explore.worst_case import WorstCaseState, destroys_data, spare
from stress.targets.target import Target

MAX_IN_FORCE_S = 60  # beyond it, liveness probes begin to undo a pause
SAFE_START_FOR_3_6 = (3, 5, 26)

_SETTLE_FIRST = "add `when: settled`"
_FEATURE = {
    "set_profile": "profiles",
    "upgrade": "upgrades",
    "change_option": "rollouts",
    "hog": "cpu-request",  # a member with no request starves, through no fault of the operator's
}


@dataclass(frozen=True, slots=True)
class Objection:
    location: Location
    problem: str


def objection(schedule: Schedule, target: Target) -> Objection | None:
    """The first, or None if the schedule is fair."""
    if found := _to_start(schedule.start, target):
        return found
    if not schedule.steps:
        return Objection(("steps",), "there are none; add one, like `- {do: scale, size: 3}`")
    worst_case = WorstCaseState.at(schedule.start, target.strategy)
    for index, step in enumerate(schedule.steps):
        if problem := to_wait(worst_case, step, target):
            return Objection(("steps", index, "when" if step.when else "after_s"), problem)
        then, following = worst_case.after_wait(step), next(iter(schedule.steps[index + 1 :]), None)
        problem = to_action(then, step, target) or api_fairness.to_idle_trap(then, step, following)
        if problem:
            return Objection(("steps", index), problem)
        worst_case = worst_case.after(step)
    return None


def features_needed(schedule: Schedule) -> list[str]:
    start = schedule.start
    needed = {"volumes" if start.storage else "", "profiles" if start.profile else ""}
    for step in schedule.steps:
        needed.update(_features(step, start.storage))
    return sorted(needed - {""})


def to_wait(worst_case: WorstCaseState, step: Step, target: Target) -> str | None:
    if worst_case.after_wait(step).in_force_s > MAX_IN_FORCE_S:
        return f"faults would be in force for over {MAX_IN_FORCE_S} s; `heal` sooner"
    if step.when in (None, "settled"):
        return None
    if worst_case.hindrance:
        return f"`{step.when}` may never show under `{worst_case.hindrance}`; `heal` first"
    if step.when == "learner" and "learners" not in target.features:
        return _unclaimed(target, "learners")
    if step.when == "restarting" and worst_case.renewing:
        return "the target's rollouts restart no member; wait for `removed`"
    growing, replacing = worst_case.growing, worst_case.replacing
    possible, cause = {
        "learner": (growing or replacing, "a growth or a loss of data"),
        "promoted": (growing or worst_case.renewing, "a growth"),
        "removed": (worst_case.shrinking or replacing, "a shrinking or a loss of data"),
        "restarting": (worst_case.rolling, "a rollout"),
    }[step.when]
    return None if possible else f"`{step.when}` cannot show here; put {cause} before it"


def to_action(worst_case: WorstCaseState, step: Step, target: Target) -> str | None:
    """`worst_case` is the one that follows the step's wait."""
    return _to_action(worst_case, step, target) or api_fairness.to_action(worst_case, step, target)


def _to_action(worst_case: WorstCaseState, step: Step, target: Target) -> str | None:
    if (step.do == "crash_operator" or step.crash_at) and not target.operator:
        what = "`crash_at`" if step.crash_at else "this step"
        return f"the target {target.name} has no operator to crash; remove {what}"
    for feature in _features(step, worst_case.storage):
        if feature not in target.features:
            return _unclaimed(target, feature)
    if worst_case.damaged and step.do != "heal":
        return f"a corrupt member looks like a victim of whatever comes next; {_SETTLE_FIRST}"
    if step.size:
        return _to_resize(worst_case, step.size, step.crash_at, target)
    if step.do in ROLLOUTS:
        return _to_rollout(worst_case, step, target)
    if step.member == "cut_off":
        return _to_strike_inside(worst_case, step)
    if step.do in MEMBER_FAULTS:
        return _to_victim(worst_case, step) or _to_strike(worst_case, step)
    if step.do == "move_leader":
        return _to_transfer(worst_case, step)
    if step.do in ("compact", *ON_A_WELL_MEMBER):
        return _to_well_cluster(worst_case, step)
    if step.do == "heal" and not worst_case.in_force:
        return "no fault is in force; remove this step"
    if step.do in worst_case.in_force:
        return f"`{step.do}` is in force already; `heal` first"
    if step.do == "hog" and worst_case.holds_new_pods:
        hold = "hold_new_pods" if "hold_new_pods" in worst_case.in_force else "hold_down"
        return f"`{hold}` would hold the hog's pods too; swap the two"
    return None


def _features(step: Step, storage: bool) -> list[str]:
    needs = {
        _FEATURE.get(step.do, ""): step.do in _FEATURE,
        "data-loss-recovery": destroys_data(step, storage),
        "failpoints": step.crash_at is not None,
        "learners": "learner" in (step.member, step.when),
    }
    return [feature for feature, needed in needs.items() if needed]


def _unclaimed(target: Target, feature: str) -> str:
    return f"this needs `{feature}`, which the target {target.name} does not claim; remove it"


def _to_start(start: Start, target: Target) -> Objection | None:
    if refusal := _to_sizes(target, start.size):
        return Objection(("start", "size"), refusal)
    if start.storage and "volumes" not in target.features:
        problem = f"the target {target.name} does not claim `volumes`; add `storage: false`"
        return Objection(("start", "storage"), problem)
    if start.profile and (unknown := _to_profile_name(start.profile, target)):
        return Objection(("start", "profile"), unknown)
    return None


def _to_sizes(target: Target, *sizes: int) -> str | None:
    strategy = target.strategy
    if not (refusal := strategy.refusal(*sizes)):
        return None
    if strategy.allows_size(sizes[-1]):
        return f"{refusal}; ask for more than {sizes[0]}, or remove this step"
    if isinstance(strategy.sizes, list):
        return f"{refusal}; ask for one of {', '.join(map(str, strategy.sizes))}"
    return f"{refusal}; ask for an odd size"


def _to_profile_name(profile: str, target: Target) -> str | None:
    if not target.profiles or "profiles" not in target.features:
        return _unclaimed(target, "profiles")
    names = target.profiles.election_timeouts_ms
    return None if profile in names else f"`{profile}` is no profile; {suggest(profile, names)}"


def _to_resize(
    worst_case: WorstCaseState, size: int, site: str | None, target: Target
) -> str | None:
    if size == worst_case.size:
        return f"the size is {size} already; ask for another"
    if refusal := _to_sizes(target, worst_case.size, size):
        return refusal
    if worst_case.resized_under_cut:
        return "a second resize could replace the paused or partitioned member; `heal` first"
    if site and target.failpoints:
        work = "grow" if size > worst_case.size else "shrink"
        sites = [name for name, its in target.failpoints.sites.items() if its == work]
        if site not in sites:
            fix = suggest(site, sites) if sites else "remove `crash_at`"
            return f"`{site}` is not a site that the operator reaches as it {work}s; {fix}"
    return None


def _to_rollout(worst_case: WorstCaseState, step: Step, target: Target) -> str | None:
    if not worst_case.storage and target.strategy.rollout == "restart":
        return "a rollout would cost members their data; remove `storage: false`"
    if worst_case.cut:
        return "a rollout would replace the paused or partitioned pod; `heal` first"
    if step.profile:
        return _to_profile_name(step.profile, target) or _to_profile(
            worst_case, step.profile, target
        )
    if step.version:
        return _to_version(worst_case, step.version)
    if not target.resource.paths.options:
        return f"the target {target.name} has no `resource.paths.options`; remove this step"
    return None


def _to_profile(worst_case: WorstCaseState, profile: str, target: Target) -> str | None:
    if not worst_case.profiles:
        return "a change of profile needs a known first one; add `profile` to `start`"
    timeouts = list(map(target.election_timeout_ms, worst_case.profiles))
    if target.election_timeout_ms(profile) == timeouts[-1]:
        return f"the cluster has the timers of `{profile}` already; ask for another"
    if target.election_timeout_ms(profile) in timeouts:
        return f"members that still run `{profile}` would need no restart; {_SETTLE_FIRST}"
    return None


def _to_version(worst_case: WorstCaseState, version: str) -> str | None:
    if not worst_case.versions:
        return "an upgrade needs a known first release; add `version` to `start`"
    if len(worst_case.versions) > 1:
        return f"the last upgrade may not be over; {_SETTLE_FIRST}"
    old, new = (tuple(map(int, each[1:].split("."))) for each in (worst_case.versions[0], version))
    if new <= old or new[1] > old[1] + 1:
        return f"upgrades go forwards from {worst_case.versions[0]}, by one minor release at most"
    if old < SAFE_START_FOR_3_6 and new >= (3, 6):
        return "etcd reaches 3.6 safely only from v3.5.26 or later; upgrade to that first"
    return None


def _to_victim(worst_case: WorstCaseState, step: Step) -> str | None:
    if step.member == "learner" and not (worst_case.growing or worst_case.replacing):
        return "there can be no learner here; put a growth before it"
    if step.member == "founder" and not worst_case.founder_stays:
        return "an earlier step may have cost the founder its place; name another member"
    if worst_case.anyone_may_leave:
        return f"by the target's strategy, any member may be leaving; {_SETTLE_FIRST}"
    if (
        step.member == "follower" or effects_of(step.do).members == "isolates"
    ) and worst_case.most < 2:
        return "this needs a second member; start larger"
    if worst_case.held > spare(worst_case.most):
        return "the faults in force deny quorum already; `heal` first"
    return None


def _to_strike_inside(worst_case: WorstCaseState, step: Step) -> str | None:
    """The partition has taken the member's vote already, but a heal won't return its data."""
    if "partition" not in worst_case.in_force:
        return "no member is cut off; put a `partition` before it"
    if not worst_case.cut_off:
        return (
            "the partitioned pod may be gone, after another fault on it, a shrinking or "
            "`strategy.replaces_dead_after_s`; put this step straight after the `partition`"
        )
    if destroys_data(step, worst_case.storage):
        return _to_loss(worst_case, worst_case.away)
    return None


def _to_loss(worst_case: WorstCaseState, away: int) -> str | None:
    if away <= spare(worst_case.fewest):
        return None
    return (
        f"with data lost, a majority must stay up, and this could leave "
        f"{max(worst_case.fewest - away, 0)} of {worst_case.fewest} voters; "
        f"start larger, or {_SETTLE_FIRST}"
    )


def _to_strike(worst_case: WorstCaseState, step: Step) -> str | None:
    destroys = destroys_data(step, worst_case.storage)
    if (destroys or worst_case.lost) and (problem := _to_loss(worst_case, worst_case.away + 1)):
        return problem
    if step.do == "corrupt" and (worst_case.busy or worst_case.in_force):
        return f"a corrupt member is known only beside others that are well; {_SETTLE_FIRST}"
    if worst_case.rolling and (destroys or step.do in CUTS):
        return f"a rollout may be replacing pods; {_SETTLE_FIRST}"
    joining = worst_case.growing or worst_case.replacing
    if joining and step.member != "learner" and worst_case.away + 1 >= worst_case.fewest:
        return f"a joining member crash-loops with no voter to ask; {_SETTLE_FIRST}"
    return None


def _to_transfer(worst_case: WorstCaseState, step: Step) -> str | None:
    if step.member not in ("follower", "last"):
        return "leadership moves to `follower` or `last`"
    if worst_case.busy:
        return f"the operator may be acting on who leads now; {_SETTLE_FIRST}"
    return "this needs a second member; start larger" if worst_case.size < 2 else None


def _to_well_cluster(worst_case: WorstCaseState, step: Step) -> str | None:
    if step.member not in (None, "leader", "follower"):
        return f"`{step.do}` is for `leader` or `follower`"
    if worst_case.busy or worst_case.in_force:
        return f"`{step.do}` needs every member to be well; {_SETTLE_FIRST}"
    needs_two = step.member == "follower" or step.do == "lose_packets"
    return "this needs a second member; start larger" if needs_two and worst_case.size < 2 else None
