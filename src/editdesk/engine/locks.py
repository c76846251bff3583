"""How to wait for a claim, and the places for working sessions."""

import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import replace

from editdesk.engine.ports import Claim, Claims
from editdesk.events import Tell, Waiting
from editdesk.waiting import until


async def wait_for(take: Callable[[], Awaitable[Claim | None]], what: str, tell: Tell) -> Claim:
    if claim := await take():
        return claim
    tell(Waiting(what))
    return replace(await until(take, longest_pause=2), contested=True)


@contextlib.asynccontextmanager
async def holding(claims: Claims, name: str, what: str, tell: Tell) -> AsyncIterator[Claim]:
    claim = await wait_for(lambda: claims.take(name), what, tell)
    try:
        yield claim
    finally:
        await claims.release(claim)


class Slots:
    """The places for working sessions, which all processes share."""

    def __init__(self, claims: Claims, limit: int) -> None:
        self._claims, self._limit = claims, limit
        self._ours: set[int] = set()

    @contextlib.asynccontextmanager
    async def one(self, tell: Tell) -> AsyncIterator[None]:
        async with contextlib.AsyncExitStack() as held:

            async def take_any() -> Claim | None:
                for number in (number for number in range(self._limit) if number not in self._ours):
                    with contextlib.ExitStack() as asking:
                        self._ours.add(number)
                        asking.callback(self._ours.discard, number)
                        if claim := await self._claims.take(f"slot-{number}"):
                            held.push(asking.pop_all())
                            held.push_async_callback(self._claims.release, claim)
                            return claim
                return None

            await wait_for(take_any, f"one of {self._limit} sessions to end", tell)
            yield
