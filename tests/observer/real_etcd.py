"""etcd processes on loopback, and a witness that shares no code with the observer's client.

To run the tests on another release, name its program: `TEST_ETCD=/path/to/etcd pytest ...`.
"""

import base64
import http.client
import json
import os
import shutil
import signal
import socket
import subprocess
import time
from functools import cache

from stress.cluster import programs, tools
from stress.cluster.offline import debian

PATIENCE_S = 90
LABELS = {"app": "etcd"}


@cache
def programs_folder():
    """Debian's etcd is the one that the tiers run by default. conda-forge's is older."""
    if debian.is_root_on_debian():
        return debian.unpack("etcd-server", "etcd-client") / "usr/bin"
    return tools.fetch(tools.ETCD)


class NoAnswer(Exception):
    pass


def wait_for(condition, sleep=time.sleep):
    """Return the condition's first true value. A witness with no answer is asked again."""
    deadline = time.monotonic() + PATIENCE_S
    while True:
        try:
            if result := condition():
                return result
        except NoAnswer as error:
            result = error
        assert time.monotonic() < deadline, f"still {result!r} after {PATIENCE_S} s"
        sleep(0.02)


class Server:
    def __init__(self, cluster, number):
        self.name = f"etcd-{number}"
        self.ip = f"127.0.0.{number + 2}"
        self.address = f"{self.ip}:{cluster.client_port}"
        self.peer_url = f"http://{self.ip}:{cluster.peer_port}"
        self.frozen = False
        self._cluster = cluster
        self._process = None

    @property
    def alive(self):
        return self._process is not None and self._process.poll() is None

    def start(self, state="existing"):
        folder, servers = self._cluster.folder, self._cluster.servers
        flags = {
            "name": self.name,
            "data-dir": folder / self.name,
            "listen-client-urls": f"http://{self.address}",
            "advertise-client-urls": f"http://{self.address}",
            "listen-peer-urls": self.peer_url,
            "initial-advertise-peer-urls": self.peer_url,
            "initial-cluster": ",".join(f"{each.name}={each.peer_url}" for each in servers),
            "initial-cluster-state": state,
            "heartbeat-interval": 50,
            "election-timeout": 500,
            "pre-vote": "true",
            "strict-reconfig-check": "false",  # or each change of members would wait 5 s
            "unsafe-no-fsync": "true",  # only processes die here, and the disk may be busy
            **self._cluster.flags,
        }
        program = os.environ.get("TEST_ETCD") or programs_folder() / "etcd"
        with (folder / f"{self.name}.log").open("ab") as log:
            self._process = subprocess.Popen(
                [program, *(f"--{flag}={value}" for flag, value in flags.items())],
                env={},  # etcd would take settings and proxies from it
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def kill(self):
        if self._process:
            self._process.kill()
            self._process.wait()
        self.frozen = False

    def freeze(self):
        self._process.send_signal(signal.SIGSTOP)
        os.waitpid(self._process.pid, os.WUNTRACED)  # its threads don't all stop at once
        self.frozen = True

    def thaw(self):
        self._process.send_signal(signal.SIGCONT)
        self.frozen = False

    def pod(self):
        return {
            "metadata": {"name": self.name, "uid": f"uid-{self.name}", "labels": LABELS},
            "status": {"phase": "Running", "podIP": self.ip},
        }

    def ask(self, path, **request):
        """One call to etcd's JSON gateway."""
        connection = http.client.HTTPConnection(self.address, timeout=3)
        try:
            connection.request("POST", f"/v3/{path}", json.dumps(request))
            response = connection.getresponse()
            body = response.read()
        except (OSError, http.client.HTTPException) as error:
            raise NoAnswer(f"{self.name}, {path}: {error}") from None
        finally:
            connection.close()
        if response.status != 200:
            raise NoAnswer(f"{self.name}, {path}: {body}")
        return json.loads(body)

    def status(self):
        """Named and written as in the record."""
        reply = self.ask("maintenance/status")
        return {
            "id": _hex(reply["header"]["member_id"]),
            "cluster_id": _hex(reply["header"]["cluster_id"]),
            "leader": _hex(reply["leader"]) if "leader" in reply else "",
            "term": int(reply["raftTerm"]),
            "learner": reply.get("isLearner", False),
            "version": reply["version"],
        }

    def member_ids(self):
        """By peer URL, from this member's own state."""
        members = self.ask("cluster/member/list")["members"]
        return {member["peerURLs"][0]: _hex(member["ID"]) for member in members}

    def hash(self, revision):
        # Before 3.6, the gateway has one path for two kinds of hash.
        printed = programs.run(
            *(programs_folder() / "etcdctl", f"--endpoints={self.address}", "--write-out=json"),
            *(f"--dial-timeout={PATIENCE_S}s", f"--command-timeout={PATIENCE_S}s"),
            *("endpoint", "hashkv", f"--rev={revision}"),
            env={"no_proxy": self.ip, "NO_PROXY": self.ip},
        )
        return json.loads(printed)[0]["HashKV"]["hash"]


class Cluster:
    """Each call waits out elections, which a busy machine may cause at any time."""

    def __init__(self, folder):
        self.folder = folder
        self.servers = []
        self.flags = {}
        # Members share their ports, as pods do. Holding these on 127.0.0.1, which no member
        # uses, keeps a test that runs at the same time from being given them.
        self._reserved = [socket.create_server(("127.0.0.1", 0)) for _ in range(2)]
        self.client_port, self.peer_port = (each.getsockname()[1] for each in self._reserved)

    def start(self, size):
        self.servers = [Server(self, number) for number in range(size)]
        for server in self.servers:
            server.start("new")
        for server in self.servers:
            wait_for(lambda server=server: server.ask("kv/range", key=_encode("any")))
        return list(self.servers)

    def close(self):
        for server in self.servers:
            server.kill()
            shutil.rmtree(self.folder / server.name, ignore_errors=True)  # the logs stay
        for each in self._reserved:
            each.close()

    def pods(self):
        return [server.pod() for server in self.servers]

    def leader(self):
        return wait_for(self._find_leader)

    def followers(self):
        leader = self.leader()
        return [server for server in self.servers if server is not leader]

    def member_id(self, server):
        return wait_for(lambda: self.leader().member_ids().get(server.peer_url))

    def move_leader(self, server):
        target = int(self.member_id(server), 16)
        self._bring_about(
            lambda: self.leader() is server, "maintenance/transfer-leadership", targetID=target
        )

    def add_learner(self):
        """It is listed, and not yet started."""
        server = Server(self, len(self.servers))
        self._bring_about(
            lambda: server.peer_url in self.leader().member_ids(),
            "cluster/member/add",
            peerURLs=[server.peer_url],
            isLearner=True,
        )
        self.servers.append(server)
        return server

    def promote(self, server):
        self._bring_about(
            lambda: not server.status()["learner"],
            "cluster/member/promote",
            ID=int(self.member_id(server), 16),
        )

    def remove(self, server):
        self._bring_about(
            lambda: server.peer_url not in self.leader().member_ids(),
            "cluster/member/remove",
            ID=int(self.member_id(server), 16),
        )

    def put(self, key, value):
        self._ask("kv/put", key=_encode(key), value=_encode(value))

    def delete(self, key):
        self._ask("kv/deleterange", key=_encode(key))

    def revision(self):
        return int(self._ask("kv/range", key=_encode("any"))["header"]["revision"])

    def contents(self, prefix="", revision=0):
        """The keys that have this prefix, without it, and their values."""
        reply = self._ask("kv/range", key=_encode("\0"), range_end=_encode("\0"), revision=revision)
        found = {_decode(each["key"]): _decode(each["value"]) for each in reply.get("kvs", [])}
        return {key.removeprefix(prefix): found[key] for key in found if key.startswith(prefix)}

    def _find_leader(self):
        for server in self.servers:
            if server.alive and not server.frozen:
                status = server.status()
                if status["leader"] == status["id"]:
                    return server
        return None

    def _ask(self, path, **request):
        return wait_for(lambda: self.leader().ask(path, **request))

    def _bring_about(self, done, path, **request):
        """A call that got no answer may still have worked, and can't always be repeated."""
        wait_for(lambda: done() or (self.leader().ask(path, **request) and done()))


def _hex(number):
    return f"{int(number):x}"


def _encode(text):
    return base64.b64encode(text.encode()).decode()


def _decode(text):
    return base64.b64decode(text).decode()
