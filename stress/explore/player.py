"""Takes a schedule's steps with the scenario verbs, each only if it is still fair."""

import itertools
import time
from functools import partial
from typing import Any

from stress.checks import judge
from stress.clients.kube import KubeError
from stress.errors import StressError
from stress.explore import fairness
from stress.explore.api_player import ApiPlayer
from stress.explore.coverage import Pair, action_name, state_name
from stress.explore.lineup import Lineup
from stress.explore.played import Injected, Played, as_delivered
from stress.explore.schedule import API_FAULTS, EDITS, ROLLOUTS, STATE_WAIT_S, Start, Step
from stress.explore.victims import Unfit, Victims
from stress.explore.worst_case import WorstCaseState
from stress.observer.protocol import View
from stress.record.events import Member
from stress.scenario import Scenario
from stress.scenario.settling import progress_mark
from stress.waiting import poll

WARM_UP_S = 0.5  # so that there are acknowledged writes to lose
VICTIM_WAIT_S = 4.0
REJOIN_WAIT_S = 15.0
LOOK_EVERY_S = 0.05
# A resize that is taken back leaves the cluster looking settled, while a step may be on its way.
IN_FLIGHT_S = 1.5
NEXT_EDIT_S = 3.0  # for an operator that has finished one edit to begin the next
HOG_REQUEST = "100m"  # leaves the scheduler room for the members on 2 cores


