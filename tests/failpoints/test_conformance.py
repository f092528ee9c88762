"""The same expectations, of this runtime and of the real gofail v0.2.0."""

import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import pytest

import failpoints
from tests.failpoints.subject import DEADLINE_SECONDS, Subject, becomes_true, running

HERE = Path(__file__).parent


@pytest.fixture(scope="module", params=["python", "go"])
def command(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> list[str]:
    if request.param == "python":
        return [sys.executable, str(HERE / "python_subject.py")]
    if not shutil.which("go"):
        pytest.fail(
            "This test builds a program on the real gofail. "
            "Install Go 1.21 or later (https://go.dev/doc/install) and put `go` on PATH.",
            pytrace=False,
        )
    binary = str(tmp_path_factory.mktemp("gofail") / "subject")
    build = subprocess.run(
        ["go", "build", "-mod=readonly", "-buildvcs=false", "-o", binary, "."],
        cwd=HERE / "go_subject",
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert build.returncode == 0, build.stderr
    return [binary]


@pytest.fixture
def subject(command: list[str]) -> Iterator[Subject]:
    with running(command) as started:
        yield started


def test_requests_and_replies(subject: Subject) -> None:
    conversation = [  # None: the wording of an error is each runtime's own
        ("GET", "/", "", 200, "alpha=\nbeta=\n"),
        ("GET", "/alpha", "", 404, None),
        ("GET", "/alpha/count", "", 500, None),
        ("DELETE", "/alpha", "", 400, None),
        ("PUT", "/alpha", "return(1)", 204, ""),
        ("GET", "/alpha", "", 200, "return(1)\n"),
        ("GET", "/alpha/count", "", 200, "0"),
        ("GET", "/", "", 200, "alpha=return(1)\nbeta=\n"),
        ("DELETE", "/alpha", "", 204, ""),
        ("GET", "/alpha", "", 404, None),
        ("PUT", "/unknown", "off", 400, None),
        ("GET", "/unknown", "", 404, None),
        ("GET", "/unknown/count", "", 404, None),
        ("DELETE", "/unknown", "", 400, None),
        ("PUT", "/failpoints", "", 204, ""),
        ("PUT", "/failpoints", "alpha", 400, None),
        ("PUT", "/failpoints", 'alpha=return("a=b")', 400, None),
        ("PUT", "/failpoints", "unknown=off", 400, None),
        ("PUT", "/FailPoints", "alpha=print;;beta=panic;alpha=off;", 204, ""),
        ("GET", "/", "", 200, "alpha=off\nbeta=panic\n"),
        ("POST", "/alpha", "off", 405, None),
        ("PATCH", "/alpha", "off", 405, None),
        ("HEAD", "/", "", 405, ""),
    ]
    for method, path, body, expected_status, expected_text in conversation:
        status, text = subject.send(method, path, body)
        assert status == expected_status, (method, path, body, text)
        assert expected_text in (None, text), (method, path, body, text)


def test_what_hits_give_and_how_they_count(subject: Subject) -> None:
    cases: list[tuple[str, list[object], int]] = [
        ("return", [True, True], 2),
        ("return()", [True], 1),
        ("return(0)", [0], 1),
        ("return(-12)", [-12], 1),
        ("return(9223372036854775807)", [2**63 - 1], 1),
        ("return(false)", [False], 1),
        ('return("")', [""], 1),
        ('return("é->(b);c=d")', ["é->(b);c=d"], 1),
        ('return(`say "no"`)', ['say "no"'], 1),
        ("off", [None, None], 2),
        ("0*return(1)", [None], 0),
        ("2*return(1)", [1, 1, None], 2),
        ("3*2*return(1)", [1, 1, None, None], 2),
        ("2*off->1*return(7)->return(8)", [None, None, 7, 8, 8], 5),
        ("100.0%return(1)", [1, 1, 1], 3),
        ("100.%1*return(1)", [1, None], 1),
        ("0.0%return(1)->return(2)", [2, 2], 2),
        ("1*sleep(-5)->return(1)", [None, 1], 2),
    ]
    assert subject.hit("alpha") is None
    for terms, values, count in cases:
        subject.client.arm("alpha", terms)
        given = [subject.hit("alpha") for _ in values]
        assert repr(given) == repr(values), terms  # repr tells 0 from False
        assert subject.client.count("alpha") == count, terms
    assert subject.hit("beta") is None


def test_modes_are_spent_from_left_to_right(subject: Subject) -> None:
    subject.client.arm_many({"alpha": "50.0%60*return", "beta": "60*50.0%return"})
    for _ in range(400):
        subject.hit("alpha")
        subject.hit("beta")
    assert subject.client.count("alpha") == 60
    assert 5 < subject.client.count("beta") < 55  # wrong by chance once in 10^11 runs


def test_bad_terms_are_refused_and_change_nothing(subject: Subject) -> None:
    subject.client.arm("alpha", "return(1)")
    for terms in [
        "",
        "explode",
        "Return",
        " return",
        "return\n",
        "50%return",
        "1.5*return",
        "-1*return",
        "return(unquoted)",
        "return(1.5)",
        "return(007)",
        "return(9223372036854775808)",
        r'return("a\n")',
        "off -> return",
        "->off",
    ]:
        assert subject.send("PUT", "/alpha", terms)[0] == 400, terms
    assert subject.hit("alpha") == 1


def test_sleep_takes_milliseconds_or_a_duration(subject: Subject) -> None:
    for terms in ["sleep(60)", 'sleep("0.02s40ms")']:
        subject.client.arm("alpha", terms)
        began = time.monotonic()
        assert subject.hit("alpha") is None
        assert time.monotonic() - began >= 0.06


def test_a_sleeping_site_can_be_counted_and_disarmed(subject: Subject) -> None:
    subject.client.arm("alpha", 'sleep("1h")')
    subject.begin_hit("alpha")
    assert becomes_true(lambda: subject.client.count("alpha") == 1)
    subject.client.disarm("alpha")
    assert subject.client.terms("alpha") is None


def test_print_names_the_site(subject: Subject) -> None:
    subject.client.arm("beta", "print")
    assert subject.hit("beta") is None
    assert subject.other_output == ["failpoint print: beta\n"]


def test_panic_ends_the_process(subject: Subject) -> None:
    subject.client.arm("alpha", '1*off->panic("boom")')
    assert subject.hit("alpha") is None
    subject.begin_hit("alpha")
    assert subject.process.wait(DEADLINE_SECONDS) == 2
    assert subject.process.stdout
    assert "boom" in subject.process.stdout.read()


def test_the_environment_arms_sites_at_start(command: list[str]) -> None:
    terms = {"alpha": "1*return(1)", "beta": 'return("b")'}
    with running(command, failpoints.environment(terms | {"absent": "panic"})) as subject:
        assert subject.client.sites() == terms
        assert [subject.hit(name) for name in ("alpha", "alpha", "beta")] == [1, None, "b"]


def test_the_client_tells_disarmed_from_unknown(subject: Subject) -> None:
    client = subject.client
    with client.armed("alpha", "return(3)"):
        assert client.terms("alpha") == "return(3)"
    assert client.terms("alpha") is None
    client.disarm("alpha")
    assert client.sites() == {"alpha": "", "beta": ""}
    for call, name, status in [
        (client.count, "alpha", 500),
        (client.count, "unknown", 404),
        (client.terms, "unknown", 404),
        (client.disarm, "unknown", 400),
    ]:
        with pytest.raises(failpoints.FailpointError) as refusal:
            call(name)
        assert refusal.value.status == status
