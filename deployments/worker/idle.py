"""Lets a worker leave the project's own server alone while nothing is going on.

A look into the database costs a hundredth of a request. With any other server there is never an idle spell.
"""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Awaitable, Callable

from attrs import define

from editdesk.errors import EditdeskError
from editdesk.runtime.undocumented.database import Activity, Database

_POLL_SECONDS = 25
"""The UI calls a pool not ready once it has not been polled for a minute."""


@define
class IdleCheck:
    _database: Database | None
    _polled_at: float = -math.inf

    def should_poll(self) -> bool:
        if time.monotonic() - self._polled_at < _POLL_SECONDS and not self._activity().is_run_due:
            return False
        self._polled_at = time.monotonic()
        return True

    async def rounds(
        self, seconds: float, longest: float = 60, watched: Callable[[], Awaitable[object]] | None = None
    ) -> AsyncIterator[None]:
        """One every `seconds`. While idle, it waits up to `longest` for a change there or in `watched`."""

        async def look() -> tuple[bool, object]:
            activity = self._activity()
            return activity.is_busy, (activity.last_change, self._database and watched and await watched())

        is_busy, seen = await look()
        while True:
            yield
            # A round that began while a run was under way is followed by another, which sees how it ended.
            deadline = time.monotonic() + (0 if is_busy else longest)
            before = seen
            while True:
                await asyncio.sleep(seconds)
                is_busy, seen = await look()
                if is_busy or seen != before or time.monotonic() >= deadline:
                    break

    def _activity(self) -> Activity:
        unknown = Activity(is_run_due=True, is_busy=True, last_change=())
        try:
            return self._database.activity() if self._database else unknown
        except EditdeskError:
            return unknown
