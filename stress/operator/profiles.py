"""Tuning profiles: the only source of etcd's timers."""

from dataclasses import dataclass

HEARTBEATS_PER_ELECTION = 5  # the least that etcd allows


@dataclass(frozen=True, slots=True)
class Timers:
    heartbeat_ms: int
    election_ms: int

    def can_lead(self, follower: "Timers") -> bool:
        return self.heartbeat_ms * HEARTBEATS_PER_ELECTION <= follower.election_ms


PROFILES = {
    "default": Timers(heartbeat_ms=100, election_ms=1000),
    "slow": Timers(heartbeat_ms=500, election_ms=2500),
}

_PLATFORM_PROFILES = {"azure": "slow", "ibmcloud": "slow", "ibmcloudvpc": "slow"}


def for_platform(platform: str) -> str:
    letters = "".join(filter(str.isalnum, platform.lower()))
    return _PLATFORM_PROFILES.get(letters, "default")
