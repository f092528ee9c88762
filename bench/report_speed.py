"""Draws an hour's load, and a run of 45 scenarios. Exits non-zero if a limit is missed.

.venv/bin/python bench/report_speed.py [FOLDER to keep the runs in]
"""

import json
import random
import re
import resource
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import accumulate, pairwise
from multiprocessing import get_context
from pathlib import Path

from stress.record import FORMAT
from stress.record import events as ev
from stress.record.codec import encode
from stress.record.run_folder import RunFolder
from stress.record.summary import ScenarioResult, Summary
from stress.report import write_reports

OPS_PER_S = 28
PODS = [f"etcd-{n}" for n in range(7)]
HOUR_S = 3600
# Each minute has a pause in writes, and a second with both cores busy.
PAUSE_AT_S, PEAK_AT_S = 20, 40


def cluster(seconds: int) -> Iterator[ev.Event]:
    yield ev.Begin(format=FORMAT, scenario="load", started=0, cpus=2, seed=1)
    yield ev.Desired(cluster="c", size=7, version="3.6", election_timeout_ms=1000)
    members = [ev.Member(id=p, pod=p, peer_url=p, learner=False, started=True) for p in PODS]
    yield ev.Members(cluster="c", members=members)
    for term, t in enumerate(range(0, seconds, 30), 1):
        yield ev.Step(t=t, id=t, phase="begin", name=f"move the leader, term {term}")
        for pod in PODS:
            yield ev.MemberStatus(
                t=t, cluster="c", pod=pod, asked=t, answered=True, id=pod, term=term,
                leader=PODS[term % 7],
            )  # fmt: skip
        yield ev.Step(t=t + 10, id=t, phase="end", name="")
        yield ev.Settled(t=t + 10, cluster="c", ok=True, waited_s=10)


def load(seconds: int) -> Iterator[ev.Event]:
    rng = random.Random(1)
    yield ev.Load(cluster="c", phase="start")
    for n in range(seconds * OPS_PER_S):
        t = n / OPS_PER_S
        minute, second = divmod(t, 60)
        pause_left = PAUSE_AT_S + 0.3 + minute / 40 - second
        wait = pause_left if second >= PAUSE_AT_S and pause_left > 0 else 0
        yield ev.Op(
            t=t, end=t + wait + rng.lognormvariate(-5, 0.8), cluster="c", pod=PODS[n % 7],
            kind="put" if rng.random() < 0.7 else "get", key=f"once/{n}", value=f"value-{n}",
            outcome="ok", revision=n + 2,
        )  # fmt: skip
    yield ev.Load(t=seconds, cluster="c", phase="stop", issued=seconds * OPS_PER_S)


def usage(seconds: int) -> Iterator[ev.Event]:
    rng = random.Random(2)
    yield from (ev.Cgroup(group=pod, role="etcd", cluster="c", pod=pod) for pod in PODS)
    yield from (ev.Cgroup(group=role, role=role) for role in ("node", "operator", "observer"))
    cpu = dict.fromkeys([*PODS, "operator", "observer", "control-plane", "node"], 0.0)
    for n in range(seconds * 4):
        yield ev.Usage(t=n / 4, cpu_s=cpu, memory={g: rng.randrange(2**27) for g in cpu})
        node = 2 if n // 4 % 60 == PEAK_AT_S else rng.uniform(0.6, 1.2)
        cpu = {
            group: round(used + (node if group == "node" else rng.uniform(0, 0.1)) / 4, 4)
            for group, used in cpu.items()
        }


def save(reports: Path, scenarios: int, seconds: int) -> RunFolder:
    run = RunFolder.create(reports, Summary(duration_s=scenarios * seconds))
    for n in range(scenarios):
        with (run.scenario_folder(f"load{n}") / "events.jsonl").open("w") as file:
            for events in (cluster(seconds), load(seconds), usage(seconds), [ev.End(t=seconds)]):
                file.writelines(f"{encode(event)}\n" for event in events)
        run.put(ScenarioResult(id=f"load{n}", tier=2, verdict="pass", duration_s=seconds))
    return run


def draw(run: RunFolder) -> tuple[float, float]:
    """Seconds taken, and the process's peak MiB."""
    began = time.perf_counter()
    write_reports(run)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return time.perf_counter() - began, peak / (2**20 if sys.platform == "darwin" else 2**10)


def draw_in_new_process(run: RunFolder) -> tuple[float, float]:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(draw, run).result()


def missing_from(page: str) -> dict[str, int]:
    """Counted against the events as generated, with none of the report's own code."""
    (text,) = re.findall(r'<script type="application/json">(.*?)</script>', page)
    data = json.loads(text)
    (drawn,) = data["clusters"]
    writes = [op for op in load(HOUR_S) if isinstance(op, ev.Op) and op.kind == "put"]
    acks = sorted(op.end for op in writes)
    starts = {ms + off for ms in accumulate(drawn["gaps"]["t"]) for off in (-1, 0, 1)}
    gaps = [round(a * 1000) for a, b in pairwise(acks) if b - a > 0.101]
    slow = sum(op.end - op.t > 0.101 for op in writes)
    return {
        "gaps missing": sum(start not in starts for start in gaps),
        "slow writes missing": max(0, slow - sum(ms > 100 for ms in drawn["acked"]["ms"])),
        "CPU peaks missing": abs(HOUR_S // 60 - data["cpu"]["cores"]["node"].count(2)),
    }


def main(reports: Path) -> int:
    hour = save(reports, 1, HOUR_S)
    seconds, mebibytes = draw_in_new_process(hour)
    page = hour.path / "report.html"
    figures = [
        ("an hour: seconds", seconds, 20),
        ("an hour: peak MiB", mebibytes, 500),
        ("an hour: page MB", page.stat().st_size / 1e6, 5),
        *((f"an hour: {what}", n, 0) for what, n in missing_from(page.read_text("utf-8")).items()),
        ("45 scenarios of 30 s: seconds", draw_in_new_process(save(reports, 45, 30))[0], 5),
    ]
    for name, value, limit in figures:
        print(f"{name:32} {value:7.1f}  limit {limit:<4} {'ok' if value <= limit else 'MISSED'}")
    return int(any(value > limit for _, value, limit in figures))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(main(Path(sys.argv[1] if len(sys.argv) > 1 else scratch)))
