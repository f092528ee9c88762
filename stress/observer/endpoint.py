"""One pod's etcd, at one address."""

import math
from dataclasses import dataclass, field

from stress.clients.etcd import Etcd, Status
from stress.observer.routing import Responsiveness


@dataclass(slots=True, eq=False)
class Endpoint:
    pod: str
    uid: str
    ip: str
    address: str
    client: Etcd
    status: Status | None = None  # None if the newest poll to end got no answer
    asked: float = -math.inf  # when that poll was sent
    member_id: str = ""  # the last that it reported
    responsiveness: Responsiveness = field(default_factory=Responsiveness)
