"""Locks that hold across processes and machines, and that a dead holder loses at once.

A lock is a Prefect variable, because of several racing writes of one name only one succeeds. Prefect's
concurrency limits would keep a dead holder's slot for five minutes, and end a healthy run when the
server restarts.
"""

import asyncio
import contextlib
import time
from collections.abc import Sequence
from datetime import datetime, timedelta
from uuid import UUID, uuid4

import httpx
from prefect.client.orchestration import PrefectClient
from prefect.client.schemas.actions import VariableCreate
from prefect.client.schemas.objects import StateType
from prefect.exceptions import ObjectAlreadyExists
from prefect.states import Crashed
from pydantic import BaseModel

from editdesk.history.record import now
from editdesk.locks import Lock
from editdesk.runtime.flow_run import OwnFlowRun, read_flow_run
from editdesk.runtime.liveness import BEAT, GRACE_SECONDS, TAG, life_of
from editdesk.runtime.names import LOCK_PREFIX
from editdesk.runtime.undocumented.api import delete_variable, query_among
from editdesk.waiting import SharedAnswer

_LEASE = timedelta(seconds=150)
"""How long a lock lasts if its holder is no flow run. That is time enough to stop a session."""


class Holder(BaseModel):
    format: int = 1
    flow_run_id: UUID = UUID(int=0)
    run_count: int = 0
    key: str | None = None
    process: UUID | None = None
    until: datetime | None = None


class VariableLocks:
    def __init__(self, client: PrefectClient, own: OwnFlowRun | None = None, sites: int = 1) -> None:
        """The more `sites` work at once, the longer a check of their locks waits to serve many of them."""
        self._client = client
        self._own = own
        self._calls = own.calls if own else asyncio.Lock()
        self._process = uuid4()
        self._silent_since: dict[object, float] = {}
        self._asked_about: list[UUID] = []
        self._standing = SharedAnswer(self._read_standing, spacing=min(0.3, 0.002 * (sites - 1)))

    async def take(self, name: str, key: str | None = None) -> Lock | None:
        me = Holder(key=key, process=self._process, until=now() + _LEASE)
        if own := self._own and self._own.flow_run:
            me = Holder(flow_run_id=own.id, run_count=own.run_count, key=key, process=self._process)
        wanted = VariableCreate(name=LOCK_PREFIX + name, value=me.model_dump(mode="json"), tags=[TAG])
        contested = False
        displaced_key = None
        async with self._calls:
            while True:
                with contextlib.suppress(ObjectAlreadyExists):
                    return Lock((await self._client.create_variable(wanted)).id, contested, displaced_key)
                if variable := await self._client.read_variable_by_name(wanted.name):
                    holder = Holder.model_validate(variable.value)
                    # It is our own if the client repeated a write whose reply was lost.
                    if holder == me:
                        return Lock(variable.id, contested, displaced_key)
                    if not await self._has_lapsed(holder, key):
                        return None
                    await delete_variable(self._client, variable.id)
                    displaced_key = holder.key
                contested = True

    async def holder(self, name: str) -> str | None:
        async with self._calls:
            variable = await self._client.read_variable_by_name(LOCK_PREFIX + name)
            holder = Holder.model_validate(variable.value) if variable else None
            return None if holder is None or await self._has_lapsed(holder, None) else holder.key or ""

    async def is_held(self, lock: Lock) -> bool:
        """The answer is newer than the question, and so is what the launch knows of its flow run."""
        self._asked_about.append(lock.id)
        try:
            return lock.id in await self._standing.get(time.monotonic())
        finally:
            self._asked_about.remove(lock.id)

    async def release(self, lock: Lock) -> None:
        # A lock that cannot be released lapses with its flow run.
        with contextlib.suppress(httpx.HTTPError, TimeoutError):
            async with self._calls, asyncio.timeout(10):
                await delete_variable(self._client, lock.id)

    async def holders(self, names: Sequence[str]) -> dict[str, Holder]:
        """Dead holders too."""
        found = await query_among(self._client, "variables", "name", [LOCK_PREFIX + name for name in names])
        return {v["name"].removeprefix(LOCK_PREFIX): Holder.model_validate(v["value"]) for v in found}

    async def _read_standing(self) -> set[UUID]:
        looking = self._own.look() if self._own else asyncio.sleep(0)
        ids = [*map(str, self._asked_about)]
        found, _ = await asyncio.gather(query_among(self._client, "variables", "id", ids), looking)
        return {UUID(variable["id"]) for variable in found}

    async def _has_lapsed(self, holder: Holder, key: str | None) -> bool:
        if holder.until:
            return holder.until < now()
        flow_run = await read_flow_run(self._client, holder.flow_run_id)
        if flow_run is None or flow_run.run_count != holder.run_count:
            return True
        if self._own and flow_run.id == self._own.flow_run.id:
            return holder.process != self._process  # The holder is from before the flow run was suspended.
        # A silence may be the server's own, so the holder gets time to beat again once it has been noticed.
        beat = (flow_run.id, flow_run.labels.get(BEAT))
        if life_of(flow_run) == "dead":
            self._silent_since.setdefault(beat, time.monotonic())
        waited = time.monotonic() - self._silent_since.get(beat, time.monotonic())
        life = life_of(flow_run, trust_silence=waited > GRACE_SECONDS)
        # No worker watches over a run from the command line, so it would stay Running for ever.
        if life == "dead" and not flow_run.deployment_id and flow_run.state_type == StateType.RUNNING:
            await self._client.set_flow_run_state(flow_run.id, Crashed(message="Its process died."))
        # A run may take its own place: if the holder is alive after all, its fence stops it.
        return life == "dead" or (life == "unproven" and key is not None and holder.key == key)
