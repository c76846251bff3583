"""Keeps a session's transcript up to date. The stream is quick, and the listing fills its gaps."""

import asyncio
import contextlib
import time
from collections.abc import Callable

import anthropic
import httpx2
from anthropic import omit

from editdesk.agents.service import Service, as_json, is_transient
from editdesk.agents.transcript import Event, Transcript
from editdesk.waiting import poll

POLL_SECONDS = 16
"""How long a silent stream is trusted: under 20 s of delay, and under four requests a minute."""


class Watch:
    def __init__(self, service: Service, session_id: str) -> None:
        self.transcript = Transcript()
        self._service = service
        self._session_id = session_id
        self._on_event: Callable[[Event], None] = lambda event: None
        self._reading = asyncio.Lock()
        self._changed = asyncio.Event()
        self._heard_at = time.monotonic()
        self._streaming: asyncio.Task[None] | None = None

    def start(self, on_event: Callable[[Event], None]) -> None:
        if self._streaming is None:
            self._on_event = on_event
            self._streaming = asyncio.create_task(self._stream())
            self._streaming.add_done_callback(lambda _: self._changed.set())

    async def close(self) -> None:
        if streaming := self._streaming:
            self._streaming = None
            streaming.cancel()
            await asyncio.gather(streaming, return_exceptions=True)

    async def catch_up(self) -> None:
        async with self._reading:
            await self._list_into(self.transcript)

    async def reread(self) -> None:
        """Reads every event again. If the stream has skipped one, listing from the cursor would miss it."""
        async with self._reading:
            transcript = Transcript()
            await self._list_into(transcript)
            self.transcript = transcript

    async def advance(self) -> None:
        """Returns when there may be news."""
        if self._streaming and self._streaming.done():
            self._streaming.result()
        try:
            async with asyncio.timeout(self._heard_at + POLL_SECONDS - time.monotonic()):
                await self._changed.wait()
        except TimeoutError:
            try:
                await self.catch_up()
            except anthropic.APIError as error:
                # The session works on through an outage. The phase's timeout bounds the wait.
                if not is_transient(error):
                    raise
                self._heard_at = time.monotonic()
        self._changed.clear()

    async def _list_into(self, transcript: Transcript) -> None:
        events = self._service.api.sessions.events
        try:
            since = transcript.cursor or omit
            async for event in events.list(self._session_id, limit=1000, created_at_gte=since):
                self._absorb(transcript, as_json(event))
        except anthropic.NotFoundError:
            self._absorb(transcript, {"type": "session.deleted"})
        self._heard_at = time.monotonic()

    async def _stream(self) -> None:
        while True:
            await poll(self._listen, longest_pause=4 * POLL_SECONDS)
            await asyncio.sleep(0.1)

    async def _listen(self) -> bool:
        """Reads one stream to its end, and returns whether it was of any use."""
        opened_at = time.monotonic()
        cursor = self.transcript.cursor
        try:
            async with await self._service.streaming.sessions.events.stream(self._session_id) as stream:
                # A stream has no replay, so what happened before it opened must be listed.
                await self.catch_up()
                # Making the SDK's models of them would cost more than all else that is done with an event.
                async for sent in stream.raw_events(stream.response):
                    if sent.event == "error":
                        raise ValueError(sent.data)
                    if (
                        sent.event not in (None, "ping")
                        and sent.data
                        and isinstance(event := sent.json(), dict)
                    ):
                        async with self._reading:
                            self._absorb(self.transcript, event)
        except (anthropic.AuthenticationError, anthropic.PermissionDeniedError):
            raise
        except (anthropic.APIError, httpx2.HTTPError, OSError, ValueError):
            with contextlib.suppress(anthropic.APIError):
                await self.catch_up()
        return self.transcript.cursor != cursor or time.monotonic() - opened_at > 2 * POLL_SECONDS

    def _absorb(self, transcript: Transcript, event: Event) -> None:
        if transcript.read(event):
            self._heard_at = time.monotonic()
            self._changed.set()
            if transcript is self.transcript:
                self._on_event(event)
