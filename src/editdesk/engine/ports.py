"""What the engine needs from outside. `editdesk.runtime` provides it with Prefect."""

from collections.abc import AsyncIterator, Mapping, Sequence
from datetime import date
from typing import Protocol
from uuid import UUID

import httpx
from attrs import frozen

from editdesk.drafts.copies import Copy
from editdesk.engine.launch import Launch
from editdesk.history.outline import Outline
from editdesk.history.record import RunRecord

Unreachable = httpx.HTTPError
"""What any port raises when its server does not answer."""


class Records(Protocol):
    async def find(self, site: str, key: str) -> RunRecord | None: ...
    async def with_key(self, key: str) -> list[RunRecord]: ...
    async def latest(self, site: str, count: int) -> list[RunRecord]: ...
    async def latest_of_many(self, sites: Sequence[str]) -> dict[str, list[RunRecord]]: ...
    def outlines(self, since: date | None = None, *, site: str | None = None) -> AsyncIterator[Outline]: ...
    async def save(self, record: RunRecord) -> None: ...
    async def save_summary(self, record: RunRecord, texts: Mapping[str, str]) -> None: ...
    async def restate(self, record: RunRecord, texts: Mapping[str, str]) -> None:
        """Brings the summary and the state of a run that has ended in line with its record."""


class Board(Protocol):
    """Where drafts wait, for a person and for any machine to see."""

    async def copy_of(self, site: str, key: str) -> Copy | None: ...
    async def copies(self) -> list[Copy]: ...
    async def questions(self) -> dict[tuple[str, str], set[str]]:
        """By site and key, the `text_id` of each text that a person is asked about."""

    async def keep(self, copy: Copy, *, is_first: bool = False) -> None: ...
    async def has_reviews(self) -> bool:
        """It has none until the deployments have been applied."""

    async def ask(self, copy: Copy, page: str) -> None:
        """Asks for a decision on this text, and on no earlier one."""

    async def withdraw(self, site: str, key: str, news: str) -> None: ...


@frozen
class Lock:
    id: UUID
    contested: bool = False
    """Whether another process held it a moment ago, whose last call may still be on its way."""
    displaced_key: str | None = None
    """The run whose dead process it was taken from."""


class Locks(Protocol):
    """Named locks that hold across machines. `take` and `holder` do not count a dead holder."""

    async def take(self, name: str, key: str | None = None) -> Lock | None: ...
    async def holder(self, name: str) -> str | None:
        """The key of the run that holds the lock, "" for any other holder, or None if it is free."""

    async def is_held(self, lock: Lock) -> bool: ...
    async def release(self, lock: Lock) -> None: ...


class Schedule(Protocol):
    async def is_under_way(self, flow_run_id: str) -> bool: ...
    async def has_successor(self) -> bool:
        """Whether the same schedule has a later run that is due already."""


@frozen
class Ports:
    records: Records
    locks: Locks
    board: Board
    schedule: Schedule
    launch: Launch
