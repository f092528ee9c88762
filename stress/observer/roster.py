"""A set of pods whose changes are recorded."""

from dataclasses import replace

from stress.observer.recorder import Recorder
from stress.record.events import Pod


class PodSet:
    def __init__(self, recorder: Recorder) -> None:
        self.pods: dict[str, Pod] = {}
        self.addresses_seen: set[str] = set()
        self._recorder = recorder

    def update(self, current: list[Pod]) -> bool:
        """Return whether anything changed."""
        now, changed = self._recorder.now(), False
        uids = {pod.uid for pod in current}
        for pod in [pod for pod in self.pods.values() if pod.uid not in uids]:
            del self.pods[pod.name]
            self._recorder.emit(replace(pod, t=now, running=False, ready=False, gone=True))
            changed = True
        for pod in current:
            known = self.pods.get(pod.name)
            if known is None or known != replace(pod, t=known.t):
                self.pods[pod.name] = replace(pod, t=now)
                self._recorder.emit(self.pods[pod.name])
                self.addresses_seen.add(pod.ip)
                changed = True
        return changed
