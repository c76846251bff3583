"""Reads through Prefect's API, from a server whose database is out of our reach."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Sequence
from datetime import datetime
from uuid import UUID

import msgspec
from attrs import frozen
from prefect.client.orchestration import PrefectClient
from prefect.exceptions import ObjectNotFound

from editdesk.runtime.history import History
from editdesk.runtime.reader import Json, Reader, Stored, StoredDeployment, StoredFlowRun
from editdesk.runtime.undocumented.api import PAGE, having, query, query_all, query_among, query_json
from editdesk.runtime.undocumented.database import Database


class _Artifact(msgspec.Struct):
    key: str
    updated: str
    data: msgspec.Raw = msgspec.Raw(b"null")


def reader_for(client: PrefectClient) -> Reader:
    return Database.of_own_server() or ServerReader(client)


class Artifacts(History):
    """The history on the client's server, for those who also write to it."""

    def __init__(self, client: PrefectClient, calls: asyncio.Lock | None = None) -> None:
        """`calls` keeps the sites' calls apart: SQLite makes rival writers sleep, or answers them 503."""
        super().__init__(reader_for(client))
        self._client = client
        self._calls = calls or asyncio.Lock()

    async def _delete(self, artifact_id: UUID) -> None:
        with contextlib.suppress(ObjectNotFound):
            await self._client.delete_artifact(artifact_id)


@frozen
class ServerReader:
    _client: PrefectClient

    async def artifacts(self, kind: str, prefix: str, part: str = "") -> AsyncIterator[list[Stored]]:
        wanted = {"key": {"like_": f"{prefix}%{part}" if part else prefix}} | having(type=kind)
        offset = 0
        is_last = False
        while not is_last:
            paging = {"sort": "KEY_ASC", "limit": PAGE, "offset": offset}
            reply = await query_json(self._client, "artifacts", artifacts=wanted, **paging)
            page = msgspec.json.decode(reply, type=list[_Artifact])
            offset = offset + PAGE
            is_last = len(page) < PAGE
            # The server also finds the prefix inside a key, as in that of a site named `run-2026`.
            yield [Stored(a.key, a.updated, bytes(a.data)) for a in page if a.key.startswith(prefix)]

    async def artifacts_ending(self, kind: str, prefix: str, endings: Sequence[str]) -> list[Stored]:
        return [
            one for ending in endings async for page in self.artifacts(kind, prefix, ending) for one in page
        ]

    async def artifacts_at(self, keys: Sequence[str]) -> list[Stored]:
        found = await query_among(self._client, "artifacts", "key", keys)
        return [Stored(one["key"], one["updated"], msgspec.json.encode(one["data"])) for one in found]

    async def variables(self, names: Sequence[str]) -> Json:
        found = await query_among(self._client, "variables", "name", names)
        return {variable["name"]: variable["value"] for variable in found}

    async def flow_run(self, flow_run_id: str) -> StoredFlowRun | None:
        found = await query(self._client, "flow_runs", flow_runs=having(id=flow_run_id))
        return next(map(_flow_run, found), None)

    async def failed_flow_runs(self, flow: str, since: datetime) -> list[StoredFlowRun]:
        failed = {
            "state": having(name="Failed"),
            "deployment_id": {"is_null_": False},
            "start_time": {"after_": since.isoformat()},
        }
        wanted = {"flows": having(name=flow), "flow_runs": failed, "sort": "START_TIME_ASC"}
        return list(map(_flow_run, await query_all(self._client, "flow_runs", **wanted)))

    async def deployments(self, flow: str) -> list[StoredDeployment]:
        found = await query_all(self._client, "deployments", flows=having(name=flow), sort="NAME_ASC")
        return msgspec.convert(found, list[StoredDeployment])


def _flow_run(fields: Json) -> StoredFlowRun:
    return msgspec.convert(fields | {"labels": fields["labels"] or {}}, StoredFlowRun)
