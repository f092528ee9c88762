"""A schedule as plain data: how a cluster starts, and what is then done to it."""

from typing import Annotated, Any, Literal, Self, get_args

import yaml
from pydantic import AfterValidator, Field, model_validator

from stress.config.settings import normalise_etcd_version
from stress.config.userfile import InvalidKeyError
from stress.record.effects import FAULTS, Effects
from stress.targets.values import Section, Text

FORMAT = 1
MAX_SIZE = 9
MAX_STEPS = 50
MAX_DELAY_S = 30
MAX_NTH = 20
STATE_WAIT_S = 20.0  # for the state that a step's `when` names
SPRING_WAIT_S = 15.0  # at a heal, for the write that a trap is still waiting for

Action = Literal[
    "scale",
    "set_profile",
    "upgrade",
    "change_option",
    "move_leader",
    "kill",
    "wipe",
    "corrupt",
    "delete_pod",
    "end_pod",
    "evict",
    "pause",
    "partition",
    "lose_packets",
    "defragment",
    "compact",
    "hold_down",
    "hold_new_pods",
    "hog",
    "crash_operator",
    "crash_before_write",
    "crash_after_write",
    "conflict",
    "lose_reply",
    "refuse_calls",
    "hold_watches",
    "break_watches",
    "restart_on",
    "cut_off_operator",
    "keep_operator_down",
    "heal",
]
# Looked up as the step is taken. `follower` is the first that is up, and `last` the last voter
# that is up, in the order of `Lineup`.
Role = Literal["leader", "follower", "last", "learner", "founder", "cut_off"]
# `promoted` and `removed` are of a member, since the last edit that changes the members.
Wait = Literal["settled", "learner", "promoted", "removed", "restarting"]
OlderView = Literal["last_settling", "last_edit"]
Size = Annotated[int, Field(ge=1, le=MAX_SIZE)]
Version = Annotated[str, AfterValidator(normalise_etcd_version)]

ROLLOUTS = ("set_profile", "upgrade", "change_option")
EDITS = ("scale", *ROLLOUTS)
STATUSES = (500, 429, 403)
_KINDS = {action: action for action in get_args(Action)} | {
    "crash_before_write": "crash_at_write",
    "crash_after_write": "crash_at_write",
    "restart_on": "older_view",
    "keep_operator_down": "operator_down",
}
# Of each action that is a fault. `hold_new_pods` is a hold that names no pod.
EFFECTS = {action: FAULTS[kind] for action, kind in _KINDS.items() if kind in FAULTS}
EFFECTS["hold_new_pods"] = Effects(holds_pods=True, lasts=True)
MEMBER_FAULTS = tuple(action for action, does in EFFECTS.items() if does.takes_members)
API_FAULTS = tuple(action for action, does in EFFECTS.items() if does.calls)
# A trap waits for one write. Under a hindrance, the operator may get nothing done.
TRAPS = tuple(action for action in API_FAULTS if not EFFECTS[action].lasts)
HINDRANCES = tuple(action for action in API_FAULTS if action not in TRAPS)
LASTING = tuple(action for action, does in EFFECTS.items() if does.lasts or action in TRAPS)
# The longest that a heal waits: for a write, for the standby, or for the operator to list again.
HEALING_S = dict.fromkeys(TRAPS, SPRING_WAIT_S) | {"cut_off_operator": 20.0, "break_watches": 65.0}
LASTING_MEMBER_FAULTS = tuple(action for action in MEMBER_FAULTS if action in LASTING)
# These follow a process or an address, not a pod's name.
CUTS = tuple(action for action in MEMBER_FAULTS if EFFECTS[action].members != "stops")
# These take no vote away, and are done only to a cluster that has nothing else to do.
ON_A_WELL_MEMBER = ("move_leader", "lose_packets", "defragment")
# What can be done to a member inside its partition.
ON_CUT_OFF = ("wipe", "kill", "delete_pod", "pause")


def effects_of(action: str) -> Effects:
    return EFFECTS.get(action, Effects())


