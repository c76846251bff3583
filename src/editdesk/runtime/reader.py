"""What is read from Prefect in bulk or without a server. This module loads without Prefect.

There are two readers, which give the same answers: `Database` reads the project's own SQLite file, and
`ServerReader` asks any other server. Nothing is ever written through either.
"""

from collections.abc import AsyncIterator, Sequence
from datetime import datetime
from typing import Any, NamedTuple, Protocol
from uuid import UUID

from msgspec import Struct

Json = dict[str, Any]


class Stored(NamedTuple):
    """An artifact."""

    key: str
    updated: str
    json: bytes


class StoredState(Struct):
    timestamp: datetime
    message: str | None


class StoredFlowRun(Struct):
    """Its fields have the names that they have in Prefect's own model."""

    id: UUID
    deployment_id: UUID | None
    run_count: int
    state_type: str | None
    state_name: str | None
    state: StoredState | None
    labels: Json
    parameters: Json
    start_time: datetime | None
    expected_start_time: datetime | None


class StoredSchedule(Struct):
    slug: str | None
    active: bool
    schedule: Json


class StoredDeployment(Struct):
    name: str
    version: str | None
    paused: bool
    parameters: Json
    schedules: list[StoredSchedule]


class Reader(Protocol):
    def artifacts(self, kind: str, prefix: str, part: str = "") -> AsyncIterator[list[Stored]]:
        """Pages of those whose key begins with `prefix` and holds `part`, in the order of their keys."""

    async def artifacts_ending(self, kind: str, prefix: str, endings: Sequence[str]) -> list[Stored]:
        """The endings are all of one length."""

    async def artifacts_at(self, keys: Sequence[str]) -> list[Stored]: ...

    async def variables(self, names: Sequence[str]) -> Json: ...
    async def flow_run(self, flow_run_id: str) -> StoredFlowRun | None: ...
    async def failed_flow_runs(self, flow: str, since: datetime) -> list[StoredFlowRun]:
        """Only those of deployments, oldest first."""

    async def deployments(self, flow: str) -> list[StoredDeployment]: ...
