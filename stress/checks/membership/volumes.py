"""Whether volumes went with their members, and never to a new one."""

from math import inf

from stress.checks.results import (
    Results,
    count,
    failed,
    for_each_cluster,
    inconclusive,
    of_kind,
    passed,
)
from stress.model.data_loss import data_losses
from stress.model.history import History, history_of
from stress.model.record import Record
from stress.record.events import Claims, Pod


@of_kind("membership")
@for_each_cluster
def volumes(record: Record, cluster: str) -> Results:
    history = history_of(record, cluster)
    snapshots = history.of(Claims)
    if not any(pod.claims for pod in history.of(Pod)) and not any(s.claims for s in snapshots):
        return
    if not snapshots:
        yield inconclusive("the volume claims were never listed")
        return
    cleans_up = "volume-cleanup" in record.begin.features
    lost = {loss.member_id: loss.t for loss in data_losses(record, cluster)}
    owners: dict[str, str] = {}
    for snapshot in snapshots:
        users = _users(history, snapshot)
        for name, uid in snapshot.claims.items():
            if name in users:
                earlier, owners[uid] = owners.get(uid, users[name]), users[name]
                if earlier != users[name] and lost.get(earlier, inf) > snapshot.t:
                    yield failed(
                        f"{history.name_of(users[name])} was given the claim {name}, "
                        f"which held the data of the earlier member {earlier}",
                        snapshot.t,
                    )
            # A deleted claim lingers for a moment, so it counts only if it is seen again or last.
            elif cleans_up and uid in snapshots[-1].claims.values():
                yield failed(f"the claim {name} was left with no member to use it", snapshot.t)
    left = ", none left behind" if cleans_up else ""
    yield passed(f"{count(len(owners), 'claim')}, none passed on to a new member{left}")


def _users(history: History, snapshot: Claims) -> dict[str, str]:
    """Claim name to member id."""
    return {
        claim: member.id
        for member in history.members_at(snapshot.t)
        if (pod := history.pod_at(member.pod, snapshot.t))
        for claim in pod.claims
    }
