"""The harness's end of a session with the observer."""

import contextlib
import itertools
import json
import queue
import subprocess
import threading
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import replace
from pathlib import Path
from typing import IO, Any, Self

from stress.observer import wire
from stress.observer.protocol import Rule, RuleState, ServedTls, Session, View, Watch
from stress.record.codec import decode, dumps, encode, from_dict
from stress.record.events import Event, Pod
from stress.record.redaction import redact_record

OPEN_TIMEOUT_S = 60.0  # the bridge's wait for the socket, then the first list of pods
CALL_TIMEOUT_S = 30.0
AUDIT_TIMEOUT_S = 120.0
EXIT_TIMEOUT_S = 3.0


class ObserverError(Exception):
    """The observer died, did not answer in time, or refused a call."""


class Link:
    """Spawns `argv`, a bridge to the observer, and appends the session's events to a file.

    Calls block, and any thread may make them. When one returns, the events before it are in
    the file.
    """

    def __init__(self, argv: Sequence[str], session: Session, events_path: Path) -> None:
        self._lock = threading.Lock()
        self._numbers = itertools.count(1)
        self._waiting: dict[int, Future[Any]] = {}
        self._ended = ""  # why no more calls can be made
        self._closing = False
        self._requests: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        self._complaints: deque[str] = deque(maxlen=10)
        self._originals: dict[float, list[tuple[Event, Event]]] = {}  # by time: masked, as given
        record = events_path.open("ab")
        try:
            # In its own session, so that Ctrl-C leaves it alive to finish the record.
            self._process = subprocess.Popen(
                argv,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,
            )
        except OSError as error:
            record.close()
            raise ObserverError(f"can't start {argv[0]}: {error}") from error
        self._listener = _start(self._keep_complaints, self._process.stderr)
        self._reader = _start(self._receive, self._process.stdout, record)
        _start(self._send, self._process.stdin)
        try:
            self.started = float(self._call("open", OPEN_TIMEOUT_S, session=session))
        except BaseException:
            self._hang_up()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def now(self) -> float:
        return float(self._call("now"))

    def mark(self, event: Event) -> float:
        """Record `event` at the observer's present time, and return that time.

        Its secrets are masked first, so that they are not in the file even if the run is killed.
        """
        given = encode(event)
        line = dumps(redact_record(json.loads(given)))
        t = float(self._call("mark", line=line))
        if line != given and (masked := decode(line)):
            self._originals.setdefault(t, []).append((replace(masked, t=t), replace(event, t=t)))
        return t

    def unmasked(self, events: Iterable[Event]) -> Iterator[Event]:
        """The file's events as they were given, since a verdict may rest on their words."""
        for event in events:
            pairs = self._originals.get(event.t, ())
            yield next((given for masked, given in pairs if masked == event), event)

    def watch(self, watch: Watch) -> None:
        self._call("watch", watch=watch)

    def view(self, cluster: str, after_serial: int = -1, timeout: float = 0.0) -> View:
        """Wait up to `timeout` for a serial above `after_serial`; return the view either way."""
        limit = CALL_TIMEOUT_S + timeout
        view = self._call("view", limit, cluster=cluster, after=after_serial, timeout=timeout)
        return from_dict(View, view)

    def probe(self, cluster: str) -> dict[str, str]:
        """Refresh the view, and read linearizably through each pod: "" or the error, by pod."""
        return dict(self._call("probe", cluster=cluster))

    def start_load(self, cluster: str) -> None:
        self._call("start_load", cluster=cluster)

    def stop_load(self, cluster: str) -> None:
        self._call("stop_load", cluster=cluster)

    def write_keys(self, cluster: str, count: int, value_bytes: int = 64) -> int:
        """Return how many new keys were acknowledged: `count`, unless time ran out."""
        limit = CALL_TIMEOUT_S + wire.keyset_time_limit(count, value_bytes)
        return int(self._call("write_keys", limit, cluster=cluster, count=count, size=value_bytes))

    def audit(self, cluster: str) -> None:
        """Record the contents and each member's hash. A failure shows only in the record."""
        self._call("audit", AUDIT_TIMEOUT_S, cluster=cluster)

    def move_leader(self, cluster: str, pod: str) -> None:
        self._call("move_leader", cluster=cluster, pod=pod)

    def administer(self, cluster: str, action: str, pod: str) -> None:
        limit = CALL_TIMEOUT_S + wire.ADMINISTRATION_S
        self._call("administer", limit, cluster=cluster, action=action, pod=pod)

    def age(self, cluster: str, pod: str, writes: int) -> None:
        limit = CALL_TIMEOUT_S + wire.keyset_time_limit(writes, 0)
        self._call("age", limit, cluster=cluster, pod=pod, writes=writes)

    def set_rate(self, rate: int) -> None:
        """The workload's requests a second to each cluster, from now on."""
        self._call("set_rate", rate=rate)

    def metrics(self, cluster: str, pod: str) -> str:
        """Empty if the member gave none."""
        return str(self._call("metrics", cluster=cluster, pod=pod))

    def served_tls(self, cluster: str, remember: bool = False) -> dict[str, ServedTls]:
        """By pod, of those that answer. `remember` keeps the client's present certificate."""
        found = self._call("served_tls", cluster=cluster, remember=remember)
        return {pod: from_dict(ServedTls, each) for pod, each in found.items()}

    def unwatch(self, cluster: str) -> None:
        self._call("unwatch", cluster=cluster)

    def http(self, method: str, url: str, body: str = "", timeout: float = 2.0) -> tuple[int, str]:
        """Ask a pod of the operator or of a member, by its IP. Status 0 is no answer."""
        limit = CALL_TIMEOUT_S + timeout
        status, text = self._call("http", limit, method=method, url=url, body=body, timeout=timeout)
        return status, text

    def operator_pods(self) -> list[Pod]:
        return [from_dict(Pod, pod) for pod in self._call("operator_pods")]

    def is_proxied(self) -> bool:
        """Whether a call of the operator has ever come to the API proxy."""
        return bool(self._call("is_proxied"))

    def add_rule(self, rule: Rule) -> int:
        return int(self._call("add_rule", rule=rule))

    def await_rule(self, number: int, timeout: float) -> RuleState:
        """Wait up to `timeout` until it has met a call, or has been removed."""
        state = self._call("await_rule", CALL_TIMEOUT_S + timeout, number=number, timeout=timeout)
        return from_dict(RuleState, state)

    def remove_rule(self, number: int, drop: bool = False, await_end: bool = False) -> RuleState:
        """With `drop`, what it has kept back is lost. `await_end` waits for a trap's call."""
        state = self._call("remove_rule", number=number, drop=drop, await_end=await_end)
        return from_dict(RuleState, state)

    def yet_to_list(self) -> list[str]:
        """The kinds whose broken watches the operator has not replaced."""
        return list(self._call("yet_to_list"))

    @property
    def is_open(self) -> bool:
        return not self._ended

    def require_open(self) -> None:
        """For a wait that makes no call, and would outlast a dead observer."""
        if self._ended:
            raise ObserverError(self._ended)

    def abort(self, reason: str) -> None:
        """Fail every call, those under way included, with this reason."""
        self._end(reason)

    def close(self) -> None:
        """Finish the record. Only the first call does anything."""
        with self._lock:
            if self._closing:
                return
            self._closing = True
        try:
            self._call("close")
        finally:
            self._hang_up()

    def _call(self, call: str, limit: float | None = None, /, **args: Any) -> Any:
        limit = limit or CALL_TIMEOUT_S
        reply: Future[Any] = Future()
        with self._lock:
            if self._ended:
                raise ObserverError(f"{call}: {self._ended}")
            number = next(self._numbers)
            self._requests.put(wire.request_line(number, call, args))
            self._waiting[number] = reply
        try:
            answer = reply.result(limit)
        except TimeoutError:
            raise ObserverError(f"{call}: the observer gave no answer in {limit:g} s") from None
        finally:
            with self._lock:
                self._waiting.pop(number, None)
        if "error" in answer:
            raise ObserverError(f"{call}: {answer['error']}")
        return answer["result"]

    def _send(self, pipe: IO[bytes]) -> None:
        # In a thread, so that a full pipe can't hold a caller beyond its timeout.
        with contextlib.suppress(OSError), pipe:
            while (line := self._requests.get()) is not None:
                pipe.write(line.encode() + b"\n")
                pipe.flush()

    def _receive(self, pipe: IO[bytes], record: IO[bytes]) -> None:
        reason = "the observer has gone"
        try:
            with pipe, record:
                for line in pipe:
                    if not line.endswith(b"\n"):
                        break
                    if line.startswith(wire.EVENT_PREFIX):
                        record.write(line)
                        record.flush()
                    elif line.startswith(wire.REPLY_PREFIX):
                        self._deliver(json.loads(line))
                    else:  # `docker exec` reports some of its failures on stdout
                        self._complaints.append(line.decode(errors="replace").strip())
            self._listener.join(1.0)
            if self._complaints:
                reason += ": " + "; ".join(self._complaints.copy())
        except (OSError, ValueError) as error:
            reason = f"can't keep the observer's record: {error}"
        finally:
            self._end(reason)

    def _deliver(self, answer: dict[str, Any]) -> None:
        with self._lock:
            if reply := self._waiting.pop(answer["reply"], None):
                reply.set_result(answer)

    def _keep_complaints(self, pipe: IO[bytes]) -> None:
        with pipe:
            for line in pipe:
                self._complaints.append(line.decode(errors="replace").strip())

    def _end(self, reason: str) -> None:
        with self._lock:
            self._ended = self._ended or reason
            while self._waiting:
                self._waiting.popitem()[1].set_result({"error": self._ended})

    def _hang_up(self) -> None:
        self._end("the link is closed")
        self._requests.put(None)
        try:
            self._process.wait(EXIT_TIMEOUT_S)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
        self._reader.join(EXIT_TIMEOUT_S)


def _start(target: Any, *args: Any) -> threading.Thread:
    thread = threading.Thread(target=target, args=args, name="observer-link", daemon=True)
    thread.start()
    return thread
