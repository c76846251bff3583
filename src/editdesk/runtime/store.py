"""Run records as Prefect artifacts.

Artifacts can be filtered only by key, so the key holds what is searched for:
`run-<UTC date>-<time>-<site>-s<hash of site>-k<hash of run key>`.
"""

import asyncio
import contextlib
import hashlib
import re
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from typing import Any
from uuid import UUID

from prefect.client.orchestration import PrefectClient
from prefect.client.schemas.actions import ArtifactCreate, ArtifactUpdate
from prefect.client.schemas.objects import Artifact
from prefect.exceptions import ObjectNotFound, PrefectHTTPStatusError
from pydantic import ValidationError

from editdesk.errors import UsageError
from editdesk.history.record import RunRecord, now
from editdesk.history.report import Report
from editdesk.history.summary import headline, summary
from editdesk.redaction import redact
from editdesk.runtime.liveness import read_flow_run
from editdesk.runtime.private_api import query, query_all
from editdesk.runtime.states import state_of

RECORD_TYPE = "run-record"
_PAGE = 200
_SLOWEST_WRITE = timedelta(seconds=30)


@dataclass(frozen=True)
class _Location:
    id: UUID
    key: str
    flow_run_id: str | None


class RecordStore:
    def __init__(self, client: PrefectClient, calls: asyncio.Lock | None = None) -> None:
        """`calls` keeps the sites' calls apart: SQLite makes rival writers sleep, or answers them 503."""
        self._client, self._calls = client, calls or asyncio.Lock()
        self._locations: dict[tuple[str, str], _Location] = {}
        self.unreadable = 0

    async def find(self, site: str, key: str) -> RunRecord | None:
        async with self._calls:
            artifacts = await self._page(f"-s{_digest(site, 8)}-k{_digest(key, 16)}")
        found = self._located(artifacts)
        if artifacts and not found:
            raise UsageError(f"The record of {site}, key {key}, is from a newer editdesk. Upgrade this one.")
        return max(found, key=lambda record: record.updated_at, default=None)

    async def with_key(self, key: str) -> list[RunRecord]:
        return self._located(await self._page(f"-k{_digest(key, 16)}"))

    async def of_flow_run(self, flow_run_id: UUID) -> list[RunRecord]:
        """The latest record of each site."""
        wanted = {"flow_run_id": {"any_": [str(flow_run_id)]}, "type": {"any_": [RECORD_TYPE]}}
        artifacts = await query_all(self._client, "artifacts", artifacts=wanted, sort="KEY_ASC")
        return list({r.site: r for r in filter(None, map(self._parsed, _each_once(artifacts)))}.values())

    async def last_change(self) -> str | None:
        """By the server's clock."""
        newest = await self._page("run-", sort="UPDATED_DESC", limit=1)
        return str(newest[0]["updated"]) if newest else None

    async def changed_since(self, moment: str | None) -> tuple[list[RunRecord], str | None]:
        """Oldest first, and the new `last_change`. It reads one record if none has changed."""
        if (last := await self.last_change()) == moment:
            return [], moment
        # A write can be stamped before, and become visible after, one that has been seen.
        since = datetime.fromisoformat(moment) - _SLOWEST_WRITE if moment else None
        changed: list[Any] = []
        while page := await self._page("run-", sort="UPDATED_DESC", limit=20, offset=len(changed)):
            changed += page
            if since and datetime.fromisoformat(page[-1]["updated"]) < since:
                break
        return list(filter(None, map(self._parsed, reversed(changed)))), last

    async def latest(self, site: str, count: int) -> list[RunRecord]:
        async with self._calls:
            return self._located(await self._page(f"-s{_digest(site, 8)}-k", sort="KEY_DESC", limit=count))

    async def latest_of_many(self, sites: Sequence[str]) -> dict[str, list[RunRecord]]:
        """Reads back a few runs for each site. One whose last session lies further back is left out.

        It does not queue behind the sites' claims, since every site waits for its answer.
        """
        found: dict[str, list[RunRecord]] = {site: [] for site in sites}
        for offset in range(0, 3 * len(sites), _PAGE):
            artifacts = await self._page("run-", sort="KEY_DESC", offset=offset)
            for record in filter(None, map(self._parsed, artifacts)):
                found.get(record.site, []).append(record)
            if len(artifacts) < _PAGE:
                return found
        return {site: records for site, records in found.items() if any(r.session_id for r in records)}

    async def read(
        self, since: date | None = None, until: date | None = None, *, site: str | None = None
    ) -> AsyncIterator[RunRecord]:
        """Reads only the range, whose dates are in UTC. A run comes once."""
        if since is None and until is not None:
            first = await self._page("run-", limit=1)
            since = date.fromisoformat(first[0]["key"][4:14]) if first else until
        last = min(until or date.max, now().date() + timedelta(days=1))
        for prefix in _prefixes(since, last) if since else [""]:
            like = f"run-{prefix}%-s{_digest(site, 8)}-k" if site else f"run-{prefix}"
            offset, is_last = 0, False
            held_back: list[Any] = []
            while not is_last:
                page = await self._page(like, offset=offset)
                offset, is_last = offset + _PAGE, len(page) < _PAGE
                artifacts = _each_once([*held_back, *page])
                # The next page may begin with another copy of this one's last run.
                held_back = [] if is_last else [artifacts.pop()]
                for record in filter(None, map(self._parsed, artifacts)):
                    yield record

    async def add_to(self, report: Report) -> None:
        async for record in self.read(*report.utc_range, site=report.site):
            report.add_record(record)
        report.unread += self.unreadable

    async def save(self, record: RunRecord) -> None:
        """A run that is resumed under another flow run takes its record along to that run's page."""
        async with self._calls:
            await self._save(record)

    async def _save(self, record: RunRecord) -> None:
        data, description = _redacted(record.model_dump(mode="json")), f"{record.site}: {record.standing}"
        old, key = self._locations.get((record.site, record.key)), _key(record)
        if old and (old.key, old.flow_run_id) == (key, record.flow_run_id):
            try:
                change = ArtifactUpdate(data=data, description=description)
                return await self._client.update_artifact(old.id, change)
            except PrefectHTTPStatusError as error:
                if error.response.status_code != 404:
                    raise
                old = None
        created = await self._create(record, key=key, type=RECORD_TYPE, data=data, description=description)
        self._locations[record.site, record.key] = _Location(created.id, key, record.flow_run_id)
        if old:
            with contextlib.suppress(ObjectNotFound):
                await self._client.delete_artifact(old.id)
        return None

    async def save_summary(self, record: RunRecord, texts: Mapping[str, str]) -> None:
        page = {"data": redact(summary(record, texts)), "description": headline(record)}
        async with self._calls:
            await self._create(record, key=f"summary-{key_part(record.site)}", type="markdown", **page)

    async def restate(self, record: RunRecord, texts: Mapping[str, str]) -> None:
        """A flow run that has not ended yet will state its records by itself."""
        if not (flow_run := record.flow_run_id and await read_flow_run(self._client, record.flow_run_id)):
            return
        wanted = {
            "key": {"any_": [f"summary-{key_part(record.site)}"]},
            "flow_run_id": {"any_": [str(flow_run.id)]},
        }
        summaries = await query(self._client, "artifacts", artifacts=wanted)
        if ours := [one for one in summaries if one["description"].startswith(f"{record.site}: ")]:
            change = ArtifactUpdate(data=redact(summary(record, texts)), description=headline(record))
            await self._client.update_artifact(max(ours, key=lambda one: one["created"])["id"], change)
        else:
            await self.save_summary(record, texts)
        records = await self.of_flow_run(flow_run.id) or [record]
        # A worker resumes a flow run that has crashed, for the sake of its other sites.
        is_over = flow_run.state_name != "Crashed" and all(r.outcome != "running" for r in records)
        if flow_run.state and flow_run.state.is_final() and is_over:
            # The sites that a cancelled flow run never reached have no record.
            is_cut_short = flow_run.state.is_cancelled() and "site" not in flow_run.parameters
            state = state_of(records, was_cancelled=is_cut_short)
            await self._client.set_flow_run_state(flow_run.id, state, force=True)

    async def _create(self, record: RunRecord, **fields: Any) -> Artifact:
        flow_run_id = UUID(record.flow_run_id) if record.flow_run_id else None
        return await self._client.create_artifact(ArtifactCreate(flow_run_id=flow_run_id, **fields))

    async def _page(self, like: str, sort: str = "KEY_ASC", limit: int = _PAGE, offset: int = 0) -> list[Any]:
        wanted = {"artifacts": {"key": {"like_": like}, "type": {"any_": [RECORD_TYPE]}}, "sort": sort}
        return await query(self._client, "artifacts", **wanted, limit=limit, offset=offset)

    def _located(self, artifacts: list[Any]) -> list[RunRecord]:
        records = []
        for artifact in _each_once(artifacts):
            if record := self._parsed(artifact):
                location = _Location(UUID(artifact["id"]), artifact["key"], artifact["flow_run_id"])
                self._locations[record.site, record.key] = location
                records.append(record)
        return sorted(records, key=lambda record: record.started_at, reverse=True)

    def _parsed(self, artifact: Any) -> RunRecord | None:
        try:
            return RunRecord.model_validate(artifact["data"])
        except ValidationError:
            self.unreadable += 1
            return None


