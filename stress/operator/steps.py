"""What `plan` can ask for. Each step is safe to repeat, and safe to crash in."""

from dataclasses import dataclass

from stress.operator.observation import Claim, Member, Pod, Task
from stress.operator.roster import Roster


@dataclass(frozen=True, slots=True)
class WriteRoster:
    roster: Roster


@dataclass(frozen=True, slots=True)
class WriteTuning:
    profile: str


@dataclass(frozen=True, slots=True)
class WriteService:
    pass


@dataclass(frozen=True, slots=True)
class WriteClientService:
    pass


@dataclass(frozen=True, slots=True)
class WriteBudget:
    min_available: int


@dataclass(frozen=True, slots=True)
class CreatePod:
    name: str
    with_claim: bool


@dataclass(frozen=True, slots=True)
class PatchPod:
    pod: Pod
    labels: dict[str, str | None]  # None removes
    annotations: dict[str, str | None]


@dataclass(frozen=True, slots=True)
class DeletePod:
    pod: Pod


@dataclass(frozen=True, slots=True)
class RestartPod:
    """Delete an outdated pod. The next plan makes it again."""

    pod: Pod
    outage: bool = False


@dataclass(frozen=True, slots=True)
class DeleteClaim:
    claim: Claim


@dataclass(frozen=True, slots=True)
class MarkNeedsRoot:
    claim: Claim


@dataclass(frozen=True, slots=True)
class AddLearner:
    name: str


@dataclass(frozen=True, slots=True)
class Promote:
    member: Member


@dataclass(frozen=True, slots=True)
class Remove:
    member: Member
    why: str


@dataclass(frozen=True, slots=True)
class MoveLeader:
    to: Member


@dataclass(frozen=True, slots=True)
class WriteAuthority:
    pass


@dataclass(frozen=True, slots=True)
class WriteBundle:
    number: int
    trust: frozenset[str]
    renews: bool  # or else it has the certificates of the one before


@dataclass(frozen=True, slots=True)
class DeleteBundle:
    name: str


@dataclass(frozen=True, slots=True)
class WriteClientSecret:
    pass


@dataclass(frozen=True, slots=True)
class StartSnapshot:
    name: str
    member: str


@dataclass(frozen=True, slots=True)
class StartRestore:
    member: str


@dataclass(frozen=True, slots=True)
class DeleteTask:
    task: Task


Step = (
    WriteRoster
    | WriteTuning
    | WriteService
    | WriteClientService
    | WriteBudget
    | CreatePod
    | PatchPod
    | DeletePod
    | RestartPod
    | DeleteClaim
    | MarkNeedsRoot
    | AddLearner
    | Promote
    | Remove
    | MoveLeader
    | WriteAuthority
    | WriteBundle
    | DeleteBundle
    | WriteClientSecret
    | StartSnapshot
    | StartRestore
    | DeleteTask
)


@dataclass(frozen=True, slots=True)
class Change:
    """Work under way, with its next step unless it has to wait."""

    reason: str
    message: str
    step: Step | None = None


@dataclass(frozen=True, slots=True)
class Plan:
    """The steps are independent: any subset of them may happen, in any order."""

    steps: tuple[Step, ...] = ()
    change: Change | None = None

    @property
    def settled(self) -> bool:
        return not self.steps and not self.change
