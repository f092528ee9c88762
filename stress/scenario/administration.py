"""What an administrator does to a running etcd, and what goes wrong when nobody does."""

from stress.observer.protocol import View
from stress.scenario.journal import ActiveFault
from stress.scenario.member_faults import CONFIRM_TIMEOUT_S, MemberFaults
from stress.scenario.settling import Goal


class Administration(MemberFaults):
    _goal: Goal

    def alarms(self) -> list[str]:
        """Such as NOSPACE, asked for afresh."""
        self.probe()
        return _alarms(self.view())

    def clear_alarms(self) -> None:
        """etcd raises one again if its cause remains."""
        self._administer("clear alarms")

    def compact(self) -> None:
        """Drop every revision but the latest."""
        self._administer("compact")

    def defragment(self, pod: str) -> None:
        """The member serves nothing meanwhile, and no check excuses that."""
        self._administer("defragment", pod)

    def outgrow_quota(self) -> ActiveFault:
        """Fill the database until etcd refuses writes. The healing frees the space again."""
        fault = self._context.journal.begin_fault("outgrow_quota", self.name)

        def recover() -> None:
            self._administer("drop the ballast")
            for pod in self.voters():
                self.defragment(pod)
            self.clear_alarms()
            self._watch_for(lambda view: not _alarms(view), CONFIRM_TIMEOUT_S)
            self._goal.read_only = False

        fault.undo, self._goal.read_only = recover, True
        self._administer("outgrow the quota")
        if self._watch_for(lambda view: "NOSPACE" in _alarms(view), CONFIRM_TIMEOUT_S):
            fault.confirm("etcd has raised NOSPACE")
        return fault

    def require_password(self) -> ActiveFault:
        """Turn on etcd's auth, with a password that the observer has and the operator has not."""
        fault = self._context.journal.begin_fault("require_password", self.name)
        self._administer("enable auth")
        fault.undo = lambda: self._administer("disable auth")
        fault.confirm("etcd has enabled auth")
        return fault

    def _administer(self, action: str, pod: str = "") -> None:
        with self._context.journal.step(f"{action} {pod}".strip(), self.name):
            self._context.link.administer(self.name, action, pod or self.leader())


def _alarms(view: View) -> list[str]:
    return sorted({alarm for status in view.statuses.values() for alarm in status.alarms})
