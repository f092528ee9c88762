"""The load's operations, which follow from who could serve at each moment."""

from bisect import bisect_right

from stress.record.events import Op
from tests.operator.model import CLUSTER

TICK_S = 0.04
LATENCY_S = 0.004
TIMEOUT_S = 5.0
TRANSFER_S = 0.02
READ_EVERY = 6  # ticks: 4 a second, as are the probes of a suspect


class Load:
    def __init__(self, world):
        self.world = world
        self.times, self.states = [], []
        self.contents, self.revision = {}, 1
        self.failing_reads = (0, 0)  # a defect: from when to when
        self._written_at = {}
        world.watchers.append(self._look)

    def _look(self):
        world = self.world
        serving = [voter.name for voter in world.voters if world.answers(voter)]
        suspects = {
            voter.name: world.container(voter.name).frozen
            for voter in world.voters
            if voter.name not in serving and voter.name in world.processes
        }
        state = world.leader and world.term, serving, suspects
        if self.states[-1:] != [state]:
            self.times.append(world.clock.now)
            self.states.append(state)

    def operations(self, start, stop):
        ops, last_term = [], None
        for tick in range(int((stop - start) / TICK_S)):
            t = start + tick * TICK_S
            index = bisect_right(self.times, t) - 1
            term, serving, suspects = self.states[index]
            pods = serving or list(suspects) or [CLUSTER.member_name(0)]
            reads = tick % READ_EVERY == 0
            shared = reads or (term and tick % 4 == 1)
            op = Op(
                t=t,
                end=t + LATENCY_S,
                cluster=CLUSTER.name,
                pod=pods[(tick + tick // READ_EVERY) % len(pods)],
                kind="get" if reads else "put",
                key=f"shared/{tick % 5 % 3}" if shared else f"once/{tick}",
                value=None if reads else f"v{tick}",
                outcome="ok",
            )
            transferring = last_term and term != last_term and t - self.times[index] < TRANSFER_S
            last_term = term
            if not term or transferring:
                _fail(op, stop, hangs=bool(serving) or suspects.get(op.pod))
            elif reads and self.failing_reads[0] <= t < self.failing_reads[1]:
                _fail(op, stop, hangs=False)
            else:
                self._serve(op)
            ops.append(op)
            for pod, frozen in suspects.items() if reads else ():
                probe = Op(
                    t=t, end=op.t + LATENCY_S, cluster=op.cluster, pod=pod, kind="get", key=op.key,
                    outcome="ok",
                )  # fmt: skip
                ops.append(_fail(probe, stop, hangs=frozen))
        return ops

    def _serve(self, op):
        if op.kind == "get":
            op.value, op.mod_revision = self.contents.get(op.key), self._written_at.get(op.key, 0)
        else:
            self.revision += 1
            self.contents[op.key], self._written_at[op.key] = op.value, self.revision
        op.revision = self.revision


def _fail(op, stop, hangs):
    if hangs:
        op.outcome, op.error, op.end = "unknown", "timed out", min(op.t + TIMEOUT_S, stop)
    else:
        op.outcome, op.error = "failed", "connection refused"
    return op
