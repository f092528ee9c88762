"""Signals containers' processes from their node, so that nothing in the pod has to help."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from stress.clients.kube import PODS, Object
from stress.cluster.node import Node
from stress.cluster.testbed import Testbed
from stress.errors import StressError
from stress.waiting import poll

FIND_TIMEOUT_S = 30

# Each script fails unless the kernel shows that the signal took effect.
_PRELUDE = """
state() { local stat; read -r stat < "/proc/$1/stat" && stat=${stat##*) } && echo "${stat%% *}"; }
await() {
  local pattern=$1 pid try; shift
  for pid; do
    for try in {1..500}; do
      [[ $(state "$pid" 2>/dev/null || true) =~ ^($pattern)$ ]] && continue 2
      sleep 0.01
    done
    echo "process $pid is not in state $pattern"; return 1
  done
}
"""
_STOP = 'kill -STOP "$@"; await T "$@"\n'
_CONTINUE = 'for pid; do kill -CONT "$pid" 2>/dev/null || true; done\n'
_KILL = 'kill -KILL "$@"; await "Z|X|" "$@"\n'
_KILL_AFTER_SIGTERM = """
for pid; do
  for try in {1..100}; do
    pending=$(sed -n 's/^ShdPnd:\\s*//p' "/proc/$pid/status" 2>/dev/null) || break
    (( 0x$pending & 1 << 14 )) && break
    sleep 0.02
  done
  kill -KILL "$pid" 2>/dev/null || true
done
await "Z|X|" "$@"
"""
_ARGUMENT = "argument=$1; shift\n"
_ERASE = """
for pid; do
  data=/proc/$pid/root$argument
  [[ -n $(ls -A "$data") ]] || { echo "$argument is empty: check members.data_dir"; exit 1; }
  find "$data/" -mindepth 1 -delete
done
"""
# Both of bbolt's meta pages at any page size, since it falls back from one to the other.
_CORRUPT = """
for pid; do
  db=$(find "/proc/$pid/fd" -lname '*/member/snap/db' -print -quit)
  [[ -n $db ]] || { echo "process $pid has no database open"; exit 1; }
  dd if=/dev/urandom of="$db" bs=64K count=2 conv=notrunc status=none
done
"""
# Of each container's processes, the one that has etcd's database open. It may be a wrapper's child.
_ETCD_IN = """
for task; do
  for pid in $(ctr --namespace k8s.io tasks ps "$task" 2>/dev/null | sed '1d;s/ .*//'); do
    if [[ -n $(find "/proc/$pid/fd" -lname '*/member/snap/db*' 2>/dev/null) ]]; then
      echo "$pid"; break
    fi
  done
done
"""


@dataclass(frozen=True)
class Processes:
    by_node: Sequence[tuple[Node, Sequence[int]]]

    def stop(self) -> None:
        self.run(_STOP)

    def resume(self) -> None:
        self.run(_CONTINUE)

    def kill(self) -> None:
        self.run(_KILL)

    def kill_once_asked_to_end(self) -> None:
        """Kill stopped processes when the kubelet's SIGTERM, which they never see, has come."""
        self.run(_KILL_AFTER_SIGTERM)

    def freeze(self, seconds: float) -> None:
        """Stop them for a time, which is exact where they share a node."""
        (node, pids), *others = self.by_node
        try:
            Processes(others).stop()
            script = f'{_ARGUMENT}sleep "$argument" & {_STOP}wait\n{_CONTINUE}'
            node.shell(_PRELUDE + script, seconds, *pids)
        except BaseException:
            self.resume()
            raise
        Processes(others).resume()

    def erase_and_kill(self, folder: str) -> None:
        self._harm_and_kill(_ARGUMENT + _ERASE, folder)

    def corrupt_and_kill(self) -> None:
        self._harm_and_kill(_CORRUPT)

    def _harm_and_kill(self, script: str, *arguments: object) -> None:
        self.stop()
        try:
            self.run(script, *arguments)
        finally:
            self.kill()

    def cpu_seconds(self) -> float:
        """The kernel's own count for their main threads."""
        lines = self.run('for pid; do cat "/proc/$pid/schedstat"; done').splitlines()
        return sum(int(line.split()[0]) for line in lines) / 1e9

    def run(self, script: str, *arguments: object) -> str:
        """Run a script on each node. Its arguments end with that node's process ids."""
        return "".join(
            node.shell(_PRELUDE + script, *arguments, *pids) for node, pids in self.by_node
        )


def find(testbed: Testbed, namespace: str, pods: Sequence[str], container: str) -> Processes:
    """The first process of this container in each pod."""
    return _find(testbed, namespace, pods, container, _first_in, "running")


def find_etcd(testbed: Testbed, namespace: str, pods: Sequence[str], container: str) -> Processes:
    return _find(testbed, namespace, pods, container, _etcd_in, "etcd runs in the")


def etcd_of(testbed: Testbed, namespace: str, name: str) -> tuple[str, Processes] | None:
    """The container of this pod in which etcd runs just now, and that process."""
    pod = testbed.kube.get(PODS, namespace, name) or {}
    for status in pod.get("status", {}).get("containerStatuses", []):
        if "running" in status.get("state", {}):
            node = testbed.node(pod["spec"]["nodeName"])
            if pids := _etcd_in(node, [status["containerID"].rpartition("/")[2]]):
                return status["name"], Processes([(node, pids)])
    return None


def _first_in(node: Node, tasks: Sequence[str]) -> list[int]:
    listed = map(str.split, node.shell("ctr --namespace k8s.io tasks list").splitlines())
    return [int(pid) for task, pid, state in listed if task in tasks and state == "RUNNING"]


def _etcd_in(node: Node, tasks: Sequence[str]) -> list[int]:
    return list(map(int, node.shell(_ETCD_IN, *tasks).split()))


def _find(
    testbed: Testbed,
    namespace: str,
    pods: Sequence[str],
    container: str,
    pids_in: Callable[[Node, Sequence[str]], list[int]],
    wanted: str,
) -> Processes:
    testbed.require("node_access")
    if not pods:
        raise ValueError("name at least one pod")

    def locate() -> Processes | None:
        ids_by_node: dict[str, list[str]] = defaultdict(list)
        for name in pods:
            pod = testbed.kube.get(PODS, namespace, name) or {}
            statuses = pod.get("status", {}).get("containerStatuses", [])
            status: Object = next((each for each in statuses if each["name"] == container), {})
            if "running" not in status.get("state", {}):
                return None
            ids_by_node[pod["spec"]["nodeName"]].append(status["containerID"].rpartition("/")[2])
        found = []
        for name, ids in ids_by_node.items():
            node = testbed.node(name)
            pids = pids_in(node, ids)
            if len(pids) < len(ids):
                return None
            found.append((node, pids))
        return Processes(found)

    processes = poll(locate, FIND_TIMEOUT_S, 0.2)
    if not processes:
        raise StressError(f"no {wanted} container {container} in each of {', '.join(pods)}")
    return processes
