"""An operator with planted faults, which plays a sweep's runs as the runner would."""

import itertools
import threading
from dataclasses import dataclass, field
from types import SimpleNamespace

from stress.record.summary import CheckResult
from stress.scenario.state import agreed, differences
from stress.sweep.faults import KINDS, OLDER_VIEW
from stress.sweep.operations import OPERATIONS
from stress.sweep.results import SweepResults
from stress.sweep.search import Outcome, Sweep, SweepLimits
from stress.sweep.tour import END_STATE, Attempt, Leg

STATUS, POD = "patch etcdclusters/status etcd", "create pods etcd-3"
WRITES = [STATUS, "update configmaps members", POD, "delete pods etcd-2", STATUS]


def fresh(kinds=("error-500",), operations=OPERATIONS):
    return SweepResults(operations=list(operations), kinds=list(kinds))


@dataclass
class Bug:
    needs: set  # of faults, in words
    check: str = "converged"
    shows_in: str = ""  # or else at once. `audit`: when the run is over, and with no time
    when: object = lambda: True

    @property
    def stops(self):
        return self.check == "converged"


@dataclass
class Operator:
    bugs: list = field(default_factory=list)
    doubts: object = lambda run: False
    delivery: object = lambda point: "confirmed"  # or `refused`, `begun` or None
    state: object = lambda run, operation: {}
    before: object = lambda run: None
    writes: list = field(default_factory=WRITES.copy)
    runs: list = field(default_factory=list)
    excused: list = field(default_factory=list)
    proven: set = field(default_factory=set)  # delivered and judged, in a run with no doubt
    failed_checks: set = field(default_factory=set)

    def sweep(self, results=None, save=lambda: None, **limits):
        self.results = results = results or fresh()
        usual = {"seconds": 60, "at_once": 1, "narrowing_runs": 10, "findings": None}
        Sweep(results, SweepLimits(**usual | limits), self.play, save).run()
        return results

    def play(self, run):
        self.runs.append(run)
        assert len(self.runs) < 3000, "it does not end"
        self.before(run)
        legs, attempts, failures = [], [], {}
        acted, confirmed, judged, views, ids = set(), set(), set(), [], itertools.count(1)
        last_alive = [name for name in run.tour if name != "delete"][-1]

        def showing(place):
            due = (b for b in self.bugs if b.needs <= acted and b.shows_in in place)
            return [bug for bug in due if bug.when()]

        def fail(check, t):
            failures.setdefault(check, CheckResult(name=check, verdict="fail", detail="no", t=t))

        for index, operation in enumerate(run.tour):
            legs.append(leg := Leg(operation, 10.0 * index, 5.0, self.writes))
            own = [(p, Attempt(operation, p.fault)) for p in run.points if p.operation == operation]
            attempts += [attempt for _, attempt in own]
            is_late = run.points and run.points[0].kind == OLDER_VIEW and operation != last_alive
            now, views = (views, own) if is_late else (views + own, [])
            for point, attempt in now:
                if how := self.delivery(point):
                    flags = {each: how == each for each in ("confirmed", "refused")}
                    attempt.injected.append(SimpleNamespace(began=next(ids), **flags))
                    attempt.during = operation if point.kind == OLDER_VIEW else ""
                    acted |= {str(point)} if how != "refused" else set()
                    confirmed |= {str(point)} if how == "confirmed" else set()
            bugs = showing(("", operation))
            for bug in bugs:
                if bug.check != END_STATE:
                    fail(bug.check, leg.start + 1)
            if any(bug.stops for bug in bugs):
                break
            leg.state = {"pods/etcd-0": "1"} | self.state(run, operation)
            if any(bug.check == END_STATE for bug in bugs):
                leg.state["pods/left"] = "1"
            judged |= confirmed
            clean = [each.state for each in self.results.clean.get(operation, ())]
            if run.compares and clean and differences(leg.state, *agreed(clean)):
                fail(END_STATE, leg.start + 2)
                break
        for bug in showing(("audit",)):
            fail(bug.check, None)
        doubt = "the proxy lagged" if self.doubts(run) else ""
        self.proven |= set() if doubt else judged
        self.failed_checks |= set(failures)
        evidence = f"run-{len(self.runs)}"
        return Outcome(legs, attempts, [*failures.values()], doubt, evidence, self._excuse)

    def _excuse(self, check, reason):
        self.excused.append(check)


class Overlaps:
    """Notes who plays beside whom."""

    def __init__(self, operator):
        self.seen, self._playing, self._lock = [], [], threading.Lock()
        operator.before = self._enter

    def _enter(self, run):
        with self._lock:
            self._playing.append(run)
            self.seen.append([each.alone for each in self._playing])
        threading.Event().wait(0.003)
        with self._lock:
            self._playing.remove(run)


def with_status(results, status):
    return {str(point) for point in results.points if point.status == status}


def blamed(results):
    return [(each.check, set(map(str, each.faults))) for each in results.findings]


def all_faults(kinds=tuple(KINDS)):
    return [str(point) for point in Operator().sweep(fresh(kinds)).points]
