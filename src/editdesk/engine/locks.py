"""The limit on sessions that work at once."""

import contextlib
from collections.abc import AsyncIterator

from editdesk.events import Tell
from editdesk.locks import Lock, Locks, wait_for


class Slots:
    """The places for working sessions, which all processes share."""

    def __init__(self, locks: Locks, limit: int) -> None:
        self._locks, self._limit = locks, limit
        self._ours: set[int] = set()

    @contextlib.asynccontextmanager
    async def one(self, tell: Tell) -> AsyncIterator[None]:
        async with contextlib.AsyncExitStack() as held:

            async def take_any() -> Lock | None:
                for number in (number for number in range(self._limit) if number not in self._ours):
                    with contextlib.ExitStack() as asking:
                        self._ours.add(number)
                        asking.callback(self._ours.discard, number)
                        if lock := await self._locks.take(f"slot-{number}"):
                            held.push(asking.pop_all())
                            held.push_async_callback(self._locks.release, lock)
                            return lock
                return None

            await wait_for(take_any, f"one of {self._limit} sessions to end", tell)
            yield