_ARGUMENT = {"scale": "size", "set_profile": "profile", "upgrade": "version"}
_ARGUMENT |= dict.fromkeys((*MEMBER_FAULTS, *ON_A_WELL_MEMBER), "member")
_ARGUMENT |= {"refuse_calls": "status", "restart_on": "view"}
_OPTION = {"scale": "crash_at"} | dict.fromkeys(TRAPS, "nth")
_VALUES = {"status": "500, 429 or 403", "view": "`last_settling` or `last_edit`"}


class Step(Section):
    """Waits for the state `when`, then for `after_s` seconds, and then acts."""

    do: Action
    size: Size | None = None
    member: Role | None = None
    profile: Text | None = None
    version: Version | None = None
    crash_at: Text | None = None
    nth: Annotated[int, Field(ge=1, le=MAX_NTH)] | None = None
    status: int | None = None
    view: OlderView | None = None
    when: Wait | None = None
    after_s: Annotated[float, Field(ge=0, le=MAX_DELAY_S)] = 0.0

    @property
    def strikes_operator(self) -> bool:
        return self.do in ("crash_operator", *API_FAULTS) or self.crash_at is not None

    @property
    def needs_proxy(self) -> bool:
        return self.do in API_FAULTS and self.do != "keep_operator_down"

    def __str__(self) -> str:
        parts = [self.do, self.size or self.member or self.profile or self.version]
        parts.append(self.status or self.view or (self.nth and f"at write {self.nth}"))
        parts.append(self.crash_at and f"with a crash at {self.crash_at}")
        parts.append(self.when and f"when {self.when}")
        parts.append(f"after {self.after_s:g} s" if self.after_s else None)
        return " ".join(str(part) for part in parts if part)

    @model_validator(mode="after")
    def _has_only_its_own_argument(self) -> Self:
        needed = _ARGUMENT.get(self.do)
        allowed = (needed, _OPTION.get(self.do))
        for key in ("size", "member", "profile", "version", "crash_at", "nth", "status", "view"):
            if key not in allowed and getattr(self, key) is not None:
                raise InvalidKeyError((key,), f"`{self.do}` takes no `{key}`; remove it")
        if needed and getattr(self, needed) is None:
            value = _VALUES.get(needed, "a value")
            raise InvalidKeyError((needed,), f"missing; `{self.do}` needs `{needed}:` with {value}")
        if self.status not in (None, *STATUSES):
            fix = "write `do: conflict`" if self.status == 409 else f"write {_VALUES['status']}"
            raise InvalidKeyError(("status",), f"no call is refused with {self.status}; {fix}")
        if self.member == "cut_off" and self.do not in ON_CUT_OFF:
            fix = f"name another member, or do one of {', '.join(ON_CUT_OFF)}"
            raise InvalidKeyError(("member",), f"`{self.do}` cannot aim at `cut_off`; {fix}")
        return self


class Start(Section):
    size: Size
    leader: Literal["first", "last"] = "first"  # left to an election, a replay would differ
    storage: bool = True
    profile: Text | None = None
    version: Version | None = None

    def __str__(self) -> str:
        parts = ["led by the last" if self.leader == "last" else None]
        parts += [None if self.storage else "no storage", self.profile, self.version]
        details = ", ".join(filter(None, parts))
        return f"start at {self.size}" + (f" ({details})" if details else "")


class Schedule(Section):
    format: int = FORMAT
    start: Start
    steps: Annotated[list[Step], Field(max_length=MAX_STEPS)]

    def __hash__(self) -> int:
        return hash((self.start, *self.steps))

    def __str__(self) -> str:
        return "; ".join(map(str, [self.start, *self.steps]))

    def sizes(self) -> list[int]:
        """Those that it asks for, in turn."""
        return [self.start.size, *(step.size for step in self.steps if step.size)]

    def versions(self) -> list[str]:
        """The etcd releases that it names."""
        named = (self.start.version, *(step.version for step in self.steps))
        return list(dict.fromkeys(filter(None, named)))

    def as_yaml(self) -> str:
        steps = [keys_of(step) for step in self.steps]
        data = {"format": self.format, "start": keys_of(self.start), "steps": steps}
        return yaml.safe_dump(data, sort_keys=False, default_flow_style=None, width=200)


def keys_of(part: Start | Step) -> dict[str, Any]:
    """Those that differ from their defaults."""
    return part.model_dump(exclude_defaults=True)
