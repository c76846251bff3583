"""One flow run around any number of sites: opens what they share, and turns their records into its state."""

import asyncio
import contextlib
from collections.abc import Mapping, Sequence
from typing import Any
from uuid import UUID

import prefect.runtime
from prefect import get_client
from prefect.client.schemas.objects import State
from prefect.exceptions import Abort, ObjectNotFound
from prefect.logging import get_run_logger
from prefect.states import Failed, Scheduled

from editdesk import events
from editdesk.agents.service import connect
from editdesk.engine.attempt import Attempt
from editdesk.engine.batch import Batch
from editdesk.engine.notifications import notify
from editdesk.engine.ports import Ports, Unreachable
from editdesk.engine.run import Steps
from editdesk.engine.takeover import notice_earlier_life
from editdesk.errors import EditdeskError
from editdesk.history.record import RunRecord
from editdesk.history.records import Listener
from editdesk.history.summary import run_name
from editdesk.policy.config import Config
from editdesk.policy.config_file import load_config
from editdesk.policy.request import Request
from editdesk.redaction import one_line
from editdesk.runtime.drafts.reviews import ServerReviews
from editdesk.runtime.drafts.store import DraftStore
from editdesk.runtime.flow_run import OwnFlowRun
from editdesk.runtime.listening import logging_to_prefect
from editdesk.runtime.liveness import TAG
from editdesk.runtime.locks import VariableLocks
from editdesk.runtime.names import NOT_STARTED
from editdesk.runtime.records import RecordStore
from editdesk.runtime.states import state_of
from editdesk.runtime.steps import FEW_SITES


async def name_own_run(*parts: str) -> None:
    name = " · ".join(one_line(part, 100) for part in parts)
    await get_client().update_flow_run(UUID(prefect.runtime.flow_run.id), name=name)


async def run_sites(steps: Steps, sites: Sequence[str], parameters: Mapping[str, Any]) -> State:
    """`parameters` are the flow's own, of which those that a Request has are used."""
    config = None
    try:
        config = load_config()
        chosen = config.chosen(sites)
        request = Request.of(**parameters)
        return await _run_sites(steps, config, chosen, request, logging_to_prefect())
    except EditdeskError as error:
        get_run_logger().error("%s", error)
        if config:
            await notify(config, f"{one_line(', '.join(sites)) or 'all sites'}: failed", str(error))
        return Failed(message=f"{NOT_STARTED}{error}")


async def _run_sites(
    steps: Steps, config: Config, sites: Sequence[str], request: Request, listen: Listener
) -> State:
    queue = iter(sites)
    at_once = min(len(sites), config.limits.sessions)
    records = dict.fromkeys(sites)

    def hear(record: RunRecord, event: events.Event) -> None:
        if len(sites) == 1:
            namer.hear(record)
        listen(record, event)

    async def take_turns() -> None:
        for site in queue:
            if launch.stop is None:
                attempt = Attempt(batch, site, hear)
                records[site] = await attempt.make(steps)
                if records[site] and config.site(site).live_within is not None and launch.stop is None:
                    # The next site does not wait for this one's build.
                    pages.append(asyncio.create_task(attempt.wait_until_live()))

    async with connect(config, needs_key=False) as service, OwnFlowRun.living() as own:
        client = own.client
        launch = own.launch
        store = RecordStore(client, own.calls)
        locks = VariableLocks(client, own, at_once)
        ports = Ports(
            store, locks, DraftStore(client, own.calls), ServerReviews(client, own.calls), own, launch
        )
        await notice_earlier_life(service, config, request, launch)
        batch = Batch(config, sites, request, ports, service)
        subject = sites[0] if len(sites) == 1 else f"{len(sites)} sites"
        name = run_name(RunRecord(site=subject, key=batch.key, job=request.job, request=request.stated))
        tags = {*own.flow_run.tags, TAG, *(f"site:{site}" for site in sites if len(sites) <= FEW_SITES)}
        await client.update_flow_run(launch.flow_run_id, name=name, tags=sorted(tags))
        namer, pages = _Namer(own, name), list[asyncio.Task[RunRecord]]()
        with own.catching_signals():
            await asyncio.gather(*(take_turns() for _ in range(at_once)))
            records |= {record.site: record for record in await asyncio.gather(*pages)}
            await namer.finish()
            if len(sites) > 1 and any(record and record.awaits_review for record in records.values()):
                # One site's draft may have been decided while the others were still at work.
                with contextlib.suppress(Unreachable):
                    records |= {r.site: r for r in await store.of_flow_run(launch.flow_run_id) if r.review}
            if None in records.values():
                with contextlib.suppress(Unreachable):
                    await own.look()
            # Prefect would not let a paused flow run end.
            await launch.wait_while_paused()

    if launch.stop == "restarting" and not launch.pause:
        news = "Its worker was stopped. The next one goes on with it."
        await client.set_flow_run_state(own.flow_run.id, Scheduled(name="Resuming", message=news), force=True)
    if launch.stop not in (None, "cancelled"):
        raise Abort("The flow run's state is no longer this process's to set.")
    return state_of(list(records.values()), was_cancelled=launch.stop == "cancelled")


class _Namer:
    """Renames the flow run of one site as the run learns its topic."""

    def __init__(self, own: OwnFlowRun, name: str) -> None:
        self._own = own
        self._given = name
        self._wanted = name
        self._renaming: asyncio.Task[None] | None = None

    def hear(self, record: RunRecord) -> None:
        self._wanted = run_name(record) if record.request or record.base.id else self._wanted
        if self._renaming is None or self._renaming.done():
            self._renaming = asyncio.create_task(self._rename())

    async def finish(self) -> None:
        if self._renaming:
            await self._renaming

    async def _rename(self) -> None:
        while self._given != self._wanted:
            self._given = self._wanted
            with contextlib.suppress(Unreachable, ObjectNotFound, TimeoutError):
                async with self._own.calls, asyncio.timeout(10):
                    await self._own.client.update_flow_run(self._own.flow_run.id, name=self._given)
