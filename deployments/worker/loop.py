"""A process worker with its watchdog. When it is stopped, it hands its runs back for the next worker.

It also keeps the reviews and the totals current in the UI.
"""

import asyncio
import contextlib
import logging
import os
import signal
import socket
import sys
import time
from collections.abc import Awaitable, Callable
from pathlib import Path

import httpx
import psutil
from prefect import get_client
from prefect.client.orchestration import PrefectClient
from prefect.exceptions import ObjectNotFound

from editdesk.deployments.definitions import ensure_pool
from editdesk.deployments.worker.idle import IdleCheck
from editdesk.deployments.worker.totals import TotalsArtifact
from editdesk.deployments.worker.watchdog import Watchdog
from editdesk.drafts.folders import Folders
from editdesk.engine.notifications import notify
from editdesk.errors import EditdeskError, UsageError
from editdesk.policy.config import Config
from editdesk.policy.config_file import load_config
from editdesk.runtime.drafts.decisions import drafts_on
from editdesk.runtime.undocumented.api import patient_worker
from editdesk.runtime.undocumented.database import Database

_HANDBACK_SECONDS = 15
_TOTALS_SECONDS = 5
_REVIEWS_SECONDS = 15

log = logging.getLogger("editdesk")


async def work(
    config: Config, pool: str, each_second: Callable[[Config], Awaitable[None]] | None = None
) -> None:
    """Returns on SIGINT or SIGTERM, once its runs have handed themselves back for the next worker."""
    # The pool's command is `python3`, which must be the one that has editdesk.
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ.get('PATH', os.defpath)}"
    closing = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, closing.set)
    async with get_client() as client:
        await ensure_pool(client, pool)
        name = f"editdesk {socket.gethostname()} {os.getpid()}"
        # The limit leaves room for a report beside the sessions.
        idle = IdleCheck(Database.of_own_server())
        limit = config.limits.sessions + 2
        worker = patient_worker(pool, name, limit, lambda: not closing.is_set() and idle.should_poll())
        watchdog = Watchdog(client, config, pool)

        async def follow_config() -> None:
            seen: int | None = -1  # The file may have changed since `config` was read.
            while True:
                await asyncio.sleep(1)
                try:
                    is_touched = seen != (seen := _stamp(config.path))
                    if is_touched and (current := load_config(config.path)) != watchdog.config:
                        watchdog.config = current
                except EditdeskError as error:
                    log.warning("Runs will fail until this is fixed: %s", error)
                    await notify(watchdog.config, "sites.toml cannot be read", str(error))
                if each_second:
                    await each_second(watchdog.config)

        jobs = [
            worker.start(printer=lambda _: None),
            watchdog.keep_watch(idle),
            follow_config(),
            closing.wait(),
            keep_reviews(client, idle, lambda: watchdog.config),
            keep_totals(client, idle),
        ]
        tasks = [asyncio.create_task(job) for job in jobs]
        try:
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        finally:
            closing.set()
            await _hand_back_runs()
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks, timeout=10)
        if error := done.pop().exception():
            raise EditdeskError(f"The worker stopped: {error!r}. Start it again.") from error


async def _hand_back_runs() -> None:
    asked: set[psutil.Process] = set()
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(_HANDBACK_SECONDS):
            while flows := _flow_processes():
                for process in set(flows) - asked:
                    with contextlib.suppress(psutil.Error):
                        process.terminate()
                asked.update(flows)
                await asyncio.sleep(0.2)
    for process in _flow_processes():
        with contextlib.suppress(psutil.Error):
            process.kill()


def _flow_processes() -> list[psutil.Process]:
    found = []
    for child in psutil.Process().children():
        with contextlib.suppress(psutil.Error):
            if any(part.startswith("prefect.") for part in child.cmdline()):
                found.append(child)
    return found


def _stamp(path: Path) -> int | None:
    return path.stat().st_mtime_ns if path.exists() else None


async def keep_totals(client: PrefectClient, idle: IdleCheck) -> None:
    totals = TotalsArtifact(client)
    async for _ in idle.rounds(_TOTALS_SECONDS):
        with contextlib.suppress(httpx.HTTPError, ObjectNotFound, EditdeskError):
            await totals.refresh()


async def keep_reviews(client: PrefectClient, idle: IdleCheck, current: Callable[[], Config]) -> None:
    said = set[str]()
    edits = _Edits()
    async for _ in idle.rounds(_REVIEWS_SECONDS, 300, lambda: asyncio.to_thread(edits.look, current())):
        problems: list[str] = []
        edits.forget()  # What has changed may be that there is a new draft.
        with contextlib.suppress(httpx.HTTPError, ObjectNotFound):
            await drafts_on(client, current()).sweep(problems.append)
            for problem in set(problems) - said:
                log.warning("%s", problem)
                await notify(current(), "a draft needs a look", problem)
            said = set(problems)


class _Edits:
    """Notices when a person edits a waiting draft or the config."""

    def __init__(self) -> None:
        self._folders: list[Path] = []
        self._next_search_at = 0.0

    def look(self, config: Config) -> list[object]:
        # Among thousands of decided drafts, the search for one that was opened again is made less often.
        if (begun_at := time.monotonic()) >= self._next_search_at:
            self._folders = [draft.folder for draft in Folders(config).open()]
            self._next_search_at = begun_at + min(60, 1000 * (time.monotonic() - begun_at))
        found: list[object] = [config]
        for folder in self._folders:
            with contextlib.suppress(UsageError, OSError):  # The sweep tells of a draft that cannot be read.
                found.append(Folders(config).read(folder))
        return found

    def forget(self) -> None:
        self._next_search_at = 0
