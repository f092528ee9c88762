"""What a sweep asks of the operator, and in which order."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from stress.clients.kube import BUDGETS, CLAIMS, SERVICES
from stress.cluster.deploy import is_ready
from stress.scenario import Cluster, Resource, Scenario
from stress.targets.target import Target

NAME, SIZE = "etcd", 3
UNDO_AFTER_S = 1.0  # for an operator that sees the edit to begin on it


@dataclass
class Subject:
    """The one cluster of a run."""

    etcd: Scenario
    midway: Callable[[], None]  # called between the two edits of an operation that has two
    earlier: Resource | None = None
    cluster: Cluster = field(init=False)  # a tour begins with an operation that makes it

    @property
    def size(self) -> int:
        return usual_size(self.etcd.target)


@dataclass(frozen=True)
class Operation:
    act: Callable[[Subject], object]  # it need not wait for the outcome
    applies: Callable[[Target], object] = lambda target: True
    prepare: Callable[[Subject], object] = lambda subject: None  # before any fault
    needs: str = ""  # the operation that it undoes
    at_writes: bool = True  # or else its writes depend on a race, and faults come at its start
    optional: bool = False  # later operations end the same without it
    closes: bool = (
        False  # it gets no faults, and ends each run: harm may show only at the next edit
    )


def usual_size(target: Target) -> int:
    return _nearest(target, range(SIZE, 10)) or _nearest(target, range(SIZE, 0, -1))


def _larger(target: Target) -> int:
    larger = target.strategy.next_size(usual_size(target))
    return larger if target.strategy.allows_size(larger) else 0


def _smaller(target: Target) -> int:
    return _nearest(target, range(usual_size(target) - 1, 0, -1))


def _nearest(target: Target, sizes: range) -> int:
    return next(filter(target.strategy.allows_size, sizes), 0)


def _create(subject: Subject) -> None:
    subject.cluster = subject.etcd.create(subject.size, name=NAME, wait=False)


def _lead_from_the_oldest(subject: Subject) -> None:
    """Left to an election, the operator's writes would differ from run to run."""
    subject.cluster.move_leader(subject.cluster.oldest_first()[0])


def _newest(subject: Subject) -> str:
    return subject.cluster.oldest_first()[-1]


def _grow(subject: Subject) -> None:
    subject.cluster.scale(_larger(subject.etcd.target), wait=False)


def _edit_and_undo(subject: Subject) -> None:
    subject.cluster.scale(_smaller(subject.etcd.target), wait=False)
    subject.midway()
    time.sleep(UNDO_AFTER_S)
    subject.cluster.scale(subject.size, wait=False)
    time.sleep(UNDO_AFTER_S)


def _delete_what_it_owns(subject: Subject) -> None:
    """All at once, so that a fault at the start hides each of the deletions."""
    etcd, resource = subject.etcd, subject.cluster.resource
    owned = [(kind, name) for kind in (SERVICES, BUDGETS) for name in resource.owned(kind)]
    etcd.presume(owned, "the resource owns a Service or a disruption budget")
    with ThreadPoolExecutor(len(owned)) as pool:
        restored = list(pool.map(lambda each: etcd.delete_object(*each), owned))
    for (kind, name), is_back in zip(owned, restored, strict=True):
        etcd.expect("restored", is_back, f"{kind.plural}/{name}")


def _delete(subject: Subject) -> None:
    subject.cluster.resource.delete()


def _create_the_first(subject: Subject) -> None:
    etcd = subject.etcd
    subject.earlier = first = etcd.unwatched_resource(
        NAME, subject.size, etcd.settings.profile, storage=True
    )
    etcd.eventually(
        "converged",
        "the first cluster's pods are Ready",
        lambda: sum(map(is_ready, first.pods())) == subject.size,
        etcd.target.limits.create_s,
    )


def _create_again(subject: Subject) -> None:
    etcd, first = subject.etcd, subject.earlier
    assert first
    first.delete()
    subject.midway()
    etcd.eventually("removed", "the deleted resource goes", lambda: not first.get())
    if "volume-cleanup" not in etcd.target.features:  # or the new members would find old data
        etcd.context.kube.request("DELETE", CLAIMS.path(etcd.context.namespace))
        etcd.eventually("removed", "its claims go", lambda: not etcd.objects(CLAIMS))
    _create(subject)


def _has_spare_voter(target: Target) -> bool:
    return usual_size(target) >= 3


OPERATIONS = {
    "create": Operation(_create),
    "replace-pod": Operation(
        lambda subject: subject.cluster.delete_pod(_newest(subject)),
        lambda target: "volumes" in target.features and _has_spare_voter(target),
        _lead_from_the_oldest,
    ),
    "replace-objects": Operation(
        _delete_what_it_owns, lambda target: "self-healing" in target.features
    ),
    "roll-out": Operation(
        lambda subject: subject.cluster.set_options(["--snapshot-count=5000"], wait=False),
        lambda target: "rollouts" in target.features,
        _lead_from_the_oldest,
    ),
    "grow": Operation(_grow, _larger, _lead_from_the_oldest),
    "shrink": Operation(
        lambda subject: subject.cluster.scale(subject.size, wait=False),
        lambda target: target.strategy.scales_in,
        _lead_from_the_oldest,
        needs="grow",
    ),
    # So that a view from the time of the shrink can be shown while the member is back.
    "grow-again": Operation(_grow, needs="shrink", at_writes=False, optional=True),
    "delete": Operation(_delete, prepare=lambda subject: subject.cluster.finish()),
    "replace-data": Operation(
        lambda subject: subject.cluster.wipe(_newest(subject)),
        lambda target: "data-loss-recovery" in target.features and _has_spare_voter(target),
        _lead_from_the_oldest,
    ),
    "create-again": Operation(_create_again, prepare=_create_the_first, at_writes=False),
    "edit-and-undo": Operation(
        _edit_and_undo,
        lambda target: target.strategy.scales_in and _smaller(target),
        _lead_from_the_oldest,
        at_writes=False,
    ),
    "grow-last": Operation(_grow, _larger, _lead_from_the_oldest, closes=True),
}
# Each is one run's worth. An operation is learned, and gets its faults, in the first that has it.
TOURS = (
    (
        *("create", "replace-pod", "replace-objects", "roll-out"),
        *("grow", "shrink", "grow-again", "delete"),
    ),
    ("create", "replace-data"),
    ("create-again", "edit-and-undo", "grow-last"),
)
