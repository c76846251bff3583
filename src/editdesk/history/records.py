"""Where run records are kept. `editdesk.runtime` provides that with Prefect."""

from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from datetime import date
from typing import Protocol

from editdesk.events import Event
from editdesk.history.outline import Outline
from editdesk.history.record import RunRecord

Listener = Callable[[RunRecord, Event], None]


class Records(Protocol):
    async def find(self, site: str, key: str) -> RunRecord | None: ...
    async def latest(self, site: str, count: int) -> list[RunRecord]: ...
    async def latest_of_many(self, sites: Sequence[str]) -> dict[str, list[RunRecord]]: ...
    def outlines(self, since: date | None = None, *, site: str | None = None) -> AsyncIterator[Outline]: ...
    async def save(self, record: RunRecord) -> None: ...
    async def save_summary(self, record: RunRecord, texts: Mapping[str, str]) -> None: ...
    async def restate(self, record: RunRecord, texts: Mapping[str, str]) -> None:
        """Brings the summary and the state of a run that has ended in line with its record."""
