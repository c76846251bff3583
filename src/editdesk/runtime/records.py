"""Run records as Prefect artifacts."""

import contextlib
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any
from uuid import UUID

from attrs import frozen
from prefect.client.schemas.actions import ArtifactCreate, ArtifactUpdate
from prefect.client.schemas.objects import Artifact
from prefect.exceptions import PrefectHTTPStatusError
from pydantic import ValidationError

from editdesk.errors import UsageError
from editdesk.history.record import RunName, RunRecord
from editdesk.history.summary import headline, summary
from editdesk.redaction import redact
from editdesk.runtime.flow_run import read_flow_run
from editdesk.runtime.names import RECORD_TYPE, key_part, record_key, site_name, site_part
from editdesk.runtime.server_reader import Artifacts
from editdesk.runtime.states import state_of
from editdesk.runtime.undocumented.api import PAGE, having, query, query_all

_SLOWEST_WRITE = timedelta(seconds=30)


@frozen
class _Location:
    id: UUID
    key: str
    flow_run_id: str | None


class RecordStore(Artifacts):
    @cached_property
    def _locations(self) -> dict[RunName, _Location]:
        """Where each record was last read or saved."""
        return {}

    async def find(self, site: str, key: str) -> RunRecord | None:
        async with self._calls:
            artifacts = await self._page(site_part(site) + key_part(key))
        found = self._located(artifacts)
        if artifacts and not found:
            raise UsageError(f"The record of {site}, key {key}, is from a newer editdesk. Upgrade this one.")
        return max(found, key=lambda record: record.updated_at, default=None)

    async def of_flow_run(self, flow_run_id: UUID) -> list[RunRecord]:
        """The latest record of each site."""
        wanted = having(flow_run_id=flow_run_id, type=RECORD_TYPE)
        artifacts = await query_all(self._client, "artifacts", artifacts=wanted, sort="KEY_ASC")
        return list({r.site: r for r in _parsed(_each_once(artifacts))}.values())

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
        return _parsed(reversed(changed)), last

    async def latest(self, site: str, count: int) -> list[RunRecord]:
        async with self._calls:
            return self._located(await self._page(f"{site_part(site)}-k", sort="KEY_DESC", limit=count))

    async def latest_of_many(self, sites: Sequence[str]) -> dict[str, list[RunRecord]]:
        """Reads back a few runs for each site. One whose last session lies further back is left out.

        It does not queue behind the sites' locks, since every site waits for its answer.
        """
        found: dict[str, list[RunRecord]] = {site: [] for site in sites}
        for offset in range(0, 3 * len(sites), PAGE):
            artifacts = await self._page("run-", sort="KEY_DESC", offset=offset)
            for record in _parsed(artifacts):
                found.get(record.site, []).append(record)
            if len(artifacts) < PAGE:
                return found
        return {site: records for site, records in found.items() if any(r.session_id for r in records)}

    async def save(self, record: RunRecord) -> None:
        """A run that is resumed under another flow run takes its record along to that run's page."""
        async with self._calls:
            data = _redacted(record.model_dump(mode="json"))
            description = f"{record.site}: {record.standing}"
            old = self._locations.get(record.run)
            key = record_key(record)
            if old and (old.key, old.flow_run_id) == (key, record.flow_run_id):
                try:
                    await self._client.update_artifact(
                        old.id, ArtifactUpdate(data=data, description=description)
                    )
                    return
                except PrefectHTTPStatusError as error:
                    if error.response.status_code != 404:
                        raise
                    old = None
            created = await self._create(
                record, key=key, type=RECORD_TYPE, data=data, description=description
            )
            self._locations[record.run] = _Location(created.id, key, record.flow_run_id)
            if old:
                await self._delete(old.id)

    async def save_summary(self, record: RunRecord, texts: Mapping[str, str]) -> None:
        page = {"data": redact(summary(record, texts)), "description": headline(record)}
        async with self._calls:
            await self._create(record, key=f"summary-{site_name(record.site)}", type="markdown", **page)

    async def restate(self, record: RunRecord, texts: Mapping[str, str]) -> None:
        """A flow run that has not ended yet will state its records by itself."""
        if not (flow_run := record.flow_run_id and await read_flow_run(self._client, record.flow_run_id)):
            return
        wanted = having(key=f"summary-{site_name(record.site)}", flow_run_id=flow_run.id)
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

    async def _page(self, like: str, sort: str = "KEY_ASC", limit: int = PAGE, offset: int = 0) -> list[Any]:
        wanted = {"key": {"like_": like}} | having(type=RECORD_TYPE)
        return await query(self._client, "artifacts", artifacts=wanted, sort=sort, limit=limit, offset=offset)

    def _located(self, artifacts: list[Any]) -> list[RunRecord]:
        records = []
        for artifact in _each_once(artifacts):
            for record in _parsed([artifact]):
                location = _Location(UUID(artifact["id"]), artifact["key"], artifact["flow_run_id"])
                self._locations[record.run] = location
                records.append(record)
        return sorted(records, key=lambda record: record.started_at, reverse=True)


def _parsed(artifacts: Iterable[Any]) -> list[RunRecord]:
    """One from a newer editdesk is left out."""
    records = []
    for artifact in artifacts:
        with contextlib.suppress(ValidationError):
            records.append(RunRecord.model_validate(artifact["data"]))
    return records


def _each_once(artifacts: list[Any]) -> list[Any]:
    """Artifacts have no upsert, so a write whose reply was lost leaves two. The later one counts."""
    newest = {copy["key"]: copy for copy in sorted(artifacts, key=lambda copy: copy["updated"])}
    return [newest[key] for key in dict.fromkeys(artifact["key"] for artifact in artifacts)]


def _redacted(value: Any) -> Any:
    if isinstance(value, dict):
        return {redact(key): _redacted(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_redacted(item) for item in value]
    return redact(value) if isinstance(value, str) else value
