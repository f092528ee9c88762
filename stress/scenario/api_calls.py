"""How a scenario names some of the operator's calls: `VERB`, `VERB KIND` or `VERB KIND NAME`.

In a kind or a name, `*` stands for any text. `connect` is the verb of exec and the like.
"""

from stress.config.userfile import suggest
from stress.errors import StressError
from stress.observer.protocol import Calls
from stress.record.events import WRITE_VERBS

_VERBS = {
    **{verb: [verb] for verb in (*WRITE_VERBS, "get", "list", "watch", "connect")},
    "write": list(WRITE_VERBS),
    "read": ["get", "list"],
    "any": [*WRITE_VERBS, "get", "list", "watch", "connect", "dry-run"],
}


def parse_calls(text: str) -> Calls:
    words = text.lower().split() if isinstance(text, str) else []
    if not 1 <= len(words) <= 3:
        raise StressError(
            f'{text!r} names no calls: write a verb, a kind and a name, like "create pods etcd-3". '
            "The name, or both it and the kind, may be left out"
        )
    verb, kind, name = (*words, "*", "*")[:3]
    if verb not in _VERBS:
        raise StressError(f"{text!r} names no calls: {suggest(verb, list(_VERBS))}")
    return Calls(verbs=_VERBS[verb], kinds=[kind], name=name)


def parse_writes(text: str) -> Calls:
    calls = parse_calls(text)
    if not set(calls.verbs) <= set(WRITE_VERBS):
        raise StressError(f"{text!r} is no write: begin with write, {', '.join(WRITE_VERBS)}")
    return calls
