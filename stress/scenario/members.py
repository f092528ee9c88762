"""A cluster's members, as the observer sees them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import pytest

from stress.clients.kube import Kind
from stress.model.excuses import excused
from stress.model.faults import faults_on
from stress.model.history import History, history_of
from stress.observer.protocol import View
from stress.record.effects import TRANSFER
from stress.scenario.context import ScenarioContext
from stress.scenario.deadline import Deadline
from stress.scenario.link import ObserverError
from stress.scenario.prometheus import metric_in
from stress.targets.templates import fill
from stress.waiting import poll

_SLICES = Kind("discovery.k8s.io/v1", "endpointslices")
_SERVICE_LABEL = "kubernetes.io/service-name"


@dataclass(frozen=True)
class Moment:
    """A cluster as the record shows it at one time."""

    leader: str
    voters: list[str]
    learners: list[str]
    pods: list[str]


class ObservedMembers:
    """Members are named by their pods. Lists are sorted by name, with `-9` before `-10`."""

    def __init__(self, context: ScenarioContext, name: str, resource_name: str = "") -> None:
        self.name = name
        self._resource_name = resource_name or name  # a restored cluster keeps its source's
        self._context = context

    def view(self) -> View:
        return self._context.link.view(self.name)

    def probe(self) -> dict[str, str]:
        """Read linearizably through each pod. Return its error, or "" if it served the read."""
        return self._context.link.probe(self.name)

    def ids(self) -> dict[str, str]:
        return {member.pod: member.id for member in self.view().members}

    def voters(self) -> list[str]:
        return in_order(each.pod for each in self.view().members if each.pod and not each.learner)

    def founder(self) -> str | None:
        """The oldest member of the first member list, or None once all of those have left."""
        lists = self._history().members.values
        founders = {member.id for member in lists[0]} if lists else set()
        ids = self.ids()
        return next((pod for pod in self.oldest_first() if ids.get(pod) in founders), None)

    def oldest_first(self) -> list[str]:
        """The voters, by when they joined. Those that began together are in order of name."""
        joined = {each.member.id: each.t for each in self._history().additions}
        ids = self.ids()
        return sorted(self.voters(), key=lambda pod: joined.get(ids.get(pod, ""), 0.0))

    def at_last_fault(self) -> Moment:
        """As it was when the latest fault began, to confirm what that fault struck."""
        history = self._history()
        return _moment(history, faults_on(history.record, self.name)[-1].start)

    def at_last_edit(self) -> Moment:
        history = self._history()
        return _moment(history, history.desired.times[-1])

    def may_be_replaced(self, member_id: str) -> bool:
        """Whether lost data, or the target's strategy, has allowed that at any time."""
        return bool(excused(self._history(), "replacement", subject=member_id))

    def _history(self) -> History:
        return history_of(self._context.record(), self.name)

    def leader(self) -> str:
        return _leader(self.wait_until("the cluster has a leader", _leader))

    def term(self) -> int:
        """The highest raft term among the members, asked for afresh."""
        self.probe()
        return max(status.term for status in self.view().statuses.values())

    def metric(self, pod: str, name: str, **labels: str) -> float:
        """The sum of those samples of a member's metric that have these labels."""
        page = self._context.link.metrics(self.name, pod)
        return metric_in((200 if page else 0, page), pod, name, labels)

    def offered_to_clients(self) -> list[str]:
        """The pods that the target's `members.client_service` now leads to."""
        context = self._context
        service = fill(
            context.target.members.client_service.partition(":")[0], name=self._resource_name
        )
        if not service:
            pytest.skip("the target does not give members.client_service")
        slices = context.kube.list(_SLICES, context.namespace, f"{_SERVICE_LABEL}={service}")
        endpoints = (each for piece in slices for each in piece.get("endpoints") or ())
        return in_order(
            {each["targetRef"]["name"] for each in endpoints if each["conditions"].get("ready")}
        )

    def followers(self) -> list[str]:
        leader = self.leader()
        return [pod for pod in self.voters() if pod != leader]

    def wait_until(
        self, what: str, holds: Callable[[View], object], timeout_s: float | None = None
    ) -> View:
        """Wait for a state. If it doesn't come, the scenario fails with `what`, and stops."""
        deadline = Deadline(self._context, timeout_s or self._context.target.limits.step_s)
        return self._watch_until(holds, deadline) or deadline.fail("progress", what)

    def move_leader(self, pod: str) -> None:
        def moved() -> bool:
            try:
                self._context.link.move_leader(self.name, pod)
            except ObserverError:  # the leader changed, or the heir is not yet caught up
                self._context.link.require_open()
                return False
            return self._watch_for(lambda view: _leader(view) == pod, 2) is not None

        with self._context.journal.step(f"move leadership to {pod}", self.name, TRANSFER):
            if self.leader() != pod and not poll(moved, 15, 0.5):
                raise ObserverError(f"leadership did not move to {pod}")

    def _watch_for(self, holds: Callable[[View], object], timeout_s: float) -> View | None:
        return self._watch_until(holds, Deadline(self._context, timeout_s))

    def _watch_until(self, holds: Callable[[View], object], deadline: Deadline) -> View | None:
        view = self.view()
        while not holds(view):
            if deadline.has_passed():
                return None
            view = self._context.link.view(self.name, view.serial, 0.5)
        return view


def _moment(history: History, t: float) -> Moment:
    members, leader = history.members_at(t), history.leaders.at(t)
    return Moment(
        leader=next((each.pod for each in members if leader and each.id == leader.id), ""),
        voters=in_order(each.pod for each in members if not each.learner),
        learners=in_order(each.pod for each in members if each.learner),
        pods=in_order(history.pods_at(t)),
    )


def in_order(pods: Iterable[str]) -> list[str]:
    return sorted(pods, key=lambda pod: (len(pod), pod))


def _leader(view: View) -> str:
    claims = [s for s in view.statuses.values() if s.answered and s.id and s.leader == s.id]
    return max(claims, key=lambda status: status.term).pod if claims else ""
