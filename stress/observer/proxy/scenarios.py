"""The rules of all scenarios together, and the watches that they bear on."""

from collections.abc import Iterator, Mapping

from stress.observer.protocol import Call
from stress.observer.proxy.rules import ActiveRule, Rules
from stress.observer.proxy.watches import Stream, Subject, subject_of


class Scenarios:
    def __init__(self) -> None:
        self.streams: set[Stream] = set()
        # Each has the watches that it broke, with the version from which they tried to go on.
        self._running: dict[Rules, dict[Subject, str]] = {}
        self._namespaces: set[str] = set()  # of past scenarios too

    def __iter__(self) -> Iterator[Rules]:
        return iter(self._running)

    def join(self, rules: Rules) -> None:
        self._running[rules] = {}
        if rules.namespace:
            self._namespaces.add(rules.namespace)

    async def leave(self, rules: Rules) -> None:
        while rules.active:
            await self.remove(rules, next(iter(rules.active)), drop=False)
        self._running.pop(rules, None)

    async def remove(self, rules: Rules, number: int, drop: bool) -> ActiveRule:
        active = rules.active[number]
        held = [s for s in self.streams if any(each is active for each, _ in self.holds(s.call))]
        rules.remove(number, drop)
        active.state.watches = len(held)
        for stream in held:
            if drop and active.rule.does == "hold":
                self._running[rules][stream.subject] = ""
            if drop:
                stream.end()
        for stream in held:
            await stream.release()
        return active

    def due(self, call: Call, does: str) -> ActiveRule | None:
        return next((active for rules in self for active in rules.matching(call, does)), None)

    def stopping(self, call: Call) -> ActiveRule | None:
        return next((a for rules in self for a in rules.active.values() if a.stops(call)), None)

    def holds(self, call: Call) -> Iterator[tuple[ActiveRule, str]]:
        for rules in self:
            for active in rules.matching(call, "hold", "older view"):
                if call.verb == "watch" and (active.state.hits or active.rule.does == "hold"):
                    yield active, rules.namespace
            for active in rules.active.values():
                if active.rule.does == "cut off" and active.stops(call):
                    yield active, rules.namespace

    def has_expired(self, call: Call, query: Mapping[str, str]) -> bool:
        """Only the version at which it broke has: a client may get a newer one without a list."""
        subject, version = subject_of(call, query), query["resourceVersion"]
        for broken in self._running.values():
            if broken.get(subject) in ("", version):
                broken[subject] = version
                return True
        return False

    def renew(self, call: Call, query: Mapping[str, str]) -> None:
        """The API server has served this list or watch."""
        for broken in filter(None, self._running.values()):
            broken.pop(subject_of(call, query), None)

    def yet_to_list(self) -> list[Call]:
        subjects = (subject for broken in self._running.values() for subject in broken)
        return [Call(verb="watch", by=each[0], kind=each[1]) for each in subjects]

    def concerned_by(self, call: Call) -> list[Rules]:
        """A call outside every scenario's namespace concerns them all."""
        outside = call.namespace not in self._namespaces
        return [rules for rules in self if outside or call.namespace == rules.namespace]
