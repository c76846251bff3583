"""A process worker with its watchdog. When it is stopped, it hands its runs back for the next worker."""

import asyncio
import contextlib
import logging
import os
import signal
import socket
import sys
from collections.abc import Awaitable, Callable
from pathlib import Path

import psutil
from prefect import get_client

from editdesk.deployments.definitions import ensure_pool
from editdesk.deployments.worker.idle import IdleCheck
from editdesk.deployments.worker.upkeep import keep_reviews, keep_totals
from editdesk.deployments.worker.watchdog import Watchdog
from editdesk.engine.notifications import notify
from editdesk.errors import EditdeskError
from editdesk.policy.config import Config
from editdesk.policy.config_file import load_config
from editdesk.runtime.undocumented.api import patient_worker
from editdesk.runtime.undocumented.database import Database

_HANDBACK_SECONDS = 15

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
