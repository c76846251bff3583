"""How to wait for a lock, and the places for working sessions."""

import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable

from attrs import evolve

from editdesk.engine.ports import Lock, Locks
from editdesk.events import Tell, Waiting
from editdesk.waiting import until


async def wait_for(take: Callable[[], Awaitable[Lock | None]], what: str, tell: Tell) -> Lock:
    if lock := await take():
        return lock
    tell(Waiting(what))
    return evolve(await until(take, longest_pause=2), contested=True)


@contextlib.asynccontextmanager
async def holding(locks: Locks, name: str, what: str, tell: Tell) -> AsyncIterator[Lock]:
    lock = await wait_for(lambda: locks.take(name), what, tell)
    try:
        yield lock
    finally:
        await locks.release(lock)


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