def _each_once(artifacts: list[Any]) -> list[Any]:
    """Artifacts have no upsert, so a write whose reply was lost leaves two. The later one counts."""
    newest = {copy["key"]: copy for copy in sorted(artifacts, key=lambda copy: copy["updated"])}
    return [newest[key] for key in dict.fromkeys(artifact["key"] for artifact in artifacts)]


def _key(record: RunRecord) -> str:
    moment = record.started_at.astimezone(UTC)
    return f"run-{moment:%Y-%m-%d-%H%M%S}-{run_part(record.site, record.key)}"


def run_part(site: str, key: str) -> str:
    """The end of an artifact's key, which names one run."""
    return f"{key_part(site)}-s{_digest(site, 8)}-k{_digest(key, 16)}"


def _prefixes(since: date, until: date) -> Iterator[str]:
    """The fewest key prefixes (years, months and days) that cover the range exactly."""
    day = max(since, date(2000, 1, 1))
    while day <= until:
        next_year = date(day.year + 1, 1, 1)
        next_month = (day.replace(day=28) + timedelta(days=4)).replace(day=1)
        if (day.month, day.day) == (1, 1) and (next_year - until).days <= 1:
            yield f"{day:%Y-}"
            day = next_year
        elif day.day == 1 and (next_month - until).days <= 1:
            yield f"{day:%Y-%m-}"
            day = next_month
        else:
            yield f"{day:%Y-%m-%d-}"
            day += timedelta(days=1)


def key_part(site: str) -> str:
    return re.sub(r"[^a-z0-9]", "-", site.lower())


def _digest(text: str, length: int) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:length]


def _redacted(value: Any) -> Any:
    if isinstance(value, dict):
        return {redact(key): _redacted(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_redacted(item) for item in value]
    return redact(value) if isinstance(value, str) else value
