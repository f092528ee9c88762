"""The roster: the one thing the operator remembers, kept in the ConfigMap `<cluster>-members`.

It holds the last accepted spec and profile, and a seat for each member. Pods read their
bootstrap flags from it each time their container starts, so sealing a seat takes effect
with no restart.
"""

import json
from dataclasses import asdict, dataclass, replace
from enum import StrEnum
from typing import Self

from stress.operator.names import Cluster
from stress.operator.spec import Spec


class Phase(StrEnum):
    FOUNDING = "founding"  # may start empty, and bootstrap the cluster
    JOINING = "joining"  # may start empty, and join the cluster
    RESTORING = "restoring"  # has no pod, until a snapshot has been restored onto its claim
    SEALED = "sealed"  # has held data, and must never start without it


@dataclass(frozen=True, slots=True)
class Seat:
    incarnation: str  # ties a pod and a claim to one member, among all that have had this name
    phase: Phase
    voter: bool = True
    member_id: int | None = None
    peers: tuple[str, ...] = ()  # who it expects on its first start


@dataclass(frozen=True, slots=True)
class Roster:
    spec: Spec
    profile: str
    seats: dict[str, Seat]
    window: str = ""  # the snapshot for the maintenance window that is open

    @property
    def voters(self) -> int:
        return sum(seat.voter for seat in self.seats.values())

    def to_data(self, cluster: Cluster) -> dict[str, str]:
        fields, cluster = asdict(self), replace(cluster, tls=bool(self.spec.tls))
        # Left out unless they are used, so that every release reads the others' rosters.
        for part, key in (
            (fields, "window"),
            *((fields["spec"], k) for k in ("snapshots", "restore")),
        ):
            if not part[key]:
                del part[key]
        data = {"roster.json": json.dumps(fields, sort_keys=True)}
        for name, seat in self.seats.items():
            # A sealed member has no peer to ask, so if it starts empty, it exits at once.
            peers = seat.peers or (name,)
            data[f"{name}.peers"] = ",".join(f"{peer}={cluster.peer_url(peer)}" for peer in peers)
            data[f"{name}.state"] = "new" if seat.phase is Phase.FOUNDING else "existing"
        return data

    @classmethod
    def from_data(cls, cluster: Cluster, data: dict[str, str]) -> Self | None:
        """None if it has been edited out of shape. It is then rebuilt, as if deleted."""
        try:
            raw = json.loads(data["roster.json"])
            seats = {
                name: Seat(**seat | {"phase": Phase(seat["phase"]), "peers": tuple(seat["peers"])})
                for name, seat in raw["seats"].items()
            }
            roster = cls(Spec(**raw["spec"]), raw["profile"], seats, raw.get("window", ""))
        except (KeyError, TypeError, ValueError, AttributeError):
            return None
        return roster if roster.to_data(cluster) == data else None
