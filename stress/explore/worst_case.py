"""What may be true of a cluster after some steps, at the worst, without looking at it."""

from dataclasses import dataclass, replace

from stress.explore.schedule import (
    CUTS,
    HEALING_S,
    HINDRANCES,
    LASTING,
    MEMBER_FAULTS,
    ROLLOUTS,
    STATE_WAIT_S,
    TRAPS,
    Role,
    Start,
    Step,
    effects_of,
)
from stress.model.history import quorum
from stress.targets.sections import StrategySection

ACTION_S = 2.0  # to find a victim, strike it and confirm that
RETURN_S = 10.0  # for a member that is free to come back to answer again
OPERATOR_S = 10.0  # for a pod of the operator to start, or to end


def spare(voters: int) -> int:
    """How many of them quorum can do without."""
    return voters - quorum(voters)


def destroys_data(step: Step, storage: bool) -> bool:
    """With no volume, an operator need not keep data through any stop of the process."""
    does = effects_of(step.do)
    return does.destroys_data or (not storage and does.members == "stops")


@dataclass(frozen=True, slots=True, kw_only=True)
class WorstCaseState:
    """Only a settling shows that work is over, so all counts are since the last one."""

    strategy: StrategySection
    storage: bool
    size: int  # as last asked for
    least: int  # of the sizes that the operator may still be working from or towards
    most: int
    profiles: tuple[str, ...]  # that some member may run; the last is the one asked for
    versions: tuple[str, ...]
    founder_stays: bool = True  # nothing can have replaced it; a settling doesn't bring it back
    edits: int = 0
    growing: bool = False
    shrinking: bool = False
    rolling: bool = False
    lost: int = 0  # members whose data was destroyed
    damaged: bool = False  # one of them shows it only by failing again and again
    held: int = 0  # members that a lasting fault keeps away
    lost_while_held: int = 0  # counted in both, and still away after the heal
    returning: int = 0  # members that were stopped, and are free to come back
    in_force: tuple[str, ...] = ()  # lasting faults
    in_force_s: float = 0.0  # by the schedule's own delays
    down_s: float = 0.0  # the longest that faults may have kept a member down
    overdue: bool = False  # the operator may have given a member up for dead
    cut_off: Role | None = None  # of the last partition's member, while it is surely inside
    resized_under_cut: bool = False
    settled_size: int | None = None
    size_before_edit: int | None = None  # if the last edit was a resize; it outlasts a settling
    behind: bool = False  # the operator may be working towards a size that was taken back
    standby: bool = False  # it runs until the scenario ends

    @classmethod
    def at(cls, start: Start, strategy: StrategySection) -> "WorstCaseState":
        return cls(
            strategy=strategy,
            storage=start.storage,
            size=start.size,
            least=start.size,
            most=start.size,
            settled_size=start.size,
            profiles=(start.profile,) if start.profile else (),
            versions=(start.version,) if start.version else (),
        )

    @property
    def renewing(self) -> bool:
        """Whether a rollout is putting new members in the place of the old."""
        return self.rolling and self.strategy.rollout != "restart"

    @property
    def fewest(self) -> int:
        """Voters. A rollout may remove one before it adds the successor, but never the only one."""
        removes_first = self.renewing and (self.strategy.rollout == "replace" or not self.storage)
        return max(self.least - removes_first, 1)

    @property
    def replacing(self) -> bool:
        """Whether a member may leave, and another join, at any size."""
        return self.lost > 0 or self.renewing or self.overdue

    @property
    def anyone_may_leave(self) -> bool:
        """Whether a shrinking is under way whose leavers can't be told beforehand."""
        reordered = self._in_random_order and (self.growing or self.replacing)
        return self.shrinking and (self.strategy.leaves_first == "any" or reordered)

    @property
    def _in_random_order(self) -> bool:
        """The highest name leaves first, and any member, old or new, may have it."""
        return self.strategy.leaves_first == "highest" and not self.strategy.keeps_names

    @property
    def queued(self) -> bool:
        """Whether an edit may be waiting for the operator to finish an earlier one."""
        return self.strategy.finishes_edits and self.edits > 1

    @property
    def away(self) -> int:
        return self.held + self.returning + self.lost - self.lost_while_held

    @property
    def cut(self) -> bool:
        return any(fault in CUTS for fault in self.in_force)

    @property
    def hindrance(self) -> str | None:
        return next((fault for fault in self.in_force if fault in HINDRANCES), None)

    @property
    def trap(self) -> str | None:
        """Only a heal shows that it no longer waits."""
        return next((fault for fault in self.in_force if fault in TRAPS), None)

    @property
    def only_trapped(self) -> bool:
        """Whether nothing but a trap is in force."""
        return self.in_force == (self.trap,)

    @property
    def holds_new_pods(self) -> bool:
        """A successor whose name is unknown can be held down only with every other new pod."""
        unnamed = "hold_down" in self.in_force and not self.strategy.keeps_names
        return unnamed or "hold_new_pods" in self.in_force

    @property
    def busy(self) -> bool:
        return self.growing or self.shrinking or self.rolling or self.away > 0

    def size_in(self, step: Step) -> int | None:
        """What the step's older view asks for. None if there is none, or it undoes a rollout."""
        if step.view == "last_edit":
            return self.size_before_edit
        return None if self.rolling else self.settled_size

    def longest_wait_s(self, step: Step) -> float:
        """For the step's state to show. A replacement has a deadline of its own."""
        if self.replacing and step.when in ("learner", "removed"):
            return max(STATE_WAIT_S, self.strategy.replaces_within_s or 0.0)
        return STATE_WAIT_S if step.when else 0.0

    def after(self, step: Step) -> "WorstCaseState":
        return self.after_wait(step).after_action(step)

    def after_wait(self, step: Step) -> "WorstCaseState":
        if step.when == "settled":
            return WorstCaseState(
                strategy=self.strategy,
                storage=self.storage,
                size=self.size,
                least=self.size,
                most=self.size,
                profiles=self.profiles[-1:],
                versions=self.versions[-1:],
                founder_stays=self._after_heal().founder_stays,
                settled_size=self.size,
                size_before_edit=self.size_before_edit,
                standby=self.standby,
            )
        second_voter = step.when == "promoted" and not (self.shrinking or self.renewing)
        wait_s = self.longest_wait_s(step)
        # The usual wait fits in the margin that the limit on faults leaves.
        delay_s = step.after_s + max(wait_s - STATE_WAIT_S, 0.0)
        return replace(
            self._after_time(wait_s + step.after_s),
            least=max(self.least, 2) if second_voter else self.least,
            in_force_s=self.in_force_s + delay_s if self.in_force else 0.0,
        )

    def after_action(self, step: Step) -> "WorstCaseState":
        if step.do == "heal":
            return self._after_heal()
        if step.size:
            then = replace(self._after_resize(step.size), size_before_edit=self.size)
        elif step.do in HINDRANCES:
            then = self._after_hindrance(step)
        elif step.do in ROLLOUTS:
            then = self._after_rollout(step)
        else:
            then = self._after_fault(step)
        if then.renewing or then.anyone_may_leave or (then.shrinking and then._in_random_order):
            then = replace(then, founder_stays=False)
        return then._after_time(ACTION_S + STATE_WAIT_S * bool(step.crash_at))

    def _after_time(self, seconds: float) -> "WorstCaseState":
        patience_s = self.strategy.replaces_dead_after_s
        if patience_s is None or not self.away:
            return self
        kept_down = self.held or self.holds_new_pods or self.hindrance
        down_s = self.down_s + seconds if kept_down else 0.0
        if max(down_s, RETURN_S * bool(self.returning)) < patience_s:
            return replace(self, down_s=down_s)
        return replace(self, down_s=down_s, overdue=True, founder_stays=False, cut_off=None)

    def _after_heal(self) -> "WorstCaseState":
        healing_s = sum(HEALING_S.get(fault, 0.0) for fault in self.in_force)
        return replace(
            self._after_time(healing_s + RETURN_S),
            returning=self.returning + self.held - self.lost_while_held,
            held=0,
            lost_while_held=0,
            in_force=(),
            in_force_s=0.0,
            cut_off=None,
            resized_under_cut=False,
        )

    def _after_resize(self, size: int) -> "WorstCaseState":
        return replace(
            self,
            size=size,
            edits=self.edits + 1,
            least=min(self.least, size),
            most=max(self.most, size),
            growing=self.growing or size > self.size,
            shrinking=self.shrinking or size < self.size,
            cut_off=self.cut_off if size > self.size else None,
            resized_under_cut=self.cut,
        )

    def _after_rollout(self, step: Step) -> "WorstCaseState":
        return replace(
            self,
            rolling=True,
            size_before_edit=None,
            edits=self.edits + 1,
            profiles=(*self.profiles, step.profile) if step.profile else self.profiles,
            versions=(*self.versions, step.version) if step.version else self.versions,
        )

    def _after_hindrance(self, step: Step) -> "WorstCaseState":
        then = self._after_fault(step)
        if step.view and (shown := self.size_in(step)) and shown != self.size:
            then = then._after_resize(shown)._after_resize(self.size)
        if step.do in ("restart_on", "cut_off_operator", "keep_operator_down"):
            then = then._after_time(OPERATOR_S)
        return replace(then, behind=True, standby=self.standby or step.do == "cut_off_operator")

    def _after_fault(self, step: Step) -> "WorstCaseState":
        destroys, lasts = destroys_data(step, self.storage), step.do in LASTING
        inside = step.member == "cut_off"
        role = self.cut_off if inside else step.member
        takes_a_vote = step.do in MEMBER_FAULTS and not inside
        # Once struck, its process or its pod may be gone, and a new pod is outside the partition.
        still_cut_off = None if inside else self.cut_off
        another = role == "learner" or (role == "last" and not self._in_random_order)
        return replace(
            self,
            founder_stays=self.founder_stays and (another or not destroys),
            lost=self.lost + destroys,
            damaged=self.damaged or step.do == "corrupt",
            held=self.held + (takes_a_vote and lasts),
            lost_while_held=self.lost_while_held + (inside and destroys),
            returning=self.returning + (takes_a_vote and not destroys and not lasts),
            in_force=(*self.in_force, step.do) if lasts else self.in_force,
            cut_off=role if step.do == "partition" else still_cut_off,
        )
