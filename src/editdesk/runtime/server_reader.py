"""Reads through Prefect's API, from a server whose database is out of our reach."""

from collections.abc import AsyncIterator, Sequence
from datetime import datetime
from typing import Any

import msgspec
from prefect.client.orchestration import PrefectClient

from editdesk.runtime.reader import Reader, Stored, StoredDeployment, StoredFlowRun
from editdesk.runtime.undocumented.api import PAGE, query, query_all, query_among, query_json
from editdesk.runtime.undocumented.database import Database


class _Artifact(msgspec.Struct):
    key: str
    updated: str
    data: msgspec.Raw = msgspec.Raw(b"null")


def reader_for(client: PrefectClient) -> Reader:
    return Database.of_own_server() or ServerReader(client)


class ServerReader:
    def __init__(self, client: PrefectClient) -> None:
        self._client = client

    async def artifacts(self, kind: str, prefix: str, part: str = "") -> AsyncIterator[list[Stored]]:
        wanted = {"key": {"like_": f"{prefix}%{part}" if part else prefix}, "type": {"any_": [kind]}}
        offset, is_last = 0, False
        while not is_last:
            paging = {"sort": "KEY_ASC", "limit": PAGE, "offset": offset}
            reply = await query_json(self._client, "artifacts", artifacts=wanted, **paging)
            page = msgspec.json.decode(reply, type=list[_Artifact])
            offset, is_last = offset + PAGE, len(page) < PAGE
            # The server also finds the prefix inside a key, as in that of a site named `run-2026`.
            yield [Stored(a.key, a.updated, bytes(a.data)) for a in page if a.key.startswith(prefix)]

    async def artifacts_ending(self, kind: str, prefix: str, endings: Sequence[str]) -> list[Stored]:
        return [
            one for ending in endings async for page in self.artifacts(kind, prefix, ending) for one in page
        ]

    async def artifacts_at(self, keys: Sequence[str]) -> list[Stored]:
        found = await query_among(self._client, "artifacts", "key", keys)
        return [Stored(one["key"], one["updated"], msgspec.json.encode(one["data"])) for one in found]

    async def variables(self, names: Sequence[str]) -> dict[str, Any]:
        found = await query_among(self._client, "variables", "name", names)
        return {variable["name"]: variable["value"] for variable in found}

    async def flow_run(self, flow_run_id: str) -> StoredFlowRun | None:
        found = await query(self._client, "flow_runs", flow_runs={"id": {"any_": [flow_run_id]}})
        return next(map(_flow_run, found), None)

    async def failed_flow_runs(self, flow: str, since: datetime) -> list[StoredFlowRun]:
        failed = {
            "state": {"name": {"any_": ["Failed"]}},
            "deployment_id": {"is_null_": False},
            "start_time": {"after_": since.isoformat()},
        }
        wanted = {"flows": {"name": {"any_": [flow]}}, "flow_runs": failed, "sort": "START_TIME_ASC"}
        return list(map(_flow_run, await query_all(self._client, "flow_runs", **wanted)))

    async def deployments(self, flow: str) -> list[StoredDeployment]:
        found = await query_all(
            self._client, "deployments", flows={"name": {"any_": [flow]}}, sort="NAME_ASC"
        )
        return msgspec.convert(found, list[StoredDeployment])


def _flow_run(fields: dict[str, Any]) -> StoredFlowRun:
    return msgspec.convert(fields | {"labels": fields["labels"] or {}}, StoredFlowRun)
