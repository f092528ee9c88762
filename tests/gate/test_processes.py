import os
import select
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from stress.pytest_run.gate import Gate

ROOT = Path(__file__).parents[2]
HOLD = """
import signal, sys
from stress.pytest_run.gate import Gate
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    with Gate(sys.argv[1], int(sys.argv[2])).turn(sys.argv[3]) as waited_s:
        print(waited_s, flush=True)
        sys.stdin.readline()
except KeyboardInterrupt:
    pass
sys.stdin.read()  # outlive the turn, so that it is not the exit that frees it
"""
COUNT = """
import pathlib, sys, time
from stress.pytest_run.gate import Gate
counter = pathlib.Path(sys.argv[1], "counter")
for _ in range(10):
    with Gate(sys.argv[1], 1).turn(sys.argv[2]):
        value = int(counter.read_text())
        time.sleep(0.001)
        counter.write_text(str(value + 1))
"""


def python(*args, **pipes):
    return subprocess.Popen([sys.executable, "-S", "-c", *map(str, args)], cwd=ROOT, **pipes)


def enters(process, within_s=10):
    return bool(select.select([process.stdout], [], [], within_s)[0]) and process.poll() is None


def waits(process):
    return not enters(process, within_s=0.1) and process.poll() is None


def leave(process):
    os.write(process.stdin.fileno(), b"\n")


@pytest.fixture
def arrive(tmp_path):
    started = []

    def start(mode, slots=1):
        before = set(tmp_path.glob("*.ticket"))
        process = python(HOLD, tmp_path, slots, mode, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        started.append(process)
        deadline = time.monotonic() + 20
        while not set(tmp_path.glob("*.ticket")) - before:
            assert time.monotonic() < deadline, "it never joined the queue"
            time.sleep(0.005)
        return process

    yield start
    for process in started:
        process.kill()
        process.communicate()


def test_slots_are_bounded_and_a_slot_waiter_does_not_hold_up_shared(arrive):
    first, second, third = (arrive("slot", slots=2) for _ in range(3))
    assert enters(first)
    assert enters(second)
    assert enters(arrive("shared", slots=2))
    assert waits(third)
    leave(second)
    assert enters(third)
    assert float(third.stdout.readline()) >= 0.1


def test_alone_waits_for_all_and_stops_newcomers(arrive):
    holder, alone, newcomer = arrive("shared"), arrive("alone"), arrive("shared")
    assert enters(holder)
    assert waits(alone)
    assert waits(newcomer)
    leave(holder)
    assert enters(alone)
    assert waits(newcomer)
    leave(alone)
    assert enters(newcomer)


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_waiter_and_a_stopped_holder_free_their_places(arrive, how):
    holder, waiter, last = arrive("slot"), arrive("alone"), arrive("shared")
    assert waits(last)
    waiter.send_signal(how)
    assert enters(last)
    successor = arrive("slot")
    assert waits(successor)
    holder.send_signal(how)
    assert enters(successor)


def test_hand_over_takes_under_50_ms(arrive, tmp_path):
    delays = []
    holder = arrive("alone")
    while len(delays) < 20 and min(delays, default=1) >= 0.05:  # a busy host can delay any one
        successor = arrive("alone")
        assert enters(holder)
        started = time.monotonic()
        leave(holder)
        assert enters(successor)
        delays.append(time.monotonic() - started)
        holder = successor
    assert min(delays) < 0.05


def test_racing_processes_never_overlap(tmp_path):
    (tmp_path / "counter").write_text("0")
    racers = [python(COUNT, tmp_path, mode) for mode in ("alone", "alone", "slot", "slot")]
    assert [racer.wait(timeout=30) for racer in racers] == [0] * 4
    assert (tmp_path / "counter").read_text() == "40"


def test_an_error_ends_the_turn(tmp_path):
    with pytest.raises(ZeroDivisionError), Gate(tmp_path, 1).turn("alone"):
        raise ZeroDivisionError
    assert not list(tmp_path.glob("*.ticket"))
