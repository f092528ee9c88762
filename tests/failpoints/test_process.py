"""What `start` and `panic` do to a whole process."""

import socket
import subprocess
import sys
import textwrap

import pytest

from tests.failpoints.subject import DEADLINE_SECONDS, child_environment, free_port, running


def run(source: str, **variables: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        [sys.executable, "-c", "import failpoints\n" + textwrap.dedent(source)],
        env=child_environment(**variables),
        capture_output=True,
        text=True,
        timeout=DEADLINE_SECONDS,
    )


def test_nothing_listens_unless_asked() -> None:
    result = run(
        """
        import sys, threading
        events = []
        sys.addaudithook(lambda event, _: events.append(event))
        failpoints.start()
        print([event for event in events if event.startswith("socket.")], threading.active_count())
        """,
        GOFAIL_FAILPOINTS="alpha=return",
    )
    assert result.stdout == "[] 1\n", result.stderr


def test_the_environment_is_read_by_the_first_start_alone() -> None:
    result = run(
        """
        site = failpoints.declare("alpha")
        print(site.hit())
        for _ in range(2):
            failpoints.start()
            print(site.hit())
        """,
        GOFAIL_FAILPOINTS="alpha=1*return(5)",
        GOFAIL_HTTP=f"127.0.0.1:{free_port()}",
    )
    assert (result.returncode, result.stdout) == (0, "None\n5\nNone\n"), result.stderr


@pytest.mark.parametrize(
    ("variable", "value"),
    [("GOFAIL_FAILPOINTS", "alpha"), ("GOFAIL_FAILPOINTS", "alpha=pnic"), ("GOFAIL_HTTP", "22381")],
)
def test_a_bad_variable_stops_the_start(variable: str, value: str) -> None:
    assert f"FailpointError: {variable}: " in run("failpoints.start()", **{variable: value}).stderr


def test_a_taken_port_stops_the_start() -> None:
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = run("failpoints.start()", GOFAIL_HTTP=f"127.0.0.1:{taken.getsockname()[1]}")
    assert "GOFAIL_HTTP: cannot listen" in result.stderr


@pytest.mark.parametrize(
    "hit",
    [
        "site.hit()",
        "asyncio.run(site.hit_async())",
        "asyncio.run(asyncio.to_thread(site.hit))",
        "os.close(2); site.hit()",
        "os.dup2(full_pipe(), 2); site.hit()",
    ],
)
def test_panic_runs_no_clean_up(hit: str) -> None:
    result = run(
        f"""
        import asyncio, atexit, os

        def full_pipe():
            _, end = os.pipe()
            os.set_blocking(end, False)
            os.write(end, bytes(4 << 20))
            os.set_blocking(end, True)
            return end

        site = failpoints.declare("alpha")
        failpoints.start()
        atexit.register(print, "atexit", flush=True)
        try:
            print("before", flush=True)
            {hit}
        finally:
            print("finally", flush=True)
        """,
        GOFAIL_FAILPOINTS="alpha=panic",
    )
    assert (result.returncode, result.stdout) == (2, "before\n")


def test_arming_a_panic_on_a_busy_site_is_answered_first() -> None:
    source = textwrap.dedent("""
        import failpoints
        site = failpoints.declare("alpha")
        failpoints.start()
        print("ready", flush=True)
        while True:
            site.hit()
    """)
    with running([sys.executable, "-c", source]) as subject:
        assert subject.send("PUT", "/alpha", "panic") == (204, "")
        assert subject.process.wait(DEADLINE_SECONDS) == 2
