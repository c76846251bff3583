"""Named locks that hold across processes and machines: what they offer, their names, and waiting for one."""

import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Protocol, cast
from uuid import UUID

from attrs import evolve, frozen

from editdesk.events import Tell, Waiting
from editdesk.files import digest
from editdesk.waiting import poll

SPENDING = "spending"


def site_lock(site: str) -> str:
    return f"site-{digest(site)}"


def decision_lock(site: str, key: str) -> str:
    return f"decision-{digest(f'{site} {key}')}"


@frozen
class Lock:
    id: UUID
    contested: bool = False
    """Whether another process held it a moment ago, whose last call may still be on its way."""
    displaced_key: str | None = None
    """The run whose dead process it was taken from."""


class Locks(Protocol):
    """`take` and `holder` do not count a dead holder."""

    async def take(self, name: str, key: str | None = None) -> Lock | None: ...
    async def holder(self, name: str) -> str | None:
        """The key of the run that holds the lock, "" for any other holder, or None if it is free."""

    async def is_held(self, lock: Lock) -> bool: ...
    async def release(self, lock: Lock) -> None: ...


async def wait_for(take: Callable[[], Awaitable[Lock | None]], what: str, tell: Tell) -> Lock:
    if lock := await take():
        return lock
    tell(Waiting(what))
    return evolve(cast("Lock", await poll(take, longest_pause=2)), contested=True)


@contextlib.asynccontextmanager
async def holding(
    locks: Locks, name: str, what: str = "", tell: Tell = lambda _: None
) -> AsyncIterator[Lock]:
    lock = await wait_for(lambda: locks.take(name), what, tell)
    try:
        yield lock
    finally:
        await locks.release(lock)
