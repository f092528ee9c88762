"""Records the calls that bear on one scenario."""

from collections.abc import Callable, Iterable

from stress.observer.protocol import Call, Watch
from stress.observer.proxy.bodies import PROTOBUF_MAGIC, Described, describe
from stress.observer.recorder import Recorder
from stress.record.events import WRITE_VERBS, ApiCall, ApiReads, Expectation
from stress.record.summary import PROXY

READS_PERIOD_S = 1.0


class CallLog:
    def __init__(
        self,
        recorder: Recorder,
        namespace: str,
        watches: Callable[[], Iterable[tuple[Watch, str]]],
    ) -> None:
        """`watches` gives each cluster with the uid of its resource."""
        self._recorder = recorder
        self._namespace = namespace
        self._watches = watches
        self._cluster_by_uid: dict[str, str] = {}
        self._in_protobuf: dict[str, bool] = {}
        self._versions: dict[str, str] = {}  # by uid, in the last answer to a write
        self._troubles: set[str] = set()
        self._reads = 0
        self._reads_told_at = 0.0

    def note(self, call: Call, began: float, status: int, fault: int, answer: bytes) -> None:
        inside, now = call.namespace == self._namespace, self._recorder.now()
        succeeded = 0 < status < 400
        if succeeded and call.verb not in WRITE_VERBS:
            self._reads += inside
            if now - self._reads_told_at > READS_PERIOD_S:
                self.tell_reads()
            return
        objects = describe(answer) if inside and succeeded else []
        if "/" in call.kind and not call.kind.endswith("/status"):
            objects = []  # a Scale or a token says nothing of the object
        for item in objects or [Described(call.name)]:
            self._recorder.emit(
                ApiCall(
                    t=self._recorder.at(began),
                    end=now,
                    verb=call.verb,
                    kind=call.kind,
                    name=item.name,
                    status=status,
                    by=call.by,
                    outside=not inside,
                    cluster=self._cluster_of(item),
                    content=self._content(call, item, answer),
                    fault=fault,
                    changed_nothing=self._is_as_before(item),
                )
            )

    def tell_reads(self) -> None:
        self._reads_told_at = self._recorder.now()
        self._recorder.emit_if_changed("", ApiReads(count=self._reads))

    def trouble(self, detail: str) -> None:
        if detail not in self._troubles:
            self._troubles.add(detail)
            self._recorder.emit(
                Expectation(
                    t=self._recorder.now(), name=PROXY, verdict="inconclusive", detail=detail
                )
            )

    def _cluster_of(self, item: Described) -> str:
        """By its owners, and theirs in turn. Labels count only where it has no owner."""
        if not item.uid:
            return ""
        watches = list(self._watches())
        self._cluster_by_uid |= {uid: watch.cluster for watch, uid in watches if uid}
        known = self._cluster_by_uid
        found = [watch.cluster for watch, uid in watches if uid == item.uid]
        found += [known[uid] for uid in item.owners if uid in known]
        if item.labels and not item.owners:
            found += [w.cluster for w, _ in watches if w.labels.items() <= item.labels.items()]
        if found:
            known[item.uid] = found[0]
        return known.get(item.uid, "")  # many deletions are answered with the uid alone

    def _is_as_before(self, item: Described) -> bool:
        before, self._versions[item.uid] = self._versions.get(item.uid), item.version
        return bool(item.version) and item.version == before

    def _content(self, call: Call, item: Described, answer: bytes) -> str:
        """Only in the encoding that the object was first seen in, since the other differs."""
        if not item.content or call.verb.startswith("delete") or call.kind == "events":
            return ""
        in_protobuf = answer.startswith(PROTOBUF_MAGIC)
        return item.content * (self._in_protobuf.setdefault(item.uid, in_protobuf) == in_protobuf)
