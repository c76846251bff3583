"""The limit on sessions that work at once."""

import contextlib
from collections.abc import AsyncIterator

from attrs import Factory, frozen

from editdesk.events import Tell
from editdesk.locks import Lock, Locks, wait_for


@frozen
class Slots:
    """The places for working sessions, which all processes share."""

    _locks: Locks
    _limit: int
    _ours: set[int] = Factory(set)

    @contextlib.asynccontextmanager
    async def one(self, tell: Tell) -> AsyncIterator[None]:
        async with contextlib.AsyncExitStack() as held:

            async def take_any() -> Lock | None:
                for number in range(self._limit):
                    if number not in self._ours:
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
