"""Reads the project's own Prefect database, which takes seconds less than starting a server for it.

The tables are not part of Prefect's documented API. The tests compare every answer with the server's.
"""

import asyncio
import contextlib
import json
import os
import sqlite3
from collections.abc import AsyncIterator, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from attrs import define

from editdesk.errors import EditdeskError
from editdesk.runtime.names import LOCK_PREFIX
from editdesk.runtime.reader import Stored, StoredDeployment, StoredFlowRun

T = TypeVar("T")

DATABASE_VARIABLE = "EDITDESK_DATABASE"
"""Tells a flow the file of the server that it talks to. It is set only for the project's own."""
_PREFETCH = timedelta(seconds=15)
"""A worker takes a run up to ten seconds before it is due."""
_LATELY = timedelta(minutes=5)
"""Longer than the watchdog waits for a run to start or to beat."""
_PAGE = 500
_COLUMNS = "SELECT key, updated, CAST(coalesce(data, 'null') AS BLOB) FROM artifact"
_ARTIFACTS = _COLUMNS + " WHERE key >= :prefix AND key < :prefix || '~' AND {} AND +type = :kind ORDER BY key"
_FLOW_RUNS = """
    SELECT json_object(
        'id', run.id, 'deployment_id', deployment_id, 'run_count', run_count,
        'state_type', state_type, 'state_name', state_name,
        'state', CASE WHEN state.id IS NOT NULL
            THEN json_object('timestamp', state.timestamp || 'Z', 'message', state.message) END,
        'labels', json(coalesce(nullif(run.labels, 'null'), '{}')), 'parameters', json(parameters),
        'start_time', start_time || 'Z', 'expected_start_time', expected_start_time || 'Z')
    FROM flow_run AS run LEFT JOIN flow_run_state AS state ON state.id = state_id WHERE """
_DEPLOYMENTS = """
    SELECT json_object(
        'name', name, 'version', version, 'paused', paused, 'parameters', json(parameters),
        'schedules', json((
            SELECT json_group_array(json_object('slug', slug, 'active', active, 'schedule', json(schedule)))
            FROM deployment_schedule WHERE deployment_id = deployment.id)))
    FROM deployment WHERE flow_id IN (SELECT id FROM flow WHERE name = ?) ORDER BY name"""
_ACTIVITY = """
    SELECT
        EXISTS (SELECT 1 FROM flow_run WHERE state_type = 'SCHEDULED' AND next_scheduled_start_time <= :soon),
        EXISTS (SELECT 1 FROM variable WHERE name LIKE :locks) OR EXISTS (
            SELECT 1 FROM flow_run WHERE updated > :lately
            AND +state_type IN ('PENDING', 'RUNNING', 'CANCELLING', 'CRASHED')),
        (SELECT count(*) FROM flow_run), (SELECT max(updated) FROM flow_run),
        (SELECT max(updated) FROM artifact)"""


class Activity(msgspec.Struct):
    is_run_due: bool
    is_busy: bool
    """Whether a run is under way, or may have died."""
    last_change: tuple[object, ...]


@define
class Database:
    path: Path
    _kept_open: sqlite3.Connection | None = None

    @classmethod
    def of_own_server(cls) -> "Database | None":
        return cls(Path(path)) if (path := os.environ.get(DATABASE_VARIABLE)) else None

    def is_ready(self) -> bool:
        """False until a server has made the tables, or has brought older ones up to date."""
        if not self.path.exists():
            return False
        with self.opened() as connection:
            try:
                connection.execute(_FLOW_RUNS + "0")
                connection.execute(_DEPLOYMENTS, [""])
            except sqlite3.OperationalError as error:
                if not str(error).startswith("no such"):
                    raise
                return False
        return True

    @contextlib.contextmanager
    def opened(self) -> Iterator[sqlite3.Connection]:
        with self._explained(), contextlib.closing(self._connect()) as connection:
            yield connection

    async def artifacts(self, kind: str, prefix: str, part: str = "") -> AsyncIterator[list[Stored]]:
        with self.opened() as connection:
            wanted = {"kind": kind, "prefix": prefix, "part": part}
            rows = connection.execute(_ARTIFACTS.format("instr(key, :part)"), wanted)
            while page := rows.fetchmany(_PAGE):
                yield list(map(Stored._make, page))
                await asyncio.sleep(0)

    async def artifacts_ending(self, kind: str, prefix: str, endings: Sequence[str]) -> list[Stored]:
        if not endings:
            return []
        query = _ARTIFACTS.format("substr(key, -:length) IN (SELECT value FROM json_each(:endings))")
        wanted = {"kind": kind, "prefix": prefix, "length": len(endings[0]), "endings": json.dumps(endings)}
        return list(map(Stored._make, self._rows(query, wanted)))

    async def artifacts_at(self, keys: Sequence[str]) -> list[Stored]:
        query = f"{_COLUMNS} WHERE key IN (SELECT value FROM json_each(?))"
        return list(map(Stored._make, self._rows(query, [json.dumps(keys)])))

    async def variables(self, names: Sequence[str]) -> dict[str, Any]:
        query = "SELECT name, value FROM variable WHERE name IN (SELECT value FROM json_each(?))"
        return {name: json.loads(value) for name, value in self._rows(query, [json.dumps(names)])}

    async def flow_run(self, flow_run_id: str) -> StoredFlowRun | None:
        return next(iter(self._objects(StoredFlowRun, _FLOW_RUNS + "run.id = ?", flow_run_id)), None)

    async def failed_flow_runs(self, flow: str, since: datetime) -> list[StoredFlowRun]:
        failed = """state_name = 'Failed' AND +deployment_id IS NOT NULL AND +start_time >= ?
            AND +flow_id IN (SELECT id FROM flow WHERE name = ?) ORDER BY +start_time"""
        return self._objects(StoredFlowRun, _FLOW_RUNS + failed, _as_stored(since), flow)

    async def deployments(self, flow: str) -> list[StoredDeployment]:
        return self._objects(StoredDeployment, _DEPLOYMENTS, flow)

    def activity(self) -> Activity:
        """It is asked for every second, so its connection stays open."""
        moment = datetime.now(UTC)
        times = {"soon": _as_stored(moment + _PREFETCH), "lately": _as_stored(moment - _LATELY)}
        with self._explained():
            self._kept_open = self._kept_open or self._connect()
            [row] = self._kept_open.execute(_ACTIVITY, times | {"locks": f"{LOCK_PREFIX}site-%"}).fetchall()
        return Activity(bool(row[0]), bool(row[1]), row[2:])

    def _objects(self, kind: type[T], query: str, *values: str) -> list[T]:
        return [msgspec.json.decode(text, type=kind, strict=False) for (text,) in self._rows(query, values)]

    def _rows(self, query: str, values: Any) -> list[Any]:
        with self.opened() as connection:
            return connection.execute(query, values).fetchall()

    def _connect(self) -> sqlite3.Connection:
        # A read-only connection could not replay the write-ahead log that a killed server has left.
        return sqlite3.connect(f"{self.path.as_uri()}?mode=rw", uri=True, timeout=30, isolation_level=None)

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            fix = "Check the disk and the file's permissions. If the file is damaged, restore a backup."
            raise EditdeskError(f"{self.path} cannot be read: {error}. {fix}") from error


def _as_stored(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M:%S.%f}"
