"""`prune`: removes old runs, and images of earlier versions of the harness's own code."""

import os
import re
import shutil
import time
from collections import defaultdict
from pathlib import Path

import docker

from stress.cluster import engine
from stress.cluster.kind import lifecycle
from stress.cluster.offline import private_engine
from stress.errors import StressError
from stress.record.run_folder import LATEST, SUMMARY

_RUN_NAME = re.compile(r"[0-9]{8}-[0-9]{6}-[0-9]{3}")
_MAY_STILL_RUN_S = 24 * 3600
# Each change of the code builds these anew. Those of etcd and the node take minutes, and stay.
_REBUILT = re.compile(r"etcd-stress/(operator|defective-operator|ensemble|observer|runtime):.*")


def prune(reports: Path, keep: int, images: bool, dry_run: bool) -> int:
    if keep < 1:
        raise StressError(f"--keep is {keep}: keep at least 1 run")
    if not reports.is_dir():
        raise StressError(f"{reports} is not a folder: name the one that holds the runs")
    verb, runs = "Would remove" if dry_run else "Removed", old_runs(reports, keep)
    for run in runs:
        if not dry_run:
            shutil.rmtree(run)
        print(f"{verb} {run}")
    print(f"{verb} {len(runs)} runs.")
    if images and (engine.users_engine() or private_engine.is_unpacked()):
        with lifecycle.reaped(lifecycle.new_name()):
            _prune_images(engine.connect().client, verb, dry_run)
    return 0


def old_runs(reports: Path, keep: int) -> list[Path]:
    """Only those right under `reports`, under the name that the harness gave them."""
    latest = os.path.realpath(reports / LATEST)
    runs = sorted(
        path
        for path in reports.iterdir()
        if _RUN_NAME.fullmatch(path.name) and not path.is_symlink() and (path / SUMMARY).is_file()
    )
    return [
        run
        for run in runs[:-keep]
        if os.path.realpath(run) != latest
        and time.time() - (run / SUMMARY).stat().st_mtime > _MAY_STILL_RUN_S
    ]


def _prune_images(client: docker.DockerClient, verb: str, dry_run: bool) -> None:
    by_repository = defaultdict(list)
    for image in sorted(client.api.images(), key=lambda image: image["Created"]):
        for tag in filter(_REBUILT.fullmatch, image.get("RepoTags") or ()):
            by_repository[tag.partition(":")[0]].append(tag)
    for tag in (tag for tags in by_repository.values() for tag in tags[:-1]):
        try:
            if not dry_run:
                client.images.remove(tag)
            print(f"{verb} {tag}")
        except docker.errors.APIError as error:
            print(f"Left {tag}: {error.explanation}")
