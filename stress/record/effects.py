"""What each fault does, whatever it is called. Checks, explore and reports read only this."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True, kw_only=True)
class Effects:
    # On the etcd of each pod that it names. Those that it isolates still reach each other.
    members: Literal["stops", "freezes", "isolates", "slows"] | None = None
    operator: Literal["kills", "delays", "blinds"] | None = None
    # What the API proxy does to the operator's calls. No deadline runs meanwhile.
    calls: Literal["fails", "stales", "stops"] | None = None
    lasts: bool = False  # until it is healed
    deletes_pod: bool = False
    graceful: bool = False  # a leader has the time to hand over
    asks_budget: bool = False  # the disruption budget can refuse it
    destroys_data: bool = False
    refuses_writes: bool = False  # though every member votes, and serves reads
    fails_readiness: bool = False
    occupies: bool = False  # they apply and serve nothing, but vote, lead and pass writes on
    holds_pods: bool = False  # those that it names, or else all new ones, get no node
    hibernates: bool = False  # the operator was asked to run no member, so it guards none
    takes_cpu: bool = False
    stops_api: bool = False
    deletes_object: bool = False  # the one in its detail, as `plural/name`
    moves_leader: bool = False
    writes_status: bool = False  # over the operator's own

    @property
    def takes_members(self) -> bool:
        """Whether those that it names can't vote with the rest."""
        return self.members in ("stops", "freezes", "isolates")


FAULTS = {
    "kill": Effects(members="stops"),
    "wipe": Effects(members="stops", destroys_data=True),
    "corrupt": Effects(members="stops", destroys_data=True),
    "delete_pod": Effects(members="stops", deletes_pod=True, graceful=True),
    "evict": Effects(members="stops", deletes_pod=True, graceful=True, asks_budget=True),
    "pause": Effects(members="freezes", lasts=True),
    "partition": Effects(members="isolates", lasts=True),
    "hold_down": Effects(members="stops", deletes_pod=True, holds_pods=True, lasts=True),
    "scale_to_zero": Effects(
        members="stops", deletes_pod=True, graceful=True, lasts=True, hibernates=True
    ),
    "slow_disk": Effects(members="slows", lasts=True),
    "lose_packets": Effects(members="slows", lasts=True),
    "delay": Effects(members="slows", lasts=True),
    "slow_joiners": Effects(lasts=True),
    "fill_disk": Effects(members="stops", lasts=True),
    "end_pod": Effects(members="stops", deletes_pod=True, graceful=True),
    "stop_node": Effects(members="freezes", lasts=True),
    "outage": Effects(members="stops", deletes_pod=True, lasts=True),
    "fail_readiness": Effects(fails_readiness=True, lasts=True),
    "defragment": Effects(occupies=True),
    "outgrow_quota": Effects(refuses_writes=True, lasts=True),
    "require_password": Effects(operator="blinds", lasts=True),
    "partition_operator": Effects(operator="blinds", lasts=True),
    "operator_crash": Effects(operator="kills"),
    "operator_stall": Effects(operator="delays", lasts=True),
    "api_outage": Effects(operator="blinds", stops_api=True),
    "crash_at_write": Effects(operator="kills", calls="stops"),
    "at_write": Effects(),  # stands for any fault whose write never came
    "refuse_calls": Effects(operator="delays", calls="fails", lasts=True),
    "conflict": Effects(operator="delays", calls="fails"),
    "lose_reply": Effects(operator="delays", calls="fails"),
    "hold_watches": Effects(operator="blinds", calls="stales", lasts=True),
    "break_watches": Effects(operator="blinds", calls="stales", lasts=True),
    "older_view": Effects(operator="blinds", calls="stales", lasts=True),
    "cut_off_operator": Effects(operator="blinds", calls="stops", lasts=True),
    "operator_down": Effects(operator="kills", calls="stops", lasts=True),
    "delete_object": Effects(deletes_object=True),
    "hog": Effects(takes_cpu=True, lasts=True),
}

# What the harness does that is no fault. The step that does it carries these.
REDEPLOYMENT = Effects(operator="kills")
TRANSFER = Effects(moves_leader=True)
