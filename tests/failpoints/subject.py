"""Runs a program that has failpoints, and drives it through its standard input."""

import json
import os
import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from threading import Timer

import failpoints
from failpoints.transport import http_transport

DEADLINE_SECONDS = 30


class Subject:
    def __init__(self, process: subprocess.Popen[str], url: str) -> None:
        self.process = process
        self.client = failpoints.Client.at(url)
        self.send = http_transport(url, DEADLINE_SECONDS)
        self.other_output: list[str] = []

    def begin_hit(self, name: str) -> None:
        assert self.process.stdin
        print(name, file=self.process.stdin, flush=True)

    def hit(self, name: str) -> object:
        self.begin_hit(name)
        return json.loads(self.read_after("result "))

    def read_after(self, prefix: str) -> str:
        assert self.process.stdout
        while line := self.process.stdout.readline():
            if line.startswith(prefix):
                return line.removeprefix(prefix)
            self.other_output.append(line)
        raise AssertionError(f"the program ended before {prefix!r}: {self.other_output}")


@contextmanager
def running(command: Sequence[str], armed_at_start: str = "") -> Iterator[Subject]:
    address = f"127.0.0.1:{free_port()}"
    with subprocess.Popen(
        command,
        env=child_environment(GOFAIL_HTTP=address, GOFAIL_FAILPOINTS=armed_at_start),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as process:
        watchdog = Timer(DEADLINE_SECONDS, process.kill)  # turns a hung read into a failure
        watchdog.start()
        try:
            subject = Subject(process, f"http://{address}")
            subject.read_after("ready")
            yield subject
        finally:
            watchdog.cancel()
            process.kill()


def child_environment(**variables: str) -> dict[str, str]:
    inherited = {key: value for key, value in os.environ.items() if not key.startswith("GOFAIL_")}
    return inherited | {"PYTHONPATH": str(Path(failpoints.__file__).parents[1])} | variables


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def becomes_true(condition: Callable[[], bool]) -> bool:
    deadline = time.monotonic() + DEADLINE_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.005)
    return True
