"""The operator's API calls, each with the cluster that its object belongs to."""

from collections import defaultdict
from dataclasses import replace
from operator import attrgetter

from stress.model import lag
from stress.model.record import Record, once_per_record, sent_in
from stress.model.time import Span
from stress.record.events import ApiCall, Desired, Pod, ResourceEdit

PODS = "pods"
CLAIMS = "persistentvolumeclaims"
# A write that is older than this is unlikely to be why a gap began.
RECENT_S = 5.0

_CREATED = 201

ObjectName = tuple[str, str]  # its plural and its name


def object_of(call: ApiCall) -> ObjectName:
    return call.kind.partition("/")[0], call.name


def title_of(call: ApiCall) -> str:
    return f"{call.verb} {call.kind} {call.name}".rstrip()


def result_of(call: ApiCall) -> str:
    return str(call.status or "no answer")


def deletes(call: ApiCall) -> bool:
    return call.verb in ("delete", "deletecollection") or call.kind == "pods/eviction"


def creates(call: ApiCall) -> bool:
    """A patch or an update can make its object too."""
    return "/" not in call.kind and (call.verb == "create" or call.status == _CREATED)


def is_lease_call(call: ApiCall) -> bool:
    """Whether it is about the operator's own Lease, which no cluster has a part in."""
    return call.outside and call.kind == "leases"


def is_change(call: ApiCall) -> bool:
    """Whether it altered an object in the scenario's namespace, and did not merely report."""
    reports = call.kind == "events" or call.kind.endswith("/status")
    return call.is_write and call.succeeded and not call.outside and not reports


@once_per_record
def calls_with_earlier_owners(record: Record) -> list[tuple[ApiCall, str]]:
    """Each call as it was recorded, with the last owner seen for its object before it."""
    sightings: list[ApiCall | Pod] = [*record.of(Pod), *record.of(ApiCall)]
    owners: dict[ObjectName, str] = {}
    found = []
    for each in sorted(sightings, key=attrgetter("t")):
        if isinstance(each, Pod):  # a StatefulSet makes one with no call of the operator's
            owners[PODS, each.name] = each.cluster
        elif each.outside or not each.name:
            found.append((each, ""))
        else:
            earlier = owners.get(object_of(each), "")
            found.append((each, earlier))
            owners[object_of(each)] = each.cluster or earlier
    return found


@once_per_record
def api_calls(record: Record) -> list[ApiCall]:
    """In order of sending. The answer to a deletion or a failure may not have shown the owner."""
    users = {(CLAIMS, claim): pod.cluster for pod in record.of(Pod) for claim in pod.claims}
    return [
        call if call.cluster else replace(call, cluster=owner or users.get(object_of(call), ""))
        for call, owner in calls_with_earlier_owners(record)
    ]


@once_per_record
def changes_by_object(record: Record) -> dict[ObjectName, list[ApiCall]]:
    changes = defaultdict(list)
    for call in api_calls(record):
        if call.name and is_change(call):
            changes[object_of(call)].append(call)
    return dict(changes)


@once_per_record
def first_signs(record: Record) -> dict[str, float]:
    """Every cluster that the record shows, judged or not, with when it may have been made."""
    signs = [(each.t, each.cluster) for each in record.of(Desired)]
    signs += [(lag.seen_at(each.t).earliest, each.cluster) for each in record.of(ResourceEdit)]
    signs += [(call.t, call.cluster) for call in record.of(ApiCall) if not call.outside]
    return {cluster: t for t, cluster in sorted(signs, reverse=True) if cluster}


def change_before(record: Record, cluster: str, gap: Span) -> ApiCall | None:
    """The operator's last change that may bear on the cluster, as a write gap began."""
    lately = sent_in(api_calls(record), Span(gap.start - RECENT_S, gap.start + lag.GAP_ERROR_S))
    return next((c for c in reversed(lately) if is_change(c) and c.cluster in ("", cluster)), None)
