"""The final read of the load's keys, and each member's hash at the same revision."""

import asyncio
import logging

from stress.clients.etcd import EtcdError, KeyValue
from stress.observer.recorder import Recorder
from stress.observer.routing import Rotation
from stress.observer.watcher import PREFIX, REQUEST_TIMEOUT_S, Watcher
from stress.record.events import Contents, Hash, Member

log = logging.getLogger(__name__)

PREFIX_END = PREFIX[:-1] + chr(ord(PREFIX[-1]) + 1)
PAGE_KEYS = 1000
PAGE_BYTES = 1 << 20
PAGE_PATIENCE_S = 10.0
LAGGARD_PATIENCE_S = 5.0
TIME_LIMIT_S = 80.0  # with the last page and the hashes, still inside the link's timeout
RETRY_S = 0.1


async def audit(watcher: Watcher, recorder: Recorder, largest_value: int) -> None:
    await watcher.refresh()
    limit = max(1, min(PAGE_KEYS, PAGE_BYTES // max(1, largest_value)))
    start, revision, deadline = PREFIX, 0, recorder.now() + TIME_LIMIT_S
    while True:
        page = await _read_page(watcher, recorder, start, limit, revision)
        if page is None or recorder.now() > deadline:
            return
        entries, revision = page
        values = {entry.key.removeprefix(PREFIX): entry.value for entry in entries}
        last = len(entries) < limit
        recorder.emit(
            Contents(
                t=recorder.now(),
                cluster=watcher.cluster,
                revision=revision,
                values=values,
                last=last,
            )
        )
        if last:
            break
        start = entries[-1].key + "\0"
        await recorder.drain()
    await asyncio.gather(*(_hash(watcher, recorder, each, revision) for each in watcher.members))


async def _read_page(
    watcher: Watcher, recorder: Recorder, start: str, limit: int, revision: int
) -> tuple[list[KeyValue], int] | None:
    rotation, deadline = Rotation(), recorder.now() + PAGE_PATIENCE_S
    while recorder.now() < deadline:
        if voter := rotation.choose(watcher.voters()):
            try:
                return await watcher.endpoints[voter.pod].client.get_range(
                    start, PREFIX_END, limit=limit, revision=revision, timeout=REQUEST_TIMEOUT_S
                )
            except EtcdError as error:
                log.warning("auditing %s through %s: %s", watcher.cluster, voter.pod, error)
        await asyncio.sleep(RETRY_S)
    return None


async def _hash(watcher: Watcher, recorder: Recorder, member: Member, revision: int) -> None:
    event = Hash(cluster=watcher.cluster, pod=member.pod, revision=revision, hash=None)
    deadline = recorder.now() + LAGGARD_PATIENCE_S
    while True:
        if endpoint := watcher.endpoints.get(member.pod):
            try:
                answer = await endpoint.client.hash_kv(revision, REQUEST_TIMEOUT_S)
            except EtcdError as error:
                event.error = str(error)
            else:
                (event.hash, event.compact_revision), event.error = answer, ""
        else:
            event.error = f"member {member.id} has no pod with an address"
        if not event.error or member.learner or recorder.now() > deadline:
            break
        await asyncio.sleep(RETRY_S)
    event.t = recorder.now()
    recorder.emit(event)
