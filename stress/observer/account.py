"""Which cgroups a session counts, and in which groups."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

from stress.clients.kube import Object
from stress.observer.cgroups import CgroupReading, CgroupSettings
from stress.observer.ledger import Ledger, Source
from stress.observer.objects import dig, has_finished
from stress.observer.reader import NODE_PREFIX, Snapshot
from stress.observer.recorder import Recorder
from stress.record.events import Cgroup

OBSERVER = "observer"  # the key of its own reading


def cgroup_uid(pod: Object) -> str:
    """A static pod's mirror has a uid of its own, which the kubelet doesn't use."""
    annotations = pod["metadata"].get("annotations") or {}
    return str(annotations.get("kubernetes.io/config.hash") or pod["metadata"]["uid"])


class Account:
    def __init__(self, recorder: Recorder, pods_at_start: list[Object]) -> None:
        self.sources = {OBSERVER: Source("observer")}
        self.pods: dict[str, str] = {}  # the node of each source that is a pod
        self.expected: set[str] = set()  # pods that should have a cgroup by now, or soon
        self._recorder = recorder
        self._older_than_session = {cgroup_uid(pod) for pod in pods_at_start}
        self._ledger = Ledger()
        self._groups = {
            "node": Cgroup(group="node", role="node"),
            "observer": Cgroup(group="observer", role="observer"),
        }
        self._described: dict[str, list[CgroupSettings]] = {}
        self._silent_since: dict[str, float] = {}

    def follow(self, pods: Iterable[Object], group_of: Callable[[Object], Cgroup | None]) -> None:
        self.expected = set()
        for pod in pods:
            if not dig(pod, "spec.nodeName") or has_finished(pod) or not (group := group_of(pod)):
                continue
            uid = cgroup_uid(pod)
            # A static pod may have run for long before its mirror appears.
            is_new = uid not in self._older_than_session and uid == pod["metadata"]["uid"]
            self.expected.add(uid)
            self.pods[uid] = pod["spec"]["nodeName"]
            self.sources.setdefault(uid, Source(group.group, born_in_session=is_new))
            self._groups.setdefault(group.group, group)

    def note_silence(self, snapshot: Snapshot, patience_s: float) -> None:
        """Figures that lack a node's pods must not pass for whole ones."""
        missed = {self.pods[uid] for uid in self.expected} & snapshot.silent.keys()
        self._silent_since = {node: self._silent_since.get(node, snapshot.at) for node in missed}
        for node, since in self._silent_since.items():
            if snapshot.at - since >= patience_s:
                self._recorder.fail(f"the sampler on {node} gave nothing: {snapshot.silent[node]}")

    def record(
        self,
        at: float,
        readings: Mapping[str, CgroupReading],
        settings: Mapping[str, CgroupSettings],
    ) -> None:
        # A deleted pod counts until its cgroup goes too.
        for uid in self.sources.keys() - readings.keys() - self.expected:
            del self.sources[uid]
            self.pods.pop(uid, None)
        for key in readings.keys() - self.sources.keys():
            if key.startswith(NODE_PREFIX):
                self.sources[key] = Source("node")
        t = self._recorder.at(at)
        parts: dict[str, list[CgroupSettings]] = {}
        for key, source in self.sources.items():
            if key in readings and (key in settings or source.group not in self._described):
                parts.setdefault(source.group, []).append(settings.get(key, CgroupSettings()))
        for group, found in parts.items():
            if self._described.get(group) != found:
                self._described[group] = found
                self._recorder.emit(_describe(replace(self._groups[group], t=t), found))
        self._recorder.emit(self._ledger.add(t, self.sources, readings))


def _describe(group: Cgroup, parts: list[CgroupSettings]) -> Cgroup:
    """A group of several cgroups has the settings on which they agree, and their summed quota."""
    first = parts[0]
    quotas = [part.quota_cores for part in parts if part.quota_cores]
    return replace(
        group,
        qos=first.qos if all(part.qos == first.qos for part in parts) else "",
        shares=first.shares if all(part.shares == first.shares for part in parts) else None,
        weight=first.weight if all(part.weight == first.weight for part in parts) else None,
        quota_cores=sum(quotas) if len(quotas) == len(parts) else None,
    )
