"""Serves one connection: reads calls, runs them side by side, and replies."""

import asyncio
import json
import logging
from contextlib import ExitStack
from typing import Any

from stress.observer import wire
from stress.observer.protocol import Session
from stress.observer.recorder import Recorder
from stress.observer.session import CALLS, LiveSession
from stress.observer.shared import Shared
from stress.observer.tasks import Tasks
from stress.record import RecordError
from stress.record.codec import from_dict

log = logging.getLogger(__name__)

FIRST_LIST_TIMEOUT_S = 20.0


class Connection:
    def __init__(
        self, shared: Shared, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        self._shared = shared
        self._reader = reader
        self._writer = writer
        self._recorder = Recorder(writer)
        self._calls = Tasks(self._recorder.fail)
        self._session: LiveSession | None = None
        self._followed = ExitStack()

    async def serve(self) -> None:
        try:
            while line := await self._reader.readline():
                request = json.loads(line)
                answer = self._answer(request["id"], request["call"], request["args"])
                self._calls.spawn("a call", answer)
        except (OSError, ValueError, KeyError, TypeError) as error:
            log.warning("dropping a session: %r", error)
        finally:
            await self._calls.stop()
            if self._session:
                await self._session.release()
            self._followed.close()
            self._recorder.flush()
            self._writer.close()

    async def _answer(self, number: int, call: str, args: dict[str, Any]) -> None:
        try:
            line = wire.result_line(number, await self._dispatch(call, args))
        except (wire.CallRefused, RecordError) as error:
            line = wire.error_line(number, str(error))
        except Exception as error:
            self._calls.report(call, error)
            line = wire.error_line(number, f"the observer crashed: {error!r}")
        except asyncio.CancelledError:  # as when the session closes under the call
            self._recorder.reply(wire.error_line(number, "the call was cut short"))
            raise
        self._recorder.reply(line)

    async def _dispatch(self, call: str, args: dict[str, Any]) -> Any:
        if self._session and call in CALLS:
            return await getattr(self._session, call)(**args)
        if self._session or call != "open":
            raise wire.CallRefused("the observer doesn't expect this call")
        session = from_dict(Session, args["session"])
        try:
            async with asyncio.timeout(FIRST_LIST_TIMEOUT_S):
                for namespace in filter(None, (session.namespace, session.operator_namespace)):
                    synced = self._followed.enter_context(self._shared.feed.following(namespace))
                    await synced.wait()
        except TimeoutError:
            raise wire.CallRefused("the observer can't list pods: see its log") from None
        self._session = LiveSession(session, self._shared, self._recorder)
        await self._session.start()
        return self._recorder.started
