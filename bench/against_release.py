"""Time the tiers against an earlier release on the same machine, and give the ratios.

It takes nearly two hours on 2 cores. Run it again after an interruption, and it goes on.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

from stress.record.run_folder import RunFolder

HERE = Path(__file__).resolve().parent.parent
TIER_1 = ["-m", "tier1"]
TIERS = ["-m", "(tier1 or tier2 or tier3) and not nightly"]
REPEATS = 3

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--release", default="e0a71ec", help="a commit of this repository")
parser.add_argument("--folder", type=Path, default=HERE / "reports/against-release")
args = parser.parse_args()


def with_code_of(tree: Path) -> dict[str, str]:
    return {**os.environ, "PYTHONPATH": str(tree)}


def output(*command: str, tree: Path = HERE) -> str:
    return subprocess.check_output(command, cwd=tree, env=with_code_of(tree), text=True).strip()


# Times of another commit must not be mixed in.
commit = output("git", "rev-parse", "--short", "HEAD")
folder = args.folder.resolve() / f"{commit}-against-{args.release}"
release = folder / "release"
saved = folder / "seconds.json"
seconds = json.loads(saved.read_text()) if saved.exists() else {}


def timed(name: str, tree: Path, selection: list[str]) -> float:
    """The wall time of a run, from the command to its exit. Any verdict but a pass ends it all."""
    if name not in seconds:
        pytest = [tree / ".venv/bin/pytest", "-n", "4", f"--stress-reports={folder / name}"]
        began = time.monotonic()
        done = subprocess.run([*pytest, *selection], cwd=tree, env=with_code_of(tree))
        if done.returncode:
            sys.exit(f"{name} did not pass, so its time means nothing. See {folder / name}.")
        seconds[name] = time.monotonic() - began
        saved.write_text(json.dumps(seconds, indent=1))
    return seconds[name]


def scenarios_of_the_release() -> list[str]:
    """Their ids today. They are matched by name, because some have moved to other files."""
    collected = output(str(HERE / ".venv/bin/pytest"), "--collect-only", "-q", *TIERS)
    today = {line.partition("::")[2]: line for line in collected.splitlines() if "::" in line}
    then = RunFolder.open(folder / "tiers-then/latest").summary().scenarios
    names = [scenario.id.partition("::")[2] for scenario in then]
    if lost := [name for name in names if name not in today]:
        sys.exit(f"`make tiers` no longer has {', '.join(lost)}.")
    return [today[name] for name in names]


def within(what: str, now: float, then: float, limit: float) -> bool:
    print(f"{what}: {now:.0f} s against {then:.0f} s, {now / then:.2f} (limit {limit})", flush=True)
    return now / then <= limit


if not release.exists():
    output("git", "clone", "--quiet", "--no-checkout", str(HERE), str(release))
output("git", "checkout", "--quiet", args.release, tree=release)
output("make", "setup", tree=release)
# `setup` leaves out the images that only some scenarios need, and a first run builds them.
for side, tree in ("then", release), ("now", HERE):
    timed(f"warm-up-{side}", tree, ["-k", "minor_upgrade"])

# In turns, so that a machine whose speed drifts moves both sides alike.
pairs = [
    (timed(f"tier1-now-{n}", HERE, TIER_1), timed(f"tier1-then-{n}", release, TIER_1))
    for n in range(REPEATS)
]
met = [within("tier 1", *map(statistics.median, zip(*pairs, strict=True)), 0.7)]
then_s = timed("tiers-then", release, TIERS)
same_s = timed("same-scenarios-now", HERE, scenarios_of_the_release())
met.append(within("the release's scenarios", same_s, then_s, 0.65))
whole_s = statistics.median(timed(f"tiers-now-{n}", HERE, TIERS) for n in range(REPEATS))
met.append(within("all of make tiers", whole_s, then_s, 1))
# A scenario that was inconclusive and then passed alone leaves the exit code at 0.
runs = (RunFolder.open(folder / f"tiers-now-{n}/latest").summary() for n in range(REPEATS))
retried = [each.id for run in runs for each in run.scenarios if each.earlier_attempts]
print(f"second attempts in {REPEATS} runs of make tiers: {len(retried)} (limit 0)", *retried)
sys.exit(bool(retried) or not all(met))
