import subprocess
import sys

import psutil
import pytest

from stress.observer import freeze

THREADED = """import threading, time
threading.Thread(target=time.sleep, args=(60,)).start()
print(flush=True)
"""


def test_it_returns_once_the_process_is_stopped(monkeypatch):
    with subprocess.Popen([sys.executable, "-c", THREADED], stdout=subprocess.PIPE) as child:
        try:
            child.stdout.readline()
            monkeypatch.setattr(freeze, "processes_of", lambda _: [child.pid])
            freeze.freeze("its container")
            assert psutil.Process(child.pid).status() == psutil.STATUS_STOPPED
        finally:
            child.kill()


def test_a_container_that_cannot_be_seen_is_an_error():
    with pytest.raises(SystemExit, match="no process of the container"):
        freeze.freeze("no cgroup has this in its name")
