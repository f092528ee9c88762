"""A cluster that someone else made."""

from dataclasses import dataclass, field
from pathlib import Path

from stress.clients.kube import PODS, KubeError, Object
from stress.cluster import cache, cleanup, programs, tools
from stress.cluster.existing import pods, registry
from stress.cluster.existing.ownership import Creator
from stress.cluster.images.source import Images
from stress.cluster.testbed import Testbed
from stress.errors import StressError
from stress.observer.objects import pod_event

EXEC_TIMEOUT_S = 60


@dataclass
class ExistingTestbed(Testbed):
    usable_nodes: int = 0
    etcd_repository: str = ""  # empty if the operator can't be told to pull from it
    observer_rules: list[Object] = field(default_factory=list)  # in a scenario's namespace

    @property
    def node_count(self) -> int:
        return self.usable_nodes

    def has_image(self, name: str) -> bool:
        return not self.etcd_repository or self._pushed_mark(name).exists()

    def load_etcd(self, name: str, version: str) -> None:
        source = Images(self.engine.client, self.name).etcd(name, version)
        registry.push_as(self.engine, source, self.etcd_as_pulled(name))
        self._pushed_mark(name).touch()

    def etcd_as_pulled(self, name: str) -> str:
        """The name under which the nodes pull this image of etcd."""
        return f"{self.etcd_repository}:{name.rpartition(':')[2]}" if self.etcd_repository else name

    def bridge_to(self, namespace: str) -> list[str]:
        creator = Creator(self.kube, self.name, [namespace])
        for item in pods.observer_rights(self.name, self.observer_rules):
            creator.create(item, namespace)
        return self._bridge()

    def breakdown(self) -> str | None:
        """The cluster's nodes are its own to replace, and the canary tells of one that has died."""
        try:
            observer = self.kube.get(PODS, self.name, pods.OBSERVER)
        except KubeError:  # an API server may be away for a moment
            return None
        # Its pod stays `Running` when it is restarted, and when its node has died.
        pod = pod_event(observer, "") if observer else None
        is_well = pod and pod.ready and not pod.restarts and not pod.terminating
        return None if is_well else "the observer has stopped"

    def greet_observer(self) -> None:
        """Connect and hang up."""
        programs.run(*self._bridge(), timeout_s=EXEC_TIMEOUT_S)

    def freeze(self, pod: Object, container: str) -> None:
        """SIGSTOP a container of the operator's pod."""
        meta = pod["metadata"]
        (status,) = (s for s in pod["status"]["containerStatuses"] if s["name"] == container)
        command = self._exec(meta["namespace"], meta["name"], pods.FREEZER, "freeze.py")
        programs.run(*command, status["containerID"].rpartition("/")[2], timeout_s=EXEC_TIMEOUT_S)

    def reaches(self, pod: Object, address: str, port: int) -> bool:
        """Whether the operator's pod can connect there."""
        meta = pod["metadata"]
        command = self._exec(meta["namespace"], meta["name"], pods.FREEZER, "reach.py")
        try:
            programs.run(*command, address, str(port), timeout_s=EXEC_TIMEOUT_S)
        except StressError:
            return False
        return True

    def _bridge(self) -> list[str]:
        return [*self._exec(self.name, pods.OBSERVER, pods.OBSERVER, "bridge.py"), pods.SOCKET]

    def _exec(self, namespace: str, pod: str, container: str, script: str) -> list[str]:
        return [
            *(str(tools.tool_path("kubectl")), f"--kubeconfig={self.kubeconfig}"),
            f"--cache-dir={self.kubeconfig.with_name('kubectl-cache')}",
            *("exec", "--stdin", f"--namespace={namespace}", pod, f"--container={container}"),
            *("--", "python3", "-I", "-S", f"/app/stress/observer/{script}"),
        ]

    def _pushed_mark(self, name: str) -> Path:
        return cleanup.state_folder(self.name) / f"pushed-{cache.digest(name)}"
