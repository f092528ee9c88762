"""Times every check on a long history, and on one ten times as long.

Exits non-zero if 100,000 operations take over 5 s of CPU, or 1,000,000 over 12 times as long.
"""

import gc
import random
import sys
from collections.abc import Iterator
from statistics import median
from time import process_time

from stress.checks import STANDING_CHECKS, Record, judge
from stress.record import FORMAT
from stress.record import events as ev

OPERATIONS = 100_000
LIMIT_S = 5.0
LIMIT_RATIO = 12.0
OPS_PER_S = 200
PAGE_KEYS = 1000
PODS = {f"etcd-{index}": f"{index + 1:x}" for index in range(3)}
FEATURES = ["learners", "volume-cleanup", "status", "disruption-budget"]
# The others need the API proxy, and grow with the calls and not with the operations.
APPLYING = [name for name in STANDING_CHECKS if name not in ("ownership", "quiet", "proxy")]


def healthy_cluster() -> Iterator[ev.Event]:
    yield ev.Begin(format=FORMAT, scenario="bench", started=0, cpus=2, seed=1, features=FEATURES)
    yield ev.Desired(cluster="c", size=len(PODS), version="3.5.16", election_timeout_ms=1000)
    yield ev.Pod(cluster="", name="operator", uid="operator", running=True)
    members = [
        ev.Member(id=member, pod=pod, peer_url=pod, learner=False, started=True)
        for pod, member in PODS.items()
    ]
    yield ev.Members(cluster="c", members=members)
    for pod, member in PODS.items():
        yield ev.Pod(cluster="c", name=pod, uid=pod, running=True, ready=True, claims=[pod])
        yield ev.MemberStatus(
            cluster="c", pod=pod, asked=0, answered=True, id=member, cluster_id="c1",
            leader="1", term=2, version="3.5.16",
        )  # fmt: skip
    yield ev.ResourceStatus(cluster="c", member_count=len(PODS), leader="1", available=True)
    yield ev.Budget(cluster="c", keeps=2, pods=list(PODS))
    yield ev.Settled(cluster="c", ok=True, waited_s=0)
    yield ev.Claims(cluster="c", claims={pod: pod for pod in PODS})
    yield ev.Fault(id=1, phase="begin", kind="hog")
    yield ev.Fault(id=1, phase="confirmed", kind="hog")


def load(operations: int) -> Iterator[ev.Event]:
    """Overlapping puts, gets and swaps, with one outcome in fifty unknown; then the audit."""
    rng = random.Random(1)
    values: dict[str, str] = {}
    modified: dict[str, int] = {}
    last_read: dict[str, int] = {}
    revision = 1
    yield ev.Load(cluster="c", phase="start")
    for index in range(operations):
        now = 0.1 + index / OPS_PER_S
        op = ev.Op(
            t=now - rng.random() / 50, end=now + rng.random() / 50, cluster="c", pod="etcd-0",
            kind=rng.choice(("put", "put", "get", "cas")), key=f"shared/{rng.randrange(8)}",
            outcome="ok", value=f"v{index}",
        )  # fmt: skip
        if op.kind == "put" and rng.random() < 0.7:
            op.key = f"once/{index:07d}"
        if op.kind == "get":
            op.value, op.mod_revision = values.get(op.key), modified.get(op.key, 0)
            last_read[op.key] = op.mod_revision
        elif op.kind == "cas":
            op.mod_revision = last_read.get(op.key, 0)
            op.swapped = op.mod_revision == modified.get(op.key, 0)
        if op.kind == "put" or op.swapped:
            revision += 1
            values[op.key], modified[op.key] = f"v{index}", revision
        op.revision = revision
        if op.kind != "get" and rng.random() < 0.02:
            op.outcome, op.revision, op.swapped = "unknown", 0, False
        yield op
        if index % (OPS_PER_S // 4) == 0:
            yield ev.Usage(t=now, cpu_s={"node": now}, memory={"node": 1 << 30})
    end = operations / OPS_PER_S + 0.2
    yield ev.Load(t=end, cluster="c", phase="stop", issued=operations)
    keys = sorted(values)
    for first in range(0, len(keys), PAGE_KEYS):
        page = {key: values[key] for key in keys[first : first + PAGE_KEYS]}
        last = first + PAGE_KEYS >= len(keys)
        yield ev.Contents(t=end, cluster="c", revision=revision, values=page, last=last)
    for pod in PODS:
        yield ev.Hash(t=end, cluster="c", pod=pod, revision=revision, hash=1)
    yield ev.End(t=end)


def seconds_to_judge(operations: int) -> float:
    events = [*healthy_cluster(), *load(operations)]
    gc.collect()
    started = process_time()
    results = judge(Record(events))
    seconds = process_time() - started
    if [(r.name, r.verdict) for r in results] != [(name, "pass") for name in APPLYING]:
        sys.exit(f"every check should have run and passed: {results}")
    print(f"{operations:>9,} operations: {seconds:.2f} s of CPU")
    return seconds


def main() -> int:
    # One short run is too noisy to divide by.
    small = median(seconds_to_judge(OPERATIONS) for _ in range(5))
    large = seconds_to_judge(10 * OPERATIONS)
    print(f"ratio {large / small:.1f}; the limits are {LIMIT_S:g} s and {LIMIT_RATIO:g}")
    return 0 if small <= LIMIT_S and large <= LIMIT_RATIO * small else 1


if __name__ == "__main__":
    sys.exit(main())
