"""Keeps a process in touch with its own flow run: it beats, and it learns when to pause or stop.

Prefect runs a flow at least once, and marking a run Crashed does not stop its process. So the process
reads its flow run again and again, and leaves when another process has taken its place.
"""

import asyncio
import contextlib
import signal
import threading
import time
from collections.abc import AsyncIterator, Iterator
from uuid import UUID

import httpx
import prefect.runtime
from prefect import get_client
from prefect.client.orchestration import PrefectClient
from prefect.client.schemas.filters import FlowRunFilter
from prefect.client.schemas.objects import FlowRun, StateType
from prefect.exceptions import ObjectNotFound

from editdesk.engine.launch import Launch
from editdesk.history.record import now
from editdesk.runtime.liveness import BEAT, PROCESS, identity, will_go_on

_BEAT_SECONDS = 15
_LOOK_SECONDS = 2
_CANCELLED = (StateType.CANCELLING, StateType.CANCELLED)


async def read_flow_run(client: PrefectClient, flow_run_id: UUID | str) -> FlowRun | None:
    try:
        return await client.read_flow_run(UUID(str(flow_run_id)))
    except ObjectNotFound:
        return None


class OwnFlowRun:
    def __init__(self, client: PrefectClient, flow_run: FlowRun) -> None:
        self.client = client
        self.flow_run = flow_run
        due = flow_run.expected_start_time or now()
        self.launch = Launch(
            flow_run.id,
            due=due,
            started_at=flow_run.start_time or now(),
            # A suspended flow run comes back with the same count, but with the first process's label.
            is_first=flow_run.run_count == 1 and PROCESS not in flow_run.labels,
            is_scheduled=flow_run.auto_scheduled,
            is_immediate=abs(due - (flow_run.created or due)).total_seconds() < 30,
        )
        self.calls = asyncio.Lock()
        self._identity = identity(flow_run)
        self._signalled = asyncio.Event()

    @classmethod
    @contextlib.asynccontextmanager
    async def living(cls) -> AsyncIterator["OwnFlowRun"]:
        """Beats and looks for as long as the block lasts. It must be entered inside a flow."""
        client = get_client()
        own = cls(client, await client.read_flow_run(UUID(prefect.runtime.flow_run.id)))
        await own._beat()
        watching = asyncio.create_task(own._keep_watch())
        try:
            yield own
        finally:
            watching.cancel()

    async def look(self) -> None:
        current = await read_flow_run(self.client, self.flow_run.id)
        launch = self.launch
        is_ours = current and current.run_count == self.flow_run.run_count
        if current and not (is_ours and current.labels.get(PROCESS) == self._identity):
            launch.halt("outlived")
        elif current is None or current.state_type in _CANCELLED:
            launch.halt("cancelled")
        elif current.state_type in (StateType.COMPLETED, StateType.FAILED):
            launch.halt("ended")
        elif current.state_type == StateType.PAUSED:
            launch.set_pause("suspended" if current.state_name == "Suspended" else "paused")
        elif current.state_type == StateType.RUNNING:
            launch.set_pause(None)
        else:
            launch.halt("outlived")

    async def is_under_way(self, flow_run_id: str) -> bool:
        other = await read_flow_run(self.client, flow_run_id)
        return other is not None and other.state_type not in _CANCELLED and will_go_on(other)

    async def has_successor(self) -> bool:
        own = self.flow_run
        due = self.launch.due
        since_then = {
            "deployment_id": {"any_": [own.deployment_id]},
            "expected_start_time": {"after_": due, "before_": now()},
            "state": {"type": {"not_any_": list(_CANCELLED)}},
        }
        others = await self.client.read_flow_runs(flow_run_filter=FlowRunFilter.model_validate(since_then))
        later = (other for other in others if (other.expected_start_time or due) > due)
        return any(other.auto_scheduled and other.parameters == own.parameters for other in later)

    async def _keep_watch(self) -> None:
        beaten_at = time.monotonic()
        while True:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._signalled.wait(), _LOOK_SECONDS)
            signalled = self._signalled.is_set()
            self._signalled.clear()
            # The client's own backing off could outlast the silence that counts as death.
            with contextlib.suppress(TimeoutError, httpx.HTTPError, ObjectNotFound):
                async with asyncio.timeout(3 if signalled else _BEAT_SECONDS):
                    await self.look()
                    if self.launch.stop != "outlived" and time.monotonic() - beaten_at > _BEAT_SECONDS:
                        await self._beat()
                        beaten_at = time.monotonic()
            if signalled:
                # Under a worker a signal means that the worker is going down. Anywhere else a person sent it.
                self.launch.halt("restarting" if self.flow_run.deployment_id else "cancelled")

    async def _beat(self) -> None:
        beat = now().isoformat(timespec="seconds")
        await self.client.update_flow_run_labels(self.flow_run.id, {BEAT: beat, PROCESS: self._identity})

    @contextlib.contextmanager
    def catching_signals(self) -> Iterator[None]:
        """The usual handlers raise wherever the code happens to be, which leaves no way to stop a session."""
        loop = asyncio.get_running_loop()

        def caught(number: int, _: object) -> None:
            if number == signal.SIGINT:
                signal.signal(number, signal.SIG_DFL)  # A second Ctrl-C does not wait.
            loop.call_soon_threadsafe(self._signalled.set)

        is_main = threading.current_thread() is threading.main_thread()
        numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP) if is_main else ()
        # A hangup that is ignored, as under nohup, stays ignored.
        wanted = [n for n in numbers if n != signal.SIGHUP or signal.getsignal(n) != signal.SIG_IGN]
        handlers = {number: signal.signal(number, caught) for number in wanted}
        try:
            yield
        finally:
            for number, handler in handlers.items():
                signal.signal(number, handler)
