"""What clients do to a cluster. Each workload has a check that reads the events it records."""

from collections.abc import Callable

from stress.observer.workloads.application import Application
from stress.observer.workloads.interface import Workload, WorkloadContext
from stress.observer.workloads.leases import Leases
from stress.observer.workloads.objects import ObjectWorkload

# These run beside `keys`, which is the probe that measures gaps.
WORKLOADS: tuple[Callable[[WorkloadContext], Workload], ...] = (ObjectWorkload, Leases, Application)
