"""Locks that hold across processes and machines, and that a dead holder loses at once.

A claim is a Prefect variable, because of several racing writes of one name only one succeeds. Prefect's
concurrency limits would keep a dead holder's slot for five minutes, and end a healthy run when the
server restarts.
"""

import asyncio
import contextlib
import functools
import hashlib
import itertools
import random
import time
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, replace
from uuid import UUID

import httpx
from prefect.client.schemas.actions import VariableCreate
from prefect.client.schemas.objects import Variable
from prefect.context import SettingsContext, get_settings_context
from prefect.exceptions import ObjectAlreadyExists, ObjectNotFound, PrefectHTTPStatusError
from prefect.states import Crashed
from pydantic import BaseModel

from editdesk.tasks.attempt import GRACE_SECONDS, TAG, Attempt, life_of
from editdesk.tasks.grouped import Grouped

_PAGE = 200
_DELETES = 10


class Holder(BaseModel):
    format: int = 1
    flow_run_id: UUID
    run_count: int
    key: str | None = None


@dataclass(frozen=True)
class Claim:
    id: UUID
    contested: bool
    """Whether another attempt held it a moment ago, whose last call may still be on its way."""
    displaced_key: str | None = None


class Claims:
    def __init__(self, attempt: Attempt, sites_at_once: int) -> None:
        self._attempt, self._client = attempt, attempt.client
        self._slots_in_use: set[int] = set()
        self._silent_since: dict[object, float] = {}
        self.is_held = Grouped(self._still_held, spacing=min(0.3, 0.002 * (sites_at_once - 1)))

    @contextlib.asynccontextmanager
    async def site(self, site: str, key: str, on_wait: Callable[[], None]) -> AsyncIterator[Claim]:
        name = f"site-{hashlib.sha256(site.encode()).hexdigest()[:16]}"
        if (claim := await self._take(name, key)) is None:
            on_wait()
            claim = await self._wait_for(name, key, longest_pause=2)
        async with self._releasing(claim):
            yield claim

    @contextlib.asynccontextmanager
    async def spending(self) -> AsyncIterator[None]:
        claim = await self._take("spending") or await self._wait_for("spending", None, longest_pause=0.5)
        async with self._releasing(claim):
            yield

    @contextlib.asynccontextmanager
    async def slot(self, limit: int, on_wait: Callable[[], None]) -> AsyncIterator[None]:
        """One of `limit` places for a working session."""
        for tries in itertools.count():
            for number in range(limit):
                if number in self._slots_in_use:
                    continue
                self._slots_in_use.add(number)
                try:
                    if claim := await self._take(f"slot-{number}"):
                        async with self._releasing(claim):
                            yield
                        return
                finally:
                    self._slots_in_use.discard(number)
            if tries == 0:
                on_wait()
            await asyncio.sleep(random.uniform(1, 2))

    async def _wait_for(self, name: str, key: str | None, longest_pause: float) -> Claim:
        pause = 0.1
        while True:
            await asyncio.sleep(random.uniform(0.5, 1) * pause)
            if claim := await self._take(name, key):
                return replace(claim, contested=True)
            pause = min(pause * 2, longest_pause)

    async def _take(self, name: str, key: str | None = None) -> Claim | None:
        flow_run, name, contested = self._attempt.flow_run, f"editdesk-{name}", False
        displaced_key = None
        me = Holder(flow_run_id=flow_run.id, run_count=flow_run.run_count, key=key)
        wanted = VariableCreate(name=name, value=me.model_dump(mode="json"), tags=[TAG])
        async with self._attempt.calls:
            while True:
                with contextlib.suppress(ObjectAlreadyExists):
                    return Claim((await self._client.create_variable(wanted)).id, contested, displaced_key)
                if variable := await self._client.read_variable_by_name(name):
                    # Our own, if the client repeated a write whose reply was lost.
                    if Holder.model_validate(variable.value) == me:
                        return Claim(variable.id, contested, displaced_key)
                    if not await self._may_displace(variable, key):
                        return None
                    await self._delete(variable.id)
                    displaced_key = Holder.model_validate(variable.value).key
                contested = True

    async def _may_displace(self, variable: Variable, key: str | None) -> bool:
        holder = Holder.model_validate(variable.value)
        try:
            flow_run = await self._client.read_flow_run(holder.flow_run_id)
        except ObjectNotFound:
            return True
        if flow_run.run_count != holder.run_count:
            return True
        # A silence may be the server's own, so the holder gets time to beat again once it has been noticed.
        beat = (variable.id, flow_run.labels.get("editdesk.beat"))
        if life_of(flow_run) == "dead":
            self._silent_since.setdefault(beat, time.monotonic())
        waited = time.monotonic() - self._silent_since.get(beat, time.monotonic())
        life = life_of(flow_run, trust_silence=waited > GRACE_SECONDS)
        # No worker watches over a run from the command line, so it would stay Running for ever.
        if life == "dead" and not flow_run.deployment_id and flow_run.state and flow_run.state.is_running():
            await self._client.set_flow_run_state(flow_run.id, Crashed(message="Its process died."))
        # The same run may take its own place: if the holder is alive after all, its fence stops it.
        return life == "dead" or (life == "unproven" and key is not None and holder.key == key)

    @contextlib.asynccontextmanager
    async def _releasing(self, claim: Claim) -> AsyncIterator[None]:
        try:
            yield
        finally:
            # One that is left behind lapses with its flow run.
            with contextlib.suppress(httpx.HTTPError, TimeoutError):
                async with self._attempt.calls, asyncio.timeout(10):
                    await self._delete(claim.id)

    async def _delete(self, variable_id: UUID) -> None:
        """By id and not by name, so that it cannot take away a successor's claim."""
        for tries_left in reversed(range(_DELETES)):
            try:
                # SQLite refuses a delete that meets another write, and the client would sleep for seconds.
                with self._without_retries.model_copy() if tries_left else contextlib.nullcontext():
                    await self._client.request("DELETE", "/variables/{id}", path_params={"id": variable_id})
                return
            except httpx.HTTPError as error:
                if isinstance(error, PrefectHTTPStatusError) and error.response.status_code == 404:
                    return
                if not tries_left:
                    raise
                await asyncio.sleep(random.uniform(0.02, 0.1))

    @functools.cached_property
    def _without_retries(self) -> SettingsContext:
        context = get_settings_context()
        client = context.settings.client.model_copy(update={"max_retries": 0})
        return SettingsContext(
            profile=context.profile, settings=context.settings.model_copy(update={"client": client})
        )

    async def _still_held(self, claims: list[Claim]) -> dict[Claim, bool]:
        async def existing(ids: list[str]) -> list[str]:
            body = {"variables": {"id": {"any_": ids}}, "limit": _PAGE}
            reply = await self._client.request("POST", "/variables/filter", json=body)
            return [variable["id"] for variable in reply.json()]

        ids = [str(claim.id) for claim in claims]
        pages = asyncio.gather(*(existing(ids[start : start + _PAGE]) for start in range(0, len(ids), _PAGE)))
        found, _ = await asyncio.gather(pages, self._attempt.look())
        held = {variable_id for page in found for variable_id in page}
        return {claim: str(claim.id) in held and self._attempt.stop != "outlived" for claim in claims}
