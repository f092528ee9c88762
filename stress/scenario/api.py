"""Faults in the operator's calls to the API server. Each is what a real API server may do."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal, Self

import pytest

from stress.clients.kube import PODS, KubeError
from stress.cluster.deploy import READY_TIMEOUT_S
from stress.errors import StressError
from stress.observer.protocol import Call, Calls, Rule
from stress.record.events import Desired, FaultKind
from stress.record.names import shape_of
from stress.scenario import inventory
from stress.scenario.api_calls import parse_calls, parse_writes
from stress.scenario.context import ScenarioContext
from stress.scenario.journal import ActiveFault
from stress.scenario.operator import Operator
from stress.scenario.traps import Trap
from stress.waiting import poll

TOUCHED = "etcd-stress/touched"
# client-go waits up to a minute to list again, after several watches of one kind have broken.
RELIST_S = 65.0
FIRST_LIST_S = 5.0  # for a process that has just taken the Lease
# An operator whose every retry differs must get through too, and may need several writes to a pass.
MOST_REFUSED_IN_A_ROW, MOST_REFUSED = 5, 20
Side = Literal["before", "after"]


@dataclass(frozen=True)
class Version:
    """The API server's state at one moment."""

    resource_version: str
    t: float


class Api:
    """Without the proxy, each verb skips the scenario.

    A fault that meets no call makes the verdict inconclusive, unless it came from `optional`.
    """

    def __init__(self, context: ScenarioContext, operator: Operator, required: bool = True) -> None:
        self._context = context
        self._operator = operator
        self._required = required

    @property
    def optional(self) -> Self:
        """The same verbs, for a caller that keeps its own count of what was delivered."""
        return type(self)(self._context, self._operator, required=False)

    def require(self) -> None:
        self._context.testbed.require("proxy")
        if not self._context.link.is_proxied():
            pytest.skip("the operator does not follow KUBERNETES_SERVICE_HOST to the API proxy")

    def refuse(self, calls: str = "write", status: int = 500, *, times: int = 0) -> ActiveFault:
        """Answer these calls with 500, 429 or a quota's 403: all, or only the first `times`."""
        wanted = parse_calls(calls)
        if status not in (403, 429, 500):
            raise StressError(f"`refuse` takes 500, 429 or 403, not {status!r}; 409 is `conflict`")
        if status == 403 and wanted.verbs != ["create"]:
            raise StressError(f'a quota refuses only creations: write "create", not {calls!r}')
        rule = Rule(does="refuse", calls=wanted, status=status, times=times)
        return self._impose("refuse_calls", f"{status} to {calls}", rule, "calls refused")

    def refuse_every(self, write: str = "write") -> Trap:
        """Answer 500 to each such write, and let its retry through. So the last one is met too."""
        refused: dict[tuple[str, str, str], list[str]] = {}

        def act(trap: Trap, call: Call) -> None:
            if len(trap.faults) >= MOST_REFUSED:
                return
            trap.set_again()
            in_a_row = refused.setdefault((call.verb, call.kind, shape_of(call.name)), [])
            if call.request in in_a_row or len(in_a_row) >= MOST_REFUSED_IN_A_ROW:
                in_a_row.clear()
                return
            in_a_row.append(call.request)
            with self.optional.refuse(f"{call.verb} {call.kind}", times=1) as fault:
                trap.faults.append(fault)
                trap.let_go(await_end=True)

        return self._trap(write, 1, "before", act, "refuse_calls", marks_call=False)

    def hold_watches(self, *kinds: str) -> ActiveFault:
        """Keep back the news of these kinds, or of all, so that the operator's cache is stale."""
        self._operator.require_alone()  # news of other namespaces may not overtake it
        rule = Rule(does="hold", calls=_watches(kinds))
        return self._impose("hold_watches", _named(kinds), rule, "pieces of news held")

    def break_watches(self, *kinds: str) -> ActiveFault:
        """The same, but the news is lost: a 410 ends the watch, and the operator must list."""
        self._operator.require_alone()
        fault, number = self._add("break_watches", _named(kinds), Rule("hold", _watches(kinds)))
        link = self._context.link

        def undo() -> None:
            state = link.remove_rule(number, drop=True)
            news = f"watches broken, and {state.hits} pieces of news lost"
            self._account_for(fault, state.watches, news)
            # Until then the operator is still blind, and its client is right to back off.
            poll(lambda: not link.yet_to_list(), min(RELIST_S, self._step_s))

        fault.undo = undo
        return fault

    def version(self) -> Version:
        """Note the present, for `restart_on`. It keeps for five minutes, until a compaction."""
        context = self._context
        page = context.kube.request("GET", PODS.path(context.namespace), params={"limit": "1"})
        return Version(page["metadata"]["resourceVersion"], context.link.now())

    def restart_on(self, version: Version) -> ActiveFault:
        """Crash the operator, and show its successor that older state until this is healed.

        It is refused if the operator lists only the latest state, which is never stale. Only
        lists with `resourceVersion=0` are changed, as client-go's informers sent them before they
        began to list by a watch.
        """
        self._operator.require_alone()
        link, calls = self._context.link, Calls(verbs=["list", "watch"])
        rule = Rule(does="older view", calls=calls, version=version.resource_version)
        fault, number = self._add("older_view", f"of {version.t:.1f} s", rule)
        then_and_now = self._edits_since(version.t)

        def hold_it_to_what_it_is_shown() -> bool:
            is_shown = bool(link.await_rule(number, 2 * READY_TIMEOUT_S).hits)
            for then, _ in then_and_now if is_shown else ():
                link.mark(then)
            return is_shown

        # Beside the crash, since the successor may act on its lists before the crash returns.
        threads = ThreadPoolExecutor(1)
        shown = threads.submit(hold_it_to_what_it_is_shown)
        threads.shutdown(wait=False)

        def undo() -> None:
            state = link.remove_rule(number)
            for _, now in then_and_now if shown.result() else ():
                link.mark(now)
            if state.hits:
                fault.confirm(f"{state.hits} lists were of that time")
            elif not state.status:  # or else that version has been compacted
                fault.refuse("the operator lists only the latest state")

        fault.undo = undo
        self._operator.crash("to restart it on an older view")
        if not link.await_rule(number, FIRST_LIST_S).hits:
            fault.heal()
        return fault

    def cut_off(self) -> ActiveFault:
        """Answer none of the leading replica's calls, not even for its Lease. It reaches etcd.

        If there is a standby, the healing waits until that one has taken over.
        """
        self._operator.require_alone()
        self.require()
        operator, link = self._operator, self._context.link
        pod = operator.leader()
        rule = Rule(does="cut off", calls=parse_calls("any"), pod=pod)
        fault, number = self._add("cut_off_operator", pod, rule)

        def undo() -> None:
            try:
                operator.await_takeover(pod)
            finally:
                self._account_for(fault, link.remove_rule(number, drop=True).hits, "calls lost")
            operator.replace_if_exited(pod)

        fault.undo = undo
        return fault

    def crash_before(self, write: str, nth: int = 1) -> Trap:
        """Kill the operator as it sends this write, which the API server never gets."""
        return self._crash_trap(write, nth, "before", lambda trap, call: True)

    def crash_after(self, write: str, nth: int = 1) -> Trap:
        """Kill the operator once this write has taken effect, before it hears of that."""
        return self._crash_trap(write, nth, "after", lambda trap, call: True)

    def crash_at_every_write(self, side: Side, stage: Callable[[], object] = tuple) -> Trap:
        """Once at each write that is new: in its content, or in the `stage` of the work."""
        seen: list[object] = []

        def is_new(trap: Trap, call: Call) -> bool:
            trap.set_again()
            content = "" if call.kind == "events" else call.content
            seen.append((call.verb, call.kind, shape_of(call.name), content, stage()))
            return seen[-1] not in seen[:-1]

        if side not in ("before", "after"):
            raise StressError(f'write "before" or "after", not {side!r}')
        return self._crash_trap("write", 1, side, is_new)

    def lose_reply(self, write: str = "write", nth: int = 1) -> Trap:
        """Let the write take effect, and break the connection in place of the answer."""

        def act(trap: Trap, call: Call) -> None:
            with trap.begin_fault("lose_reply", call) as fault:
                trap.let_go(drop=True)
                fault.confirm()

        return self._trap(write, nth, "after", act, "lose_reply")

    def conflict(self, write: str = "update", nth: int = 1) -> Trap:
        """Annotate the object just before this write, so that the API server itself says 409.

        It is refused if the write names no version, as such a write meets no conflict.
        """

        def act(trap: Trap, call: Call) -> None:
            with trap.begin_fault("conflict", call) as fault:
                self._touch(call, fault.event.id)
                if trap.let_go(await_end=True).status == 409:
                    fault.confirm()
                else:
                    fault.refuse("the write does not depend on the object's version")

        return self._trap(write, nth, "before", act, "conflict")

    def at(
        self,
        write: str,
        inject: Callable[[], ActiveFault | None],
        seconds: float = 0.0,
        *,
        nth: int = 1,
        side: Side = "before",
    ) -> Trap:
        """Inject any fault while this write waits, and heal it `seconds` later."""

        def act(trap: Trap, call: Call) -> None:
            fault = inject()
            trap.let_go()
            if fault:
                trap.faults.append(fault)
                with fault:
                    time.sleep(seconds)

        return self._trap(write, nth, side, act, "at_write", marks_call=False)

    def _crash_trap(
        self, write: str, nth: int, side: Side, is_wanted: Callable[[Trap, Call], bool]
    ) -> Trap:
        self._operator.require_alone()

        def act(trap: Trap, call: Call) -> None:
            if is_wanted(trap, call):
                with trap.begin_fault("crash_at_write", call, side) as fault:
                    self._operator.kill(call.by, fault, lambda: trap.let_go(drop=True))

        return self._trap(write, nth, side, act, "crash_at_write", stops_caller=True)

    def _trap(
        self,
        write: str,
        nth: int,
        side: Side,
        act: Callable[[Trap, Call], object],
        kind: FaultKind,
        *,
        stops_caller: bool = False,
        marks_call: bool = True,
    ) -> Trap:
        calls, journal = parse_writes(write), self._context.journal
        if type(nth) is not int or nth < 1:
            raise StressError(f"`nth` counts from 1, so it cannot be {nth!r}")
        self.require()
        rule = Rule(
            does="trap before" if side == "before" else "trap after",
            calls=calls,
            fault=journal.new_id() if marks_call else 0,
            skip=nth - 1,
            times=1,
            stops_caller=stops_caller,
        )
        return Trap(journal, rule, write, act, kind if self._required else None)

    def _add(self, kind: FaultKind, detail: str, rule: Rule) -> tuple[ActiveFault, int]:
        self.require()
        fault = self._context.journal.begin_fault(kind, detail=detail)
        return fault, self._context.link.add_rule(replace(rule, fault=fault.event.id))

    def _impose(self, kind: FaultKind, detail: str, rule: Rule, what: str) -> ActiveFault:
        fault, number = self._add(kind, detail, rule)
        remove = self._context.link.remove_rule
        fault.undo = lambda: self._account_for(fault, remove(number).hits, what)
        return fault

    def _account_for(self, fault: ActiveFault, hits: int, what: str) -> None:
        if hits:
            fault.confirm(f"{hits} {what}")
        elif not self._required:
            fault.refuse("it met no call")

    def _touch(self, call: Call, number: int) -> None:
        context, patch = self._context, {"metadata": {"annotations": {TOUCHED: str(number)}}}
        for kind in inventory.kinds_named(context, [call.kind.partition("/")[0]]):
            with suppress(KubeError):  # it is of another group, or has gone
                context.kube.patch(kind, context.namespace, call.name, patch)

    def _edits_since(self, t: float) -> list[tuple[Desired, Desired]]:
        """What the operator is shown is what it is held to, for as long as it is shown it."""
        record, pairs = self._context.record(), []
        for cluster in record.clusters:
            edits = record.of(Desired, cluster)
            earlier = [each for each in edits if each.t <= t]
            if earlier and (later := edits[len(earlier) :]):
                rollout = any(each.rollout for each in later)
                pairs.append(
                    (replace(earlier[-1], rollout=rollout), replace(later[-1], rollout=rollout))
                )
        return pairs

    @property
    def _step_s(self) -> float:
        return self._context.target.limits.step_s


def _watches(kinds: tuple[str, ...]) -> Calls:
    return Calls(verbs=["watch"], kinds=[kind.lower() for kind in kinds] or ["*"])


def _named(kinds: tuple[str, ...]) -> str:
    return f"of {', '.join(kinds) or 'all kinds'}"
