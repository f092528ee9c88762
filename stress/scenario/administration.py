"""What an administrator does to a running etcd, and what goes wrong when nobody does."""

from contextlib import suppress
from math import ceil

from stress.clients.kube import PODS, KubeError
from stress.observer.protocol import View
from stress.quantity import size_in_bytes
from stress.scenario import evidence
from stress.scenario.deadline import Deadline
from stress.scenario.journal import ActiveFault
from stress.scenario.member_faults import CONFIRM_TIMEOUT_S
from stress.scenario.network_faults import NetworkFaults
from stress.scenario.settling import Goal, shortfall
from stress.scenario.small_disk import SmallDisk

FILL_VALUE_BYTES = 32_000  # with its key, just under eight pages of the database
LARGEST_FILL_BYTES = 8 << 30  # the largest quota that etcd advises


class Administration(NetworkFaults):
    _goal: Goal

    def write_keys(self, count: int, value_bytes: int = 64) -> None:
        with self._context.journal.step(f"write {count} keys", self.name):
            written = self._context.link.write_keys(self.name, count, value_bytes)
            assert written == count, f"etcd acknowledged only {written} of {count} keys"

    def fill(self, size: str | int, *, age: int = 0) -> None:
        """Add this much data, like "1GiB", which the audit reads back. Then `age` small writes.

        A member joins by snapshot once the writes are more than 5,000 and `--snapshot-count`.
        """
        if (total := size_in_bytes(size)) > LARGEST_FILL_BYTES or age < 0:
            raise ValueError(f"`fill` takes up to 8GiB and an `age` from 0 up, not {size!r}, {age}")
        with self._context.journal.step(f"fill with {size}", self.name):
            self.write_keys(ceil(total / FILL_VALUE_BYTES), min(total, FILL_VALUE_BYTES))
            if age:
                self._context.link.age(self.name, self.leader(), age)

    def fill_disk(self, pod: str) -> ActiveFault:
        """Leave no room on a member's volume. It is first restarted on a small disk of its own."""
        context, member = self._context, self.ids()[pod]
        disk = SmallDisk(context, self.view().pods[pod].claims)
        with self.hold_down(pod):
            disk.move_data_onto_it()
        view = self.wait_until("it is back", lambda view: not shortfall(view, self._goal))
        if not (pod := next((each.pod for each in view.members if each.id == member), "")):
            context.journal.stop_unproven("the member returns on its small disk")

        def has_run_out() -> bool:
            """etcd has reserved room in its files, which writes must first use up."""
            context.link.write_keys(self.name, 64, FILL_VALUE_BYTES)
            for previous in ("false", "true"):
                asked = {"container": context.target.members.container, "previous": previous}
                with suppress(KubeError):  # it has no such run
                    path = PODS.path(context.namespace, pod, "log")
                    if "no space left" in context.kube.request_text("GET", path, params=asked):
                        return True
            return False

        fault = context.journal.begin_fault("fill_disk", self.name, [pod])
        fault.undo = disk.free
        if disk.fill() and Deadline(context, 3 * CONFIRM_TIMEOUT_S).poll(has_run_out, 0.25):
            fault.confirm("etcd has no space left")
            evidence.save_member_logs(context)
        return fault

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
        """The member serves nothing meanwhile. That excuses no gap, and no restart."""
        with self._context.journal.begin_fault("defragment", self.name, [pod]) as fault:
            self._administer("defragment", pod)
            fault.confirm()

    def outgrow_quota(self) -> ActiveFault:
        """Fill the database until etcd refuses writes. The healing frees the space again.

        The quota must be small enough for 64 MiB of writes to exceed it.
        """
        fault = self._context.journal.begin_fault("outgrow_quota", self.name)

        def recover() -> None:
            self._administer("drop the ballast")
            for pod in self.voters():
                self._administer("defragment", pod)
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
