"""Notices runs whose process or worker has died, and has them resumed a bounded number of times.

Every worker runs one. A Prefect automation could do the first half, but it has no bound, fires twice
for one death, and cannot stop the session of a run that it gives up on.
"""

import asyncio
import contextlib
import logging
import time

import httpx
from prefect.client.orchestration import PrefectClient
from prefect.client.schemas.filters import FlowFilter, FlowRunFilter, WorkPoolFilter
from prefect.client.schemas.objects import FlowRun, State, StateType
from prefect.exceptions import ObjectNotFound, PrefectHTTPStatusError
from prefect.states import Cancelled, Crashed, Scheduled

from editdesk.deployments.definitions import RESUMED_FLOWS
from editdesk.deployments.worker.idle import IdleCheck
from editdesk.deployments.worker.stranded import Stranded
from editdesk.engine.notifications import notify
from editdesk.errors import EditdeskError
from editdesk.history.record import now
from editdesk.policy.config import Config
from editdesk.runtime.liveness import GRACE_SECONDS, life_of
from editdesk.runtime.undocumented.api import having

RESUMES = 3
_ROUND_SECONDS = 5
_START_SECONDS = 120

log = logging.getLogger("editdesk")


class Watchdog:
    def __init__(self, client: PrefectClient, config: Config, pool: str) -> None:
        self.config = config
        self._client = client
        self._pool = pool
        self.stranded = Stranded(client)

    async def keep_watch(self, idle: IdleCheck) -> None:
        # Stopping a session can take two minutes, which must not delay another run's resumption.
        await asyncio.gather(self._keep_tending(idle), self._keep_sweeping(idle))

    async def _keep_sweeping(self, idle: IdleCheck) -> None:
        async for _ in idle.rounds(_ROUND_SECONDS):
            with contextlib.suppress(httpx.HTTPError, ObjectNotFound, EditdeskError):
                await self.stranded.sweep(self.config)

    async def _keep_tending(self, idle: IdleCheck) -> None:
        in_touch_since = time.monotonic()
        async for _ in idle.rounds(_ROUND_SECONDS):
            try:
                async with asyncio.timeout(10):
                    runs = await self.unsettled_runs()
                for flow_run in runs:
                    await self.tend(flow_run, trust_silence=time.monotonic() - in_touch_since > GRACE_SECONDS)
            except (httpx.HTTPError, TimeoutError, ObjectNotFound):
                in_touch_since = time.monotonic()

    async def unsettled_runs(self) -> list[FlowRun]:
        kinds = [StateType.PENDING, StateType.RUNNING, StateType.CANCELLING]
        unsettled = {"operator": "or_", "type": {"any_": kinds}} | having(name="Crashed")
        return await self._client.read_flow_runs(
            flow_filter=FlowFilter.model_validate({"name": {"any_": [flow.name for flow in RESUMED_FLOWS]}}),
            work_pool_filter=WorkPoolFilter.model_validate(having(name=self._pool)),
            flow_run_filter=FlowRunFilter.model_validate({"state": unsettled}),
        )

    async def tend(self, flow_run: FlowRun, *, trust_silence: bool = True) -> None:
        state = flow_run.state
        if state is None or life_of(flow_run, trust_silence=trust_silence) != "dead":
            return
        if state.is_pending() and (now() - state.timestamp).total_seconds() < _START_SECONDS:
            return
        if not await self._is_ours_to_handle(flow_run, state):
            return
        if state.is_cancelling():
            await self.stranded.close_runs_of(self.config, flow_run, "It was cancelled after it had died.")
            news = "It was cancelled after its process had died. Retry resumes it."
            await self._set(flow_run, Cancelled(message=news))
            return
        inputs = await self._client.filter_flow_run_input(flow_run.id, "editdesk-", 200, set())
        deaths = len({entry.key.split("-")[1] for entry in inputs})
        if deaths <= RESUMES:
            news = f"It crashed, and is resumed ({deaths} of {RESUMES})."
            await self._set(flow_run, Scheduled(name="Resuming", message=news))
        else:
            news = f"It crashed {deaths} times, and is not resumed again. Find the cause, then press Retry."
            await self.stranded.close_runs_of(self.config, flow_run, news)
            await self._set(flow_run, Crashed(name="Abandoned", message=news))
        log.warning("%s: %s", flow_run.name, news)
        if problem := await notify(self.config, f"{flow_run.name}: crashed", news):
            log.warning("%s", problem)

    async def _is_ours_to_handle(self, flow_run: FlowRun, state: State) -> bool:
        """Only the watchdog that creates this input acts. Its key changes with time, in case it dies."""
        period = int((now() - state.timestamp).total_seconds() // (2 * _START_SECONDS))
        try:
            await self._client.create_flow_run_input(flow_run.id, f"editdesk-{state.id.hex}-{period}", "true")
        except PrefectHTTPStatusError as error:
            if error.response.status_code == 409:
                return False
            raise
        return (await self._client.read_flow_run(flow_run.id)).state_id == flow_run.state_id

    async def _set(self, flow_run: FlowRun, state: State) -> None:
        await self._client.set_flow_run_state(flow_run.id, state, force=True)
