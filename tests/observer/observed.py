"""The observer's parts for one cluster, on a loop that runs only while a test waits."""

import asyncio

from stress.observer.protocol import Watch
from stress.observer.recorder import Recorder
from stress.observer.tasks import Tasks
from stress.observer.watcher import Watcher
from stress.observer.workloads.keys import KeyWorkload, Tally
from stress.record.codec import decode
from tests.observer.real_etcd import LABELS, wait_for


class Reader:
    """Stands in for the stream to the harness."""

    def __init__(self):
        self.transport = self
        self.events = []
        self.on_drain = lambda: None

    def is_closing(self):
        return False

    def get_write_buffer_size(self):
        return 0

    def write(self, data):
        self.events += map(decode, data.splitlines())

    async def drain(self):
        self.on_drain()


class Observed:
    def __init__(self, etcd, run):
        self.run = run
        self.reader = Reader()
        self.recorder = Recorder(self.reader)
        self.tally = Tally()
        self._etcd = etcd
        self._tasks = Tasks(self.recorder.fail)
        watch = Watch(
            cluster="main", labels=LABELS, api_version="", plural="", client_port=etcd.client_port
        )
        self.watcher = Watcher(watch, self.recorder, self._tasks)
        self.load = KeyWorkload(self.watcher, self.recorder, self.tally, seed=1)

    def start(self, size):
        """Start a cluster, and return its servers once the watcher has found them all well."""
        servers = self._etcd.start(size)
        self.follow(self._etcd.pods())
        self._call(self._tasks.spawn, "the watcher", self.watcher.run())
        self.until(lambda: sum(not voter.suspect for voter in self.watcher.voters()) == size)
        return servers

    def close(self):
        self.run(self.load.close())
        self.run(self._tasks.stop())
        self.run(self.watcher.close())

    def follow(self, pods):
        self._call(self.watcher.follow, pods)

    def until(self, condition):
        return wait_for(condition, sleep=lambda seconds: self.run(asyncio.sleep(seconds)))

    def view(self):
        return self.run(self.watcher.view(after_serial=-1, timeout=0))

    def events(self, kind):
        self.recorder.flush()
        return [event for event in self.reader.events if isinstance(event, kind)]

    def _call(self, function, *arguments):
        async def inside_the_loop():
            function(*arguments)

        self.run(inside_the_loop())
