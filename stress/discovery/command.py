"""The `init` command."""

import argparse
import os
import shlex
import tempfile
import time
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from stress import progress
from stress.cluster.kind import lifecycle
from stress.config import userfile
from stress.config.settings import Settings
from stress.discovery import inputs
from stress.discovery.draft import GUESS, Draft
from stress.discovery.trials import Trials
from stress.errors import StressError
from stress.record.run_folder import RunFolder
from stress.record.summary import Summary
from stress.scenario.refusals import FROM_VERSION

# From when the cluster is asked for. What is left of five minutes is for taking it down.
TIME_LIMIT_S = 270
LEAST_FOR_TRIALS_S = 180  # on a machine that must first fetch and build, or is slow

_NOT_TRIED = (
    "Not looked for: the operator's flags (`settings`), `profiles`, `failpoints`, "
    "`conditions.quorum_lost` and `read_only`, `members.client_service`, `step-reasons`, TLS, "
    "`strategy.after_edit` and `strategy.replaces_dead_after_s`. "
    "The page on targets in the manual describes them."
)


def init(args: argparse.Namespace) -> int:
    started, output = time.monotonic(), args.output
    _refuse_unless_new(output)
    settings = Settings.from_args(argparse.Namespace(**vars(args) | {"stress_target": "reference"}))
    if not (settings.operator_image and "operator-manifests" in settings.sources):
        raise StressError("`init` needs --operator-image=IMAGE and --operator-manifests=PATH")
    values = userfile.load(args.values).data if args.values else {}
    source = Path(settings.sources["operator-manifests"])
    draft = inputs.read(source, values, settings.operator_image, args.sample)
    version = settings.etcd_version or FROM_VERSION  # the edits to be refused start from it
    settings = replace(settings, target=draft.target(), profile=None, etcd_version=version)
    with lifecycle.running(settings, may_unpack=True) as testbed, ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        trials = Trials(testbed, settings, RunFolder.create_at(folder, Summary()), draft, stack)
        with progress.step("looking at a cluster of one"):
            trials.look()
        with progress.step("trying edits and faults"):
            trials.try_all(max(started + TIME_LIMIT_S, time.monotonic() + LEAST_FOR_TRIALS_S))
    draft.notes.append(_NOT_TRIED)
    draft.target()  # a file that would not open is a fault of ours, and is not written
    _write(draft, output)
    run = shlex.join(["etcd-stress", "run", "-m", "tier1", f"--stress-target={output}"])
    print(f"Wrote {output} in {time.monotonic() - started:.0f} s.")
    if draft.guesses:
        print(f"Check the values marked {GUESS}: {', '.join(draft.guesses)}.")
    print(f"Then try:\n  {run}")
    return 0


def _refuse_unless_new(output: Path) -> None:
    if os.path.lexists(output):
        raise StressError(f"{output} exists. Name a new file with --output.")
    if not output.parent.is_dir() or not os.access(output.parent, os.W_OK):
        raise StressError(f"--output: {output.parent} is not a folder that can be written")


def _write(draft: Draft, output: Path) -> None:
    def relative(path: str) -> str:
        return os.path.relpath(path, output.parent.resolve())

    install: dict[str, Any] = draft.get("install")
    if "manifests" in install:
        install["manifests"] = list(map(relative, install["manifests"]))
    if "kustomize" in install:
        install["kustomize"] = relative(install["kustomize"])
    if "helm" in install:
        install["helm"]["chart"] = relative(install["helm"]["chart"])
    with output.open("x", encoding="utf-8") as file:
        file.write(draft.text())
