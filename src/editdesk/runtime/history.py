"""The records and the waiting drafts that a reader finds. This module loads without Prefect."""

import contextlib
from collections.abc import AsyncIterator, Iterable
from datetime import date, timedelta

import msgspec
from pydantic import ValidationError

from editdesk.drafts.copies import Copy
from editdesk.history.outline import Outline, read_outline
from editdesk.history.record import RunRecord, now
from editdesk.history.report import Report
from editdesk.runtime.names import COPY_TYPE, RECORD_TYPE, date_prefixes, key_part, site_part
from editdesk.runtime.reader import Reader, Stored


class History:
    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self.unreadable = 0

    async def outlines(
        self, since: date | None = None, until: date | None = None, *, site: str | None = None
    ) -> AsyncIterator[Outline]:
        """Reads only the range, whose dates are in UTC. A run comes once."""
        last = min(until or date.max, now().date() + timedelta(days=1))
        for prefix in date_prefixes(since or date.min, last) if since or until else ["run-"]:
            async for page in self._pages(RECORD_TYPE, prefix, f"{site_part(site)}-k" if site else ""):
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
        return _whole(await self._reader.artifacts_ending(RECORD_TYPE, "run-", [key_part(key)]))[::-1]

    async def of_runs(self, runs: Iterable[tuple[str, str]]) -> dict[tuple[str, str], RunRecord]:
        """By site and key."""
        endings = [site_part(site) + key_part(key) for site, key in runs]
        records = _whole(await self._reader.artifacts_ending(RECORD_TYPE, "run-", endings))
        return {(record.site, record.key): record for record in sorted(records, key=lambda r: r.updated_at)}

    async def copies(self) -> list[Copy]:
        copies = []
        async for page in self._pages(COPY_TYPE, "draft-"):
            for stored in page:
                with contextlib.suppress(ValidationError):  # It is from a newer editdesk.
                    copies.append(Copy.model_validate_json(stored.json))
        return copies

    async def _pages(self, kind: str, prefix: str, part: str = "") -> AsyncIterator[list[Stored]]:
        held_back: list[Stored] = []
        async for page in self._reader.artifacts(kind, prefix, part):
            found = _each_once([*held_back, *page])
            # The next page may begin with another copy of this one's last artifact.
            held_back = found[-1:]
            yield found[:-1]
        yield held_back


def _whole(artifacts: list[Stored]) -> list[RunRecord]:
    records = []
    for stored in _each_once(artifacts):
        with contextlib.suppress(ValidationError):
            records.append(RunRecord.model_validate_json(stored.json))
    return records


def _each_once(artifacts: list[Stored]) -> list[Stored]:
    """Artifacts have no upsert, so a write whose reply was lost leaves two. The later one counts."""
    return list({stored.key: stored for stored in sorted(artifacts)}.values())
