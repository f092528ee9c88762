import re

import pytest

from stress.operator import profiles
from stress.operator.settings import parse, parser
from tests.operator.fakes import CHART


@pytest.mark.parametrize(
    ("flag", "variable", "workers", "source", "warns"),
    [
        (None, None, 5, "default", False),
        ("3", "9", 3, "flag", False),
        ("0", None, 1, "flag", False),
        ("-2", None, 1, "flag", False),
        (None, "2000", 2000, "environment", False),
        (None, "0", 1000, "environment", False),
        (None, "-1", 5, "default", True),
        (None, "many", 5, "default", True),
        (None, "", 5, "default", True),
    ],
)
def test_the_pool_size(flag, variable, workers, source, warns):
    settings = parse(
        [f"--max-concurrent-reconciles={flag}"] if flag else [],
        {} if variable is None else {"MAX_CONCURRENT_RECONCILES": variable},
    )
    assert (settings.workers, settings.workers_source) == (workers, source)
    assert bool(settings.warnings) == warns


@pytest.mark.parametrize(
    ("text", "millicores", "warns"),
    [("1", 1000, False), ("", 0, False), ("0", 0, False), ("lots", 0, True), ("-5m", 0, True)],
)
def test_the_cpu_request(text, millicores, warns):
    settings = parse([f"--etcd-cpu-request={text}"], {})
    assert (settings.etcd_cpu_request_m, bool(settings.warnings)) == (millicores, warns)


@pytest.mark.parametrize(("text", "seconds"), [("0", 0), ("250ms", 0.25), ("1m1.5s", 61.5)])
def test_the_last_debounce_wins_and_is_capped_at_ten_periods(text, seconds):
    settings = parse(["--debounce=9s", f"--debounce={text}"], {})
    assert (settings.debounce_s, settings.debounce_max_wait_s) == (seconds, seconds * 10)


@pytest.mark.parametrize(
    "flag",
    [
        "--debounce=1",
        "--debounce=-1s",
        "--leader-elect=maybe",
        "--leader-elect-lease-duration=1s",
        "--metrics-bind-address=8080",
    ],
)
def test_a_bad_flag_is_named(flag, capsys):
    with pytest.raises(SystemExit):
        parse([flag], {})
    assert flag.partition("=")[0] in capsys.readouterr().err.splitlines()[-1]


def test_the_platform_gives_the_default_profile():
    platforms = ["Azure", "ibmcloud-vpc", "aws", ""]
    assert list(map(profiles.for_platform, platforms)) == ["slow", "slow", "default", "default"]


def test_etcd_would_accept_every_profile():
    assert all(timers.can_lead(timers) for timers in profiles.PROFILES.values())


def test_the_docs_list_every_flag():
    page = (CHART.parents[1] / "docs" / "operator-flags.md").read_text()
    flags = set(re.findall(r"\[(--[a-z-]+)", parser().format_usage()))
    assert set(re.findall(r"^\| `(--[a-z-]+)", page, re.MULTILINE)) == flags
