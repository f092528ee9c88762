"""Limits containers' disk writes through their own cgroups."""

import pytest

from stress.cluster.kind.creation import VOLUME_FOLDER
from stress.errors import StressError
from stress.scenario.processes import Processes

_FEWEST_PROBE_WRITES = 4

_PRELUDE = f"""
volumes={VOLUME_FOLDER}
device=$(findmnt --noheadings --raw --output MAJ:MIN --target $volumes | tail -1)
# The kernel throttles whole disks only.
[[ ! -e /sys/dev/block/$device/partition ]] || device=$(cat "/sys/dev/block/$device/../dev")
if [[ -f /sys/fs/cgroup/cgroup.controllers ]]; then
  group() {{ echo "/sys/fs/cgroup$(sed -n 's/^0:://p' "/proc/$1/cgroup")"; }}
  limit() {{ echo "$device wiops=${{2/#0/max}}" > "$(group "$1")/io.max"; }}
else
  group() {{ echo "/sys/fs/cgroup/blkio$(sed -n 's/^[0-9]*:blkio://p' "/proc/$1/cgroup")"; }}
  limit() {{ echo "$device $2" > "$(group "$1")/blkio.throttle.write_iops_device"; }}
fi
"""
# The probe queues behind etcd's writes, which can take half a minute, so it is not waited for.
_IMPOSE = """
rate=$1; writes=$2; shift 2
for pid; do limit "$pid" "$rate"; done
probe() {
  echo $BASHPID > "$(group "$1")/cgroup.procs"
  dd if=/dev/zero of="$volumes/probe-$1" bs=4k count="$writes" oflag=dsync status=none
  rm "$volumes/probe-$1"
}
started=$(date +%s%N)
read -r -t $((writes / rate)) < <(probe "$1" 2>/dev/null) || true
echo $(($(date +%s%N) - started))
"""


def require(victims: Processes) -> None:
    try:
        victims.run(_PRELUDE + 'limit "$1" 0')
    except StressError:
        pytest.skip("this kernel cannot throttle the disk that the volumes are on")


def impose(victims: Processes, writes_per_s: int) -> float:
    """Return how long a synced write then takes in a victim's cgroup, at the least."""
    # A second's worth, because the kernel lets the first tenth of a second's through at once.
    writes = max(writes_per_s, _FEWEST_PROBE_WRITES)
    nanoseconds = victims.run(_PRELUDE + _IMPOSE, writes_per_s, writes).split()
    return min(map(int, nanoseconds)) / 1e9 / writes


def lift(victims: Processes) -> None:
    victims.run(_PRELUDE + 'for pid; do [[ ! -d /proc/$pid ]] || limit "$pid" 0; done')
