"""The records and the waiting drafts that a reader finds. This module loads without Prefect."""

import contextlib
import json
from collections.abc import AsyncIterator, Collection
from datetime import date, timedelta

import msgspec
from pydantic import ValidationError

from editdesk.drafts.draft import Draft
from editdesk.drafts.migration import read_draft
from editdesk.history.outline import Outline, read_outline
from editdesk.history.record import RunName, RunRecord, now
from editdesk.history.report import Report
from editdesk.runtime.names import (
    DRAFT_PREFIXES,
    RECORD_TYPE,
    WAITING_TYPE,
    date_prefixes,
    draft_keys,
    key_part,
    site_part,
)
from editdesk.runtime.reader import Reader, Stored
from editdesk.runtime.undocumented.database import Database


class History:
    def __init__(self, reader: Reader | None) -> None:
        """`reader` is None for a project that has never had a run."""
        self._reader = reader
        self.is_shared = not isinstance(reader, Database)
        self.unreadable = 0

    async def outlines(
        self, since: date | None = None, until: date | None = None, *, site: str | None = None
    ) -> AsyncIterator[Outline]:
        """Reads only the range, whose dates are in UTC. A run comes once."""
        last = min(until or date.max, now().date() + timedelta(days=1))
        for prefix in date_prefixes(since or date.min, last) if since or until else ["run-"]:
            async for page in self._pages(prefix, f"{site_part(site)}-k" if site else ""):
                for stored in page:
                    try:
                        yield read_outline(stored.json)
                    except msgspec.DecodeError:
                        self.unreadable += 1

    async def add_to(self, report: Report) -> None:
        async for outline in self.outlines(*report.utc_range, site=report.site):
            report.add_record(outline)
        report.unread += self.unreadable

    async def with_key(self, key: str) -> list[RunRecord]:
        """Newest first."""
        return (await self._records([key_part(key)]))[::-1]

    async def records_of(self, runs: Collection[RunName]) -> dict[RunName, RunRecord]:
        records = await self._records([site_part(site) + key_part(key) for site, key in runs])
        return {record.run: record for record in sorted(records, key=lambda r: r.updated_at)}

    async def waiting(self) -> list[Draft]:
        if self._reader is None:
            return []
        pages = self._reader.artifacts(WAITING_TYPE, DRAFT_PREFIXES[WAITING_TYPE])
        return list(_latest([stored async for page in pages for stored in page]).values())

    async def drafts_of(self, runs: Collection[RunName]) -> dict[RunName, Draft]:
        keys = [key for run in runs for key in draft_keys(*run).values()]
        return _latest(await self._reader.artifacts_at(keys) if self._reader and keys else [])

    async def _records(self, endings: list[str]) -> list[RunRecord]:
        """Those whose artifact's key has one of these endings."""
        found = await self._reader.artifacts_ending(RECORD_TYPE, "run-", endings) if self._reader else []
        records = []
        for stored in _each_once(found):
            with contextlib.suppress(ValidationError):
                records.append(RunRecord.model_validate_json(stored.json))
        return records

    async def _pages(self, prefix: str, part: str = "") -> AsyncIterator[list[Stored]]:
        if self._reader is None:
            return
        held_back: list[Stored] = []
        async for page in self._reader.artifacts(RECORD_TYPE, prefix, part):
            found = _each_once([*held_back, *page])
            # The next page may begin with another copy of this one's last artifact.
            held_back = found[-1:]
            yield found[:-1]
        yield held_back


def _latest(artifacts: list[Stored]) -> dict[RunName, Draft]:
    """A draft has two artifacts if a process died while it moved one."""
    drafts = []
    for stored in artifacts:
        with contextlib.suppress(ValidationError):  # It is from a newer editdesk.
            drafts.append(read_draft(json.loads(stored.json)))
    return {draft.run: draft for draft in sorted(drafts, key=lambda draft: draft.version)}


def _each_once(artifacts: list[Stored]) -> list[Stored]:
    """Artifacts have no upsert, so a write whose reply was lost leaves two. The later one counts."""
    return list({stored.key: stored for stored in sorted(artifacts)}.values())
