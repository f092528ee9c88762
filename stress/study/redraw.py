"""The study's share of `etcd-stress report`."""

from collections.abc import Sequence
from pathlib import Path

from stress.errors import StressError
from stress.record import RecordError
from stress.report.files import is_stripped
from stress.report.runs import find_all_runs
from stress.study.files import write_study
from stress.study.results import gather
from stress.study.saved import STUDY


def redraw_studies(paths: Sequence[Path]) -> None:
    try:
        for run in find_all_runs(paths):
            if (run.path / STUDY).is_file() and not is_stripped(run):
                print(write_study(run, gather(run)))
    except (RecordError, OSError) as error:
        raise StressError(str(error)) from None
