"""The steps of `make nightly` that are not its parts."""

import argparse
import hashlib
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from math import inf
from pathlib import Path

from stress import progress
from stress.nightly.baseline import COMPARED, Baseline
from stress.nightly.night import MERGED, PAGE, Heading, Night, Outcome
from stress.nightly.page import night_page
from stress.record import RecordError
from stress.report import commands

INTERRUPTED = 130
# For a part that was told to stop to write its report and remove its cluster.
WINDING_UP_S = 300.0
ALWAYS_DUE = ("default", "slow", "drain")


def begin(night: Night, arguments: list[str]) -> None:
    commit = subprocess.run(["git", "describe", "--always", "--dirty"], capture_output=True).stdout
    digest = hashlib.sha256(repr(arguments).encode()).hexdigest()
    night.begin(Heading(commit=commit.decode().strip(), arguments=digest))
    if done := [part for part in night.parts if part not in night.due]:
        progress.say(f"going on with an interrupted night, which has run {', '.join(done)}")


def run_part(night: Night, part: str, shard: str, command: list[str], minutes: float) -> int:
    started = time.monotonic()
    with subprocess.Popen(command) as child:
        try:
            overran = _end_if_overdue(child, minutes)
        except KeyboardInterrupt:  # the child has had it too, and is writing its report
            child.wait()
            return INTERRUPTED
    if overran:
        progress.say(f"{part} was stopped after {minutes:g} min: raise PART_MINUTES if it is slow")
    elif child.returncode < 0 or child.returncode == INTERRUPTED:
        return INTERRUPTED
    status = 1 if overran else child.returncode
    seconds = time.monotonic() - started
    night.note(part, shard, Outcome(passed=not status, seconds=seconds, overran=overran))
    return status


def _end_if_overdue(child: subprocess.Popen[bytes], minutes: float) -> bool:
    with suppress(subprocess.TimeoutExpired):
        child.wait(minutes * 60)
        return False
    child.terminate()
    with suppress(subprocess.TimeoutExpired):
        child.wait(WINDING_UP_S)
    child.kill()  # its reaper then removes the cluster
    return True


def _minutes(text: str) -> float:
    with suppress(ValueError):
        if 0 < (minutes := float(text)) < inf:
            return minutes
    raise argparse.ArgumentTypeError(f"set PART_MINUTES to a number above 0, not {text!r}")


def compare(night: Night, baseline: Baseline) -> int:
    for part in COMPARED:
        merged = night.folder / MERGED / part
        shutil.rmtree(merged, ignore_errors=True)
        if (night.folder / part).exists():
            commands.report([night.folder / part], merged)
    # Where parts are run one by one, as in a workflow, only the tiers and the drain must be there.
    parts = (p for p in night.parts if night.heading or night.outcome(p) or p in ALWAYS_DUE)
    results = [baseline.judge(night, part) for part in parts]
    night.folder.mkdir(parents=True, exist_ok=True)
    (night.folder / PAGE).write_text(page := night_page(results), encoding="utf-8")
    print(f"{page}\nThis page is {night.folder / PAGE}.")
    return int(any(each.trouble for each in results))


def keep(night: Night, baseline: Baseline) -> None:
    if not (night.folder / PAGE).exists():
        raise RecordError(f"{night.folder / PAGE} is missing: run make nightly-compare first")
    good = [part for part in night.parts if not baseline.judge(night, part).trouble]
    for part in good:
        baseline.keep(night, part)
    progress.say(f"added to {baseline.folder}: {', '.join(good) or 'nothing'}")


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m stress.nightly", description=__doc__)
    parser.add_argument("--night", type=Path, required=True)
    parser.add_argument("--baseline", type=Path, required=True)
    parser.add_argument("--parts", type=str.split, required=True)
    parser.add_argument("--shard", default="1/1")
    parser.add_argument("--part-minutes", type=_minutes, default=240.0)
    parser.add_argument("step", choices=("begin", "due", "part", "compare", "keep", "end", "clear"))
    parser.add_argument("words", nargs=argparse.REMAINDER)
    args = parser.parse_args()
    night, baseline = Night(args.night, args.parts), Baseline(args.baseline)
    try:
        match args.step:
            case "begin":
                begin(night, [args.shard, *args.words])
            case "due":
                print(*night.due)
            case "part":
                return run_part(night, args.words[0], args.shard, args.words[1:], args.part_minutes)
            case "compare":
                return compare(night, baseline)
            case "keep":
                keep(night, baseline)
            case "end":
                night.end()
            case "clear":
                night.clear()
    except (RecordError, OSError) as error:
        progress.say(str(error))
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
