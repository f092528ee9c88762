"""The `panic` action: the process ends with no clean-up."""

import os
import select
import threading
from typing import NoReturn

EXIT_STATUS = 2  # as after a Go panic
_REPLY_GRACE_SECONDS = 0.1
_STDERR = 2

# Held while a request is applied and answered, so that whoever arms a panic gets the reply.
replying = threading.Lock()


def crash(reason: str) -> NoReturn:
    try:
        replying.acquire(timeout=_REPLY_GRACE_SECONDS)
        _, writable, _ = select.select([], [_STDERR], [], 0)
        if writable:  # a full pipe must not keep the process alive
            os.write(_STDERR, f"failpoint panic: {reason}\n".encode()[: select.PIPE_BUF])
    finally:
        os._exit(EXIT_STATUS)
