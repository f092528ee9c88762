"""Tells a full disk from other errors, so that it ends a run in one message."""

import errno
import os

from stress.scenario.link import ObserverError

BRIEF = "etcd-stress cannot write, so the run stops"

_CODES = (errno.ENOSPC, errno.EDQUOT)


def message_for(error: BaseException | None) -> str | None:
    """None unless a full disk is the error, or one of a group."""
    if isinstance(error, BaseExceptionGroup):
        return next(filter(None, map(message_for, error.exceptions)), None)
    # The thread that writes the events can pass on only the text of its error.
    lost_events = isinstance(error, ObserverError) and any(
        os.strerror(code) in str(error) for code in _CODES
    )
    if not (lost_events or (isinstance(error, OSError) and error.errno in _CODES)):
        return None
    return (
        f"etcd-stress: the disk is full ({error}), so the run's reports are not complete. "
        "Free some space, or name a folder on another disk in --stress-reports, and run again."
    )
