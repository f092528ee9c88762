"""Injects a schedule's API faults with the scenario verbs."""

from stress.explore.played import Injected
from stress.explore.schedule import SPRING_WAIT_S, OlderView, Step
from stress.explore.victims import Unfit
from stress.scenario import Cluster, Scenario
from stress.scenario.api import Version
from stress.scenario.traps import Trap
from stress.waiting import poll

LAST_WRITE_S = 3.0  # a status may be written after the cluster looks settled
OLDEST_VIEW_S = 240.0  # the API server may compact what is five minutes old


class ApiPlayer:
    def __init__(self, etcd: Scenario) -> None:
        self._etcd = etcd
        self._views: dict[OlderView, Version] = {}
        self._trap: Trap | None = None

    def note(self, view: OlderView) -> None:
        """A later step may ask for the present as this view."""
        if self._etcd.target.operator and "proxy" not in self._etcd.context.testbed.lacks:
            self._views[view] = self._etcd.api.version()

    def inject(self, step: Step) -> Injected:
        if step.needs_proxy:
            self._require_proxy()
        api, operator = self._etcd.api.optional, self._etcd.operator
        if step.view:
            return api.restart_on(self._version_of(step.view))
        if step.status:
            return api.refuse("create" if step.status == 403 else "write", step.status)
        if step.do == "hold_watches":
            return api.hold_watches()
        if step.do == "break_watches":
            return api.break_watches()
        if step.do == "keep_operator_down":
            return operator.keep_down()
        if step.do == "cut_off_operator":
            operator.add_standby()
            return api.cut_off()
        arm = {
            "crash_before_write": api.crash_before,
            "crash_after_write": api.crash_after,
            "conflict": api.conflict,
            "lose_reply": api.lose_reply,
        }[step.do]
        self._trap = arm("update" if step.do == "conflict" else "write", step.nth or 1)
        return self._trap

    def await_trap(self, cluster: Cluster, most_s: float) -> None:
        """Edits don't wait for the operator, so a heal would often come before the write."""
        trap, self._trap = self._trap, None
        if not trap:
            return

        def sprang() -> bool:
            return trap.caught_at is not None

        seconds = min(SPRING_WAIT_S, most_s)
        last_s = min(LAST_WRITE_S, seconds)
        poll(lambda: sprang() or cluster.looks_settled(cluster.view()), seconds - last_s)
        poll(sprang, last_s)

    def _require_proxy(self) -> None:
        context = self._etcd.context
        if reason := context.testbed.lacks.get("proxy"):
            raise Unfit(reason)
        if not context.link.is_proxied():
            raise Unfit("the operator does not follow KUBERNETES_SERVICE_HOST to the API proxy")

    def _version_of(self, view: OlderView) -> Version:
        version = self._views[view]
        if self._etcd.now() - version.t > OLDEST_VIEW_S:
            raise Unfit(f"the view is over {OLDEST_VIEW_S:g} s old, and may have been compacted")
        return version
