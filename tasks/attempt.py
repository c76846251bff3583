"""One process's try at a flow run: how it shows that it is alive, and how it learns that it must stop.

Prefect runs a flow at least once, and marking a run Crashed does not stop its process. So an attempt
reads its own flow run, and a higher `run_count` there means that a newer attempt has taken its place.
"""

import asyncio
import contextlib
import signal
import socket
import threading
import time
from collections.abc import AsyncIterator, Callable, Iterator
from datetime import datetime
from pathlib import Path
from typing import Literal

import httpx
import psutil
from prefect.client.orchestration import PrefectClient
from prefect.client.schemas.objects import FlowRun, StateType
from prefect.exceptions import ObjectNotFound

from editdesk.history.record import now

TAG = "editdesk"
SILENCE_SECONDS = 90
"""How long a process on another machine may go without a beat before it counts as dead."""
GRACE_SECONDS = 40
"""After the server was away, live runs need this long to beat again."""
_BEAT_SECONDS = 15
_LOOK_SECONDS = 2
_CANCELLED = (StateType.CANCELLING, StateType.CANCELLED)

Stop = Literal["cancelled", "restarting", "outlived"]
Life = Literal["alive", "dead", "unproven"]


class Attempt:
    def __init__(self, client: PrefectClient, flow_run: FlowRun) -> None:
        self.client = client
        self.flow_run = flow_run
        self.stop: Stop | None = None
        self.calls = asyncio.Lock()
        """Held around calls that each site makes: SQLite makes rival writers sleep, or answers them 503."""
        self._on_stop: Callable[[], None] = lambda: None
        self._signalled = asyncio.Event()

    @contextlib.asynccontextmanager
    async def living(self, on_stop: Callable[[], None]) -> AsyncIterator[None]:
        """Beats and listens for as long as the block lasts. `on_stop` is called once at most."""
        self._on_stop = on_stop
        await self._beat()
        keeping_watch = asyncio.create_task(self._keep_watch())
        try:
            with self._catching_signals():
                yield
        finally:
            keeping_watch.cancel()

    async def look(self) -> None:
        try:
            current = await self.client.read_flow_run(self.flow_run.id)
        except ObjectNotFound:
            return self.halt("cancelled")
        if current.run_count != self.flow_run.run_count:
            self.halt("outlived")
        elif current.state_type in _CANCELLED:
            self.halt("cancelled")
        elif current.state_type != StateType.RUNNING:
            self.halt("outlived")
        return None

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
                    if self.stop != "outlived" and time.monotonic() - beaten_at > _BEAT_SECONDS:
                        await self._beat()
                        beaten_at = time.monotonic()
            if signalled:
                # A worker that is going down wants its runs back later. Anywhere else it is a person.
                self.halt("restarting" if self.flow_run.deployment_id else "cancelled")

    async def _beat(self) -> None:
        process = psutil.Process()
        labels = {
            "editdesk.beat": now().isoformat(timespec="seconds"),
            "editdesk.process": f"{self.flow_run.run_count} {_machine()} {process.pid} {_birth(process)}",
        }
        await self.client.update_flow_run_labels(self.flow_run.id, dict(labels))

    def halt(self, reason: Stop) -> None:
        if self.stop is None:
            self.stop = reason
            self._on_stop()
        elif reason == "outlived" and self.stop == "restarting":
            self.stop = reason

    @contextlib.contextmanager
    def _catching_signals(self) -> Iterator[None]:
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


def life_of(flow_run: FlowRun, *, trust_silence: bool = True) -> Life:
    """Whether the flow run's current attempt still has a process. Only its own machine can be sure."""
    if flow_run.state is None or flow_run.state_type not in (StateType.RUNNING, StateType.CANCELLING):
        return "dead"
    last_sign = flow_run.state.timestamp
    match str(flow_run.labels.get("editdesk.process", "")).split():
        case [run_count, machine, pid, birth] if run_count == str(flow_run.run_count):
            if machine == _machine():
                return "alive" if _is_running(int(pid), birth) else "dead"
            last_sign = datetime.fromisoformat(str(flow_run.labels["editdesk.beat"]))
    is_silent = (now() - last_sign).total_seconds() > SILENCE_SECONDS
    return "dead" if is_silent and trust_silence else "unproven"


def _machine() -> str:
    """Containers can share a host name without sharing process ids."""
    namespace = Path("/proc/self/ns/pid")
    return f"{socket.gethostname()}/{namespace.stat().st_ino if namespace.exists() else 0}"


def _birth(process: psutil.Process) -> str:
    """Tells a process from a later one with its id. Counted from boot, since the clock can be set."""
    return f"{process.create_time() - psutil.boot_time():.2f}"


def _is_running(pid: int, birth: str) -> bool:
    try:
        process = psutil.Process(pid)
        return process.status() != psutil.STATUS_ZOMBIE and abs(float(_birth(process)) - float(birth)) < 3
    except psutil.Error:
        return False
