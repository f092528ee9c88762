"""How late a fact may show in the record, or reach an operator. No other module holds a lag."""

from stress.model.time import When

# A poll, a request that hangs, and a new connection. A watch of a busy API server is as late.
SEEN_S = 2.0
# The kubelet counts a restart some time after the new container has started.
RESTART_COUNT_S = 10.0
# The kubelet stops a container this long at most after its pod was edited in place.
IN_PLACE_S = 10.0
# A member that is well again is Ready after its next probe, which by default is 10 s away.
READINESS_S = 10.0 + SEEN_S
# Writes leave 50 ms apart, so an outage reads up to that much longer at each of its ends.
GAP_ERROR_S = 0.1
# A node that is being stopped ends its members before its cgroup goes.
NODE_STOP_S = 10.0

# etcd looks for leases that are due twice a second, and must then commit their end.
EXPIRY_S = 2.0
# The time that an operator has to learn that a member is down.
NOTICE_S = 2.0
# The time that Kubernetes has to count a deleted pod against its disruption budget.
BUDGET_COUNT_S = 1.0
# An operator may finish a step towards the old size this long after an edit.
IN_FLIGHT_S = 15.0


def seen_at(t: float) -> When:
    """When a thing happened that showed at `t`."""
    return When(t - SEEN_S, t)


def shown_by(t: float) -> float:
    """When a thing that happened at `t` has certainly shown."""
    return t + SEEN_S
