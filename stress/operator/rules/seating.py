"""What the roster should say. etcd's member list is the truth, and the roster follows it."""

from dataclasses import replace

from stress.operator.names import ROLE_LABEL, ordinal
from stress.operator.observation import Member, Observation
from stress.operator.roster import Phase, Roster, Seat
from stress.operator.rules import admission, restore, snapshots
from stress.operator.spec import Spec


def wanted_roster(seen: Observation) -> Roster | None:
    spec = admission.effective_spec(seen)
    if spec is None:
        return None
    seats = seen.roster.seats if seen.roster else first_seats(seen, spec)
    if restore.is_done(seen, spec):
        seats = {
            name: replace(seat, phase=Phase.SEALED) if seat.phase is Phase.RESTORING else seat
            for name, seat in seats.items()
        }
    if seen.members is None:
        seats = seal_those_that_answer(seen, seats)
    else:
        seats = {
            member.name: seat_for(seen, member, seats.get(member.name))
            for member in seen.members
            if member.name
        }
    window = snapshots.window_name(seen, spec, len(seats))
    return Roster(spec, admission.effective_profile(seen), seats, window)


def first_seats(seen: Observation, spec: Spec) -> dict[str, Seat]:
    if not spec.restore:
        founders = found_cluster(seen, spec.size)
        return founders if may_found(seen, founders) else recover_seats(seen)
    first = {seen.cluster.member_name(0): Seat(seen.cluster.uid[:8], Phase.RESTORING)}
    return first if may_found(seen, first) and not seen.pods else recover_seats(seen)


def found_cluster(seen: Observation, size: int) -> dict[str, Seat]:
    founders = tuple(map(seen.cluster.member_name, range(size)))
    return dict.fromkeys(founders, Seat(seen.cluster.uid[:8], Phase.FOUNDING, peers=founders))


def may_found(seen: Observation, founders: dict[str, Seat]) -> bool:
    """Never twice: an empty member that starts as `new` founds a second cluster."""
    if seen.formed or seen.answers:
        return False
    return all(
        name in founders and seat.incarnation == founders[name].incarnation
        for name, seat in recover_seats(seen).items()
    )


def recover_seats(seen: Observation) -> dict[str, Seat]:
    """Rebuild a deleted roster from claims and pods. Sealed is the guess that can do no harm."""
    seats = {c.member: Seat(c.incarnation, Phase.SEALED) for c in seen.claims if not c.terminating}
    for name, pod in seen.pods.items():
        if name not in seats or not pod.terminating:
            seats[name] = Seat(pod.incarnation, Phase.SEALED, pod.labels.get(ROLE_LABEL) == "voter")
    return seats


def seal_those_that_answer(seen: Observation, seats: dict[str, Seat]) -> dict[str, Seat]:
    return {
        name: replace(seat, phase=Phase.SEALED, peers=())
        if name in seen.answers and seen.pods[name].incarnation == seat.incarnation
        else seat
        for name, seat in seats.items()
    }


def seat_for(seen: Observation, member: Member, old: Seat | None) -> Seat:
    # Founders are seated before they have ids, and are never learners.
    if old and old.member_id != member.id and (old.member_id is not None or member.learner):
        old = None
    seat = Seat(
        incarnation=old.incarnation if old else f"{member.id:x}",
        phase=Phase.SEALED,
        voter=not member.learner,
        member_id=member.id,
    )
    if member.started:
        return seat
    if old and old.phase is Phase.FOUNDING and seen.pod_of(member):
        # Left to finish starting. Late founders are a minority, and can't form a cluster alone.
        return replace(seat, phase=Phase.FOUNDING, peers=old.peers)
    peers = sorted((peer.name for peer in seen.members or () if peer.name), key=ordinal)
    return replace(seat, phase=Phase.JOINING, peers=tuple(peers))
