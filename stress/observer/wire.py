"""The JSON lines between the harness and the observer.

The harness sends `{"id", "call", "args"}`. The observer sends events, and for each call one
`{"reply": id}` with a `result` or an `error`. Calls run concurrently.
"""

from typing import Any

from stress.record.codec import dumps

REPLY_PREFIX = b'{"reply":'
EVENT_PREFIX = b'{"type":'
ADMINISTRATION_S = 60.0  # for a compaction or a defragmentation


class CallRefused(Exception):
    """A call that can't be carried out. The session goes on."""


def request_line(number: int, call: str, args: dict[str, Any]) -> str:
    return dumps({"id": number, "call": call, "args": args})


def result_line(number: int, result: Any) -> str:
    return dumps({"reply": number, "result": result})


def error_line(number: int, error: str) -> str:
    return dumps({"reply": number, "error": error})


def keyset_time_limit(count: int, value_bytes: int) -> float:
    """How long `write_keys` keeps trying."""
    return 30 + count / 50 + count * value_bytes / 1e6