class Player:
    """Takes the keys of a schedule's `start`, and `do` those of a step. It must run alone."""

    def __init__(self, etcd: Scenario, **keys: Any) -> None:
        start = Start(**keys)
        self._has_operator = etcd.target.gives("operator")
        if self._has_operator:
            etcd.operator.require_alone()
        self.played: list[Played] = []
        self._etcd = etcd
        self._worst_case = WorstCaseState.at(start, etcd.target.strategy)
        self._victims = Victims()
        self._api = ApiPlayer(etcd)
        self._unhealed: dict[int, tuple[Played, Injected]] = {}  # API faults, by place in `played`
        self._snapshot_counts = itertools.count(5000)  # never the same twice, so each restarts all
        self._failed_check = ""
        self.cluster = etcd.create(
            start.size, version=start.version, profile=start.profile, storage=start.storage
        )
        members = Lineup.of(self.cluster, etcd.target.strategy, None).members
        self.cluster.move_leader(members[0 if start.leader == "first" else -1].pod)
        self._before_edit = self.cluster.view()
        self._api.note("last_settling")
        time.sleep(WARM_UP_S)

    def do(self, action: str, **keys: Any) -> None:
        step = Step.model_validate({"do": action, **keys})
        with self._etcd.step(str(step)):
            try:
                self._wait(step)
                played = self._act(step)
            except Unfit as why:
                played = Played(step, self._etcd.now(), None, str(why))
        self.played.append(played)
        if len(self.played) - 1 not in self._unhealed:
            self._mark_if_missed(played)

    def finish(self) -> None:
        """Heal, if an API fault is in force: only then is it known whether that was delivered."""
        if self._unhealed:
            self._heal()
            self._worst_case = self._worst_case.after_action(Step(do="heal"))

    def require_every_step(self) -> None:
        """Make the verdict inconclusive, at best, unless each step went as written."""
        self.finish()
        missed = "; ".join(f"{each.step}: {each.missed}" for each in self.played if each.missed)
        self._etcd.presume(not missed, f"every step is taken ({missed})")

    def _mark_if_missed(self, played: Played) -> None:
        if played.missed:
            with self._etcd.step(f"{'missed' if played.pair else 'skipped'}: {played.missed}"):
                pass

    def _wait(self, step: Step) -> None:
        if step.when == "settled" and not self._failed_check:
            self._settle()
        if self._failed_check:
            raise Unfit(f"{self._failed_check} had failed already")
        if problem := fairness.to_wait(self._worst_case, step, self._etcd.target):
            raise Unfit(problem)
        if step.when not in (None, "settled") and not self._await_state(step):
            raise Unfit(f"`{step.when}` did not show")
        self._worst_case = self._worst_case.after_wait(step)
        time.sleep(step.after_s)

    def _settle(self) -> None:
        self._heal()
        self.cluster.settle()
        if self._worst_case.queued:
            self._outlast_queued_edits()
        self._victims.lost.clear()
        self._before_edit = self.cluster.view()
        self._api.note("last_settling")
        # Only here, where the time that judging takes cannot change what the next step meets.
        record, target = self._etcd.record(), self._etcd.target
        known = partial(target.known_failure, record.begin.scenario)
        for check in judge(record, known=known):
            if check.verdict == "fail" and not check.known:
                self._failed_check = check.name

    def _outlast_queued_edits(self) -> None:
        """On its way to an earlier edit, the cluster can pass through the last one's state."""
        for _ in range(self._worst_case.edits):
            before = progress_mark(self.cluster.view())
            time.sleep(NEXT_EDIT_S)
            view = self.cluster.view()
            if progress_mark(view) == before and self.cluster.looks_settled(view):
                return
            self.cluster.settle()

    def _await_state(self, step: Step) -> bool:
        def decided() -> str:
            view = self.cluster.view()
            if _shows(step, self._before_edit, view):
                return "shown"
            return "too late" if self.cluster.looks_settled(view) else ""

        return poll(decided, self._worst_case.longest_wait_s(step), LOOK_EVERY_S) == "shown"

    def _act(self, step: Step) -> Played:
        worst_case = self._worst_case
        if problem := fairness.to_action(worst_case, step, self._etcd.target):
            raise Unfit(problem)
        view, victim = self._find_victim(step) if step.member else (self.cluster.view(), None)
        if step.do in EDITS:
            self._api.note("last_edit")
        t, state, done, missed = self._etcd.now(), self._state(view), step, ""
        injected = None
        if victim:
            self._strike(view, step, victim)
        elif step.do in API_FAULTS:
            injected = self._api.inject(step)
        elif step.size:
            self._before_edit = view
            if not self._resize(step.size, step.crash_at):
                done = step.model_copy(update={"crash_at": None})
                missed = f"{step.crash_at} was not reached"
            if step.size == len(view.members):
                time.sleep(IN_FLIGHT_S)
        else:
            if step.do in ROLLOUTS and worst_case.strategy.rollout != "restart":
                self._before_edit = view
            self._act_on_all(step)
        self._worst_case = worst_case.after_action(step)
        played = Played(step, t, Pair(state, action_name(done, worst_case.size)), missed)
        if injected:
            self._unhealed[len(self.played)] = played, injected
            return as_delivered(played, injected)
        return played

    def _state(self, view: View) -> str:
        voters = [member for member in view.members if not member.learner]
        return state_name(
            voters=len(voters),
            down=sum(not self._victims.is_up(view, voter) for voter in voters),
            wanted=self.cluster.size,
            learner=len(voters) < len(view.members),
            rolling=self._worst_case.rolling and not self.cluster.looks_settled(view),
        )

    def _find_victim(self, step: Step) -> tuple[View, Member]:
        """An election, or a member's return, may be a moment away."""
        deadline = time.monotonic() + VICTIM_WAIT_S
        while True:
            lineup = Lineup.of(self.cluster, self._etcd.target.strategy, step.member)
            try:
                return lineup.view, self._victims.choose(lineup, step, self._worst_case)
            except Unfit:
                if time.monotonic() >= deadline:
                    raise
            time.sleep(LOOK_EVERY_S)

    def _strike(self, view: View, step: Step, victim: Member) -> None:
        try:
            refused = getattr(self.cluster, step.do)(victim.pod) is False
        except (KeyError, KubeError, StressError) as error:
            # It may have half landed. If it was begun, `faults` makes the verdict inconclusive.
            self._victims.note(view, step, self._worst_case, victim)
            self._worst_case = self._worst_case.after_action(step)
            reason = str(error).partition("\n")[0]
            raise Unfit(f"{victim.pod} could not be struck: {reason}") from None
        if not refused:
            self._victims.note(view, step, self._worst_case, victim)

    def _resize(self, size: int, site: str | None) -> bool:
        """Return False if the operator did not reach the site."""
        operator, cluster = self._etcd.operator, self.cluster
        if not site:
            cluster.scale(size, wait=False)
            return True
        operator.trap(site)
        cluster.scale(size, wait=False)
        poll(lambda: operator.hits(site) or cluster.looks_settled(cluster.view()), STATE_WAIT_S)
        reached = operator.hits(site) > 0
        # Either way: a trap left armed would hold the operator later, outside any fault.
        operator.crash(f"at {site}" if reached else f"short of {site}")
        return reached

    def _act_on_all(self, step: Step) -> None:
        etcd, cluster = self._etcd, self.cluster
        if step.profile:
            cluster.set_profile(step.profile, wait=False)
        elif step.version:
            cluster.upgrade(step.version, wait=False)
        elif step.do == "change_option":
            cluster.set_options([f"--snapshot-count={next(self._snapshot_counts)}"], wait=False)
        elif step.do == "compact":
            cluster.compact()
        elif step.do == "hold_new_pods":
            cluster.hold_new_pods()
        elif step.do == "crash_operator":
            etcd.operator.crash()
        elif step.do == "hog":
            if self._has_operator and etcd.operator.setting("cpu_request") in ("0", "0m"):
                raise Unfit("the operator was told to give members no CPU request")
            etcd.hog(loops=max(1, round(etcd.settings.cpus)), request=HOG_REQUEST)
        else:
            self._heal()

    def _heal(self) -> None:
        worst_case = self._worst_case
        released = self._victims.release()
        room_s = 0.0 if worst_case.hindrance else fairness.MAX_IN_FORCE_S - worst_case.in_force_s
        try:
            self._api.await_trap(self.cluster, room_s)
            self._etcd.context.journal.heal_all()
        finally:  # a heal can stop the scenario, and the shrinker must know what led to that
            healed, self._unhealed = self._unhealed, {}
            for index, (played, injected) in healed.items():
                self.played[index] = as_delivered(played, injected)
        for index in healed:
            self._mark_if_missed(self.played[index])
        if worst_case.hindrance and worst_case.edits > 1:
            time.sleep(IN_FLIGHT_S)

        def rejoined() -> bool:
            errors = self.cluster.probe()
            voters = (member for member in self.cluster.view().members if not member.learner)
            return not any(errors.get(voter.pod) for voter in voters if voter.id in released)

        # A member that was cut off answers before it can vote, and the checks would count on it.
        if worst_case.cut:
            poll(rejoined, REJOIN_WAIT_S)


def _shows(step: Step, before: View, view: View) -> bool:
    """`before` is from the last settling, or the last edit that changes who the members are."""
    if step.when == "learner":
        # Its pod follows within a moment, and is what a step can strike.
        return any(member.learner and member.pod for member in view.members)
    if step.when == "promoted":
        voters = {member.id for member in before.members if not member.learner}
        return any(not member.learner and member.id not in voters for member in view.members)
    if step.when == "removed":
        return bool({each.id for each in before.members} - {each.id for each in view.members})
    pods = (view.pods.get(member.pod) for member in view.members if not member.learner)
    return any(pod is None or pod.terminating for pod in pods)
