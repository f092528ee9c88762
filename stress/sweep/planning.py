"""Which faults there are to try, and which of them share the next runs. Pure."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from stress.clients.kube import CLAIMS, PODS
from stress.sweep.faults import KINDS, OLDER_VIEW, plural_in
from stress.sweep.operations import OPERATIONS, TOURS
from stress.sweep.results import CleanRun, Point, SweepResults
from stress.targets.target import Target

CLEAN_RUNS = 2
MOST_OF_ONE_WRITE = 8  # beyond that, it is a poll that writes
SLOW_TOUR_S = 120.0  # such a one waits until each kind has been tried on the others
NEVER_ENDS = "it does not end, even with no fault"


@dataclass(frozen=True)
class Run:
    tour: tuple[str, ...]
    points: tuple[Point, ...] = ()
    compares: bool = True  # its end states with the clean runs'
    dwells_in: str = ""

    @property
    def alone(self) -> bool:
        return any(KINDS[point.kind].alone for point in self.points)


def inapplicable(target: Target) -> dict[str, str]:
    reason = f"the target {target.name} does not allow or claim it"
    return {name: reason for name, each in OPERATIONS.items() if not each.applies(target)}


def tour_of(operation: str, left_out: Collection[str]) -> tuple[str, ...]:
    """Empty if the operation cannot be reached."""

    def is_possible(name: str) -> bool:
        needs = OPERATIONS[name].needs
        return name not in left_out and (not needs or is_possible(needs))

    tour = next(each for each in TOURS if operation in each)
    return (
        tuple(filter(is_possible, tour)) if is_possible(tour[0]) and is_possible(operation) else ()
    )


def clean_runs_due(results: SweepResults) -> list[Run]:
    """Each tour, up to its last operation that is asked for, and the one that follows that."""
    due: dict[tuple[str, ...], tuple[int, int]] = {}
    for operation in results.operations:
        if tour := tour_of(operation, results.left_out):
            length, missing = due.get(tour, (0, 0))
            end = tour.index(operation) + 1 + (OLDER_VIEW in results.kinds)
            end = len(tour) if OPERATIONS[tour[-1]].closes else end
            own = [name for name in tour[:end] if tour_of(name, results.left_out) == tour]
            fewest = min(len(results.clean.get(name, ())) for name in own)
            due[tour] = max(length, end), max(missing, CLEAN_RUNS - fewest)
    return [
        Run(tour[:length], compares=False)
        for tour, (length, missing) in due.items()
        for _ in range(missing)
    ]


def distinct_writes(runs: Sequence[CleanRun]) -> list[tuple[str, int]]:
    """Those that every clean run made, in the order of the first, each with its number.

    A repeat that changes nothing is left out. Some operators begin each pass with one, and to
    fail every pass there would only feed their back-off.
    """
    counts, seen = [Counter(run.writes) for run in runs], Counter[str]()
    found = []
    for index, write in enumerate(runs[0].writes):
        seen[write] += 1
        is_idle = seen[write] > 1 and index in runs[0].idle
        if not is_idle and seen[write] <= min(
            MOST_OF_ONE_WRITE, *(count[write] for count in counts)
        ):
            found.append((write, seen[write]))
    return found


def has_ended_before(operation: str, results: SweepResults) -> bool:
    """In a clean run of its own, or on the way to an operation that was learned."""
    tours = (tour_of(name, ())[: tour_of(name, ()).index(name) + 1] for name in results.clean)
    return any(operation in tour for tour in tours)


def unlearned(results: SweepResults) -> list[str]:
    """The operations that are asked for and can be reached, but lack clean runs."""
    return [
        name
        for name in results.operations
        if tour_of(name, results.left_out) and len(results.clean.get(name, ())) < CLEAN_RUNS
    ]


def new_points(results: SweepResults) -> list[Point]:
    """A resumed sweep may have learned more operations."""
    known = {(point.operation, point.fault) for point in results.points}
    reachable = (name for name in results.operations if tour_of(name, results.left_out))
    learned = [name for name in reachable if name not in unlearned(results)]
    writes = {name: distinct_writes(results.clean[name]) for name in learned}
    plurals = {plural_in(write) for each in writes.values() for write, _ in each} - {"events"}
    return [
        point
        for kind in results.kinds
        for name in learned
        for point in _points(kind, name, writes[name], sorted(plurals))
        if (point.operation, point.fault) not in known
    ]


def _points(
    name: str, operation: str, writes: list[tuple[str, int]], plurals: list[str]
) -> Iterator[Point]:
    kind, at_writes = KINDS[name], OPERATIONS[operation].at_writes
    if OPERATIONS[operation].closes:
        return
    if name == OLDER_VIEW and operation == "delete":  # `create-again` has a cluster left to harm
        return
    if kind.at_start or (name == OLDER_VIEW and not at_writes):
        yield Point(operation, name)
    if kind.each_watch and not at_writes and not OPERATIONS[operation].optional:
        yield from (Point(operation, name, f"watch {group}") for group in _groups(plurals))
    seen = set()
    for write, nth in writes if at_writes and (kind.at_write or name == OLDER_VIEW) else ():
        verb, plural = write.split()[:2]
        is_repeat = kind.writes != "each" and ((verb, plural) in seen or plural == "events")
        seen.add((verb, plural))
        fits = kind.writes != "status" or plural.endswith("/status")
        if fits and not is_repeat and verb in (kind.verbs or [verb]):
            yield Point(operation, name, write, nth)


def _groups(plurals: list[str]) -> list[str]:
    """The watches that lag together: each by itself, and those of what a member is made of."""
    members = [each for each in plurals if each in (CLAIMS.plural, PODS.plural)]
    return [*[" ".join(members)] * (len(members) > 1), *plurals]


def run_for(points: Sequence[Point], results: SweepResults, reaching: str = "") -> Run:
    """The shortest that has these, which must be of one tour, and the operation `reaching`."""
    tour = tour_of(points[0].operation, results.left_out)
    needed = {reaching, *(point.operation for point in points)}
    needed.update(name for name in tour if OPERATIONS[name].closes)
    for point in points:
        following = tour[tour.index(point.operation) + 1 :][:1]
        if point.kind == OLDER_VIEW and following != ("delete",):
            needed.update(following)
    end = max(index for index, name in enumerate(tour) if name in needed)
    played = (name for name in tour[: end + 1] if name in needed or not OPERATIONS[name].optional)
    return Run(tuple(played), tuple(points))


def runs_due(results: SweepResults) -> list[Run]:
    """Faults of one kind share a run. Those that have been tried once come after the rest.

    So do those that hold one watch alone, since each of them takes a run of its own.
    """
    groups: dict[tuple[int, bool, bool, int, tuple[str, ...]], list[Point]] = defaultdict(list)
    for point in results.points:
        if point.status == "waiting":
            tour = tour_of(point.operation, results.left_out)
            rank = results.kinds.index(point.kind)
            is_one_watch = bool(point.write) and not point.fault.is_at_a_write
            groups[point.tries, _comes_late(tour, results), is_one_watch, rank, tour].append(point)
    return [run_for(_one_start_each(groups[key]), results) for key in sorted(groups)]


def _comes_late(tour: tuple[str, ...], results: SweepResults) -> bool:
    """Never the first tour, however slow, since it has most of the writes."""
    seconds = sum(results.clean[name][0].seconds for name in tour if name in results.clean)
    return seconds > SLOW_TOUR_S and not set(tour) <= set(TOURS[0])


def _one_start_each(points: list[Point]) -> list[Point]:
    """The watches of each kind, all held at once, would be the watches of all kinds."""
    starts: dict[str, Point] = {}
    return [
        point
        for point in points
        if point.fault.is_at_a_write or starts.setdefault(point.operation, point) is point
    ]
