"""What may be true of a cluster after some steps, at the worst, without looking at it."""

from dataclasses import dataclass, replace

from stress.explore.schedule import (
    CUTS,
    LASTING,
    LASTING_MEMBER_FAULTS,
    MEMBER_FAULTS,
    ROLLOUTS,
    Start,
    Step,
    effects_of,
)
from stress.model.history import quorum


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

    storage: bool
    size: int  # as last asked for
    fewest: int  # of the sizes that the cluster may have now
    most: int
    profiles: tuple[str, ...]  # that some member may run; the last is the one asked for
    versions: tuple[str, ...]
    growing: bool = False
    shrinking: bool = False
    rolling: bool = False
    lost: int = 0  # members whose data was destroyed
    returning: int = 0  # members that were stopped, and are free to come back
    in_force: tuple[str, ...] = ()  # lasting faults
    in_force_s: float = 0.0
    resized_under_cut: bool = False

    @classmethod
    def at(cls, start: Start) -> "WorstCaseState":
        return cls(
            storage=start.storage,
            size=start.size,
            fewest=start.size,
            most=start.size,
            profiles=(start.profile,) if start.profile else (),
            versions=(start.version,) if start.version else (),
        )

    @property
    def held(self) -> int:
        """Members that a lasting fault keeps away."""
        return sum(fault in LASTING_MEMBER_FAULTS for fault in self.in_force)

    @property
    def away(self) -> int:
        return self.held + self.returning + self.lost

    @property
    def cut(self) -> bool:
        return any(fault in CUTS for fault in self.in_force)

    @property
    def busy(self) -> bool:
        return self.growing or self.shrinking or self.rolling or self.away > 0

    def after(self, step: Step) -> "WorstCaseState":
        return self.after_wait(step).after_action(step)

    def after_wait(self, step: Step) -> "WorstCaseState":
        if step.when == "settled":
            return WorstCaseState(
                storage=self.storage,
                size=self.size,
                fewest=self.size,
                most=self.size,
                profiles=self.profiles[-1:],
                versions=self.versions[-1:],
            )
        second_voter = step.when == "promoted" and not self.shrinking
        return replace(
            self,
            fewest=max(self.fewest, 2) if second_voter else self.fewest,
            in_force_s=self.in_force_s + step.after_s if self.in_force else 0.0,
        )

    def after_action(self, step: Step) -> "WorstCaseState":
        if step.size:
            return replace(
                self,
                size=step.size,
                fewest=min(self.fewest, step.size),
                most=max(self.most, step.size),
                growing=self.growing or step.size > self.size,
                shrinking=self.shrinking or step.size < self.size,
                resized_under_cut=self.cut,
            )
        if step.do in ROLLOUTS:
            return replace(
                self,
                rolling=True,
                profiles=(*self.profiles, step.profile) if step.profile else self.profiles,
                versions=(*self.versions, step.version) if step.version else self.versions,
            )
        if step.do == "heal":
            returning = self.returning + self.held
            return replace(
                self, returning=returning, in_force=(), in_force_s=0.0, resized_under_cut=False
            )
        destroys, lasts = destroys_data(step, self.storage), step.do in LASTING
        return replace(
            self,
            lost=self.lost + destroys,
            returning=self.returning + (step.do in MEMBER_FAULTS and not destroys and not lasts),
            in_force=(*self.in_force, step.do) if lasts else self.in_force,
        )
