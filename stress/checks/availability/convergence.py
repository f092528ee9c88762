"""Whether the cluster became what was asked for, in etcd and in Kubernetes."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from stress.checks.results import (
    Findings,
    Violation,
    count,
    for_each_cluster,
    inconclusive,
    listed,
    of_kind,
    passed,
    timed,
)
from stress.model.history import History, history_of
from stress.model.record import Record
from stress.record.events import Desired, End, Hash, Settled, Timing


@of_kind("availability")
@for_each_cluster
def converged(record: Record, cluster: str) -> Findings:
    history = history_of(record, cluster)
    waits = history.of(Settled)
    for wait in waits:
        if not wait.ok:
            yield _timed_out(wait)
    desired = history.desired.at(history.end)
    if desired is None or not waits or waits[-1].t < desired.t:
        yield inconclusive("the scenario did not wait for its last edit to take effect")
    elif not history.members.changes:
        yield inconclusive("no member list was seen")
    elif not waits[-1].ok:
        return
    elif findings := list(_at_the_end(history, desired)):
        yield from findings
    else:
        yield passed(
            f"{count(desired.size, 'voter')} with one leader, after {count(len(waits), 'wait')}"
        )


def _timed_out(wait: Settled) -> Violation:
    what = "\n".join(
        filter(None, [f"not settled after {wait.waited_s:.1f} s: {wait.detail}", wait.why])
    )
    return timed(what, wait.t, _timing_of(wait))


def _timing_of(wait: Settled) -> Timing:
    """The first records don't say by how much a wait missed. Deadlines have room: say a quarter."""
    return wait.timing or Timing(over_s=wait.waited_s, excess_s=wait.waited_s / 4)


def _at_the_end(history: History, desired: Desired) -> Findings:
    """One poll that was missed just at the audit shows no difference for certain."""
    record, lately = history.record, history.lately(history.end)
    differences = list(_differences(history, desired, history.end))
    if lasting := [
        each for each in _differences(history, desired, lately.start) if each in differences
    ]:
        what = f"at the end {'; '.join(lasting)}"
        late = replace(Violation.late(what, lately, lately.seconds / 2), t=history.end)
        yield late if record.of(End) else inconclusive(what, history.end)
    elif not set(differences) <= {
        f"{history.name_of(each)} did not answer" for each in _hashed(history)
    }:
        yield inconclusive(f"just at the end {'; '.join(differences)}", history.end)


def _hashed(history: History) -> list[str]:
    """The ids of the members that gave the audit a hash, and so did answer."""
    pods = {each.pod for each in history.of(Hash) if each.hash is not None}
    return [member.id for member in history.members_at(history.end) if member.pod in pods]


def _differences(history: History, desired: Desired, t: float) -> Iterator[str]:
    members = history.members_at(t)
    if len(members) != desired.size:
        yield f"there were {count(len(members), 'member')}, not {desired.size}"
    statuses = []
    for member in members:
        name, status = history.name_of(member.id), history.answer_at(member.pod, t)
        if member.learner:
            yield f"{name} was a learner"
        if status is None:
            yield f"{name} did not answer"
            continue
        statuses.append(status)
        if status.id != member.id:
            yield f"{name} answered as {status.id}"
        if desired.version and status.version.lstrip("v") != desired.version.lstrip("v"):
            yield f"{name} ran {status.version}, not {desired.version}"
    leaders = {status.leader for status in statuses}
    if statuses and (len(leaders) > 1 or not leaders <= {member.id for member in members}):
        yield f"members named as leader {listed(leader or 'nobody' for leader in leaders)}"
    if len(ids := {status.cluster_id for status in statuses}) > 1:
        yield f"members were in different clusters, {listed(ids)}"


@of_kind("availability")
@for_each_cluster
def members_match_pods(record: Record, cluster: str) -> Findings:
    history = history_of(record, cluster)
    if not history.members.changes or not history.pods:
        yield inconclusive("members or pods were never seen")
        return
    # A record that was cut short may end in the middle of a step.
    moments = [*history.settled_times, *([history.end] if record.of(End) else [])]
    for t in moments:
        members = history.members_at(t)
        pods = history.pods_at(t)
        uses = Counter(member.pod for member in members)
        wrong = [f"member {history.name_of(m.id)} has no pod" for m in members if m.pod not in pods]
        for name, pod in pods.items():
            if uses[name] > 1 or (uses[name] == 0 and not pod.terminating):
                wrong.append(f"pod {name} has {count(uses[name], 'member')}")
        # A cluster that ran out of time may be in the middle of a step, for want of that time.
        waits = [wait for wait in history.of(Settled) if wait.t <= t]
        if wrong and waits and not waits[-1].ok:
            yield timed("; ".join(wrong), waits[-1].t, _timing_of(waits[-1]))
        elif wrong:
            lately = history.lately(t)
            yield replace(Violation.late("; ".join(wrong), lately, lately.seconds / 2), t=t)
    if moments:
        yield passed(f"one pod for each member at {count(len(moments), 'moment')}")
    else:
        yield inconclusive("the cluster never settled")
