"""Every use of Prefect beyond its documented API. An upgrade of Prefect starts with a look at this file,
and at `policy/cron.py`, which needs Prefect's cron parser without the rest of Prefect.

Prefect is imported inside the functions, since commands load this module before they have set it up.
"""

import abc
import contextlib
import logging
import sys
from collections.abc import Callable
from datetime import datetime
from typing import TYPE_CHECKING, Any
from uuid import UUID

import httpx
from tenacity import AsyncRetrying, stop_after_attempt, wait_random

from editdesk.errors import EditdeskError

if TYPE_CHECKING:
    from fastapi import FastAPI
    from prefect.client.orchestration import PrefectClient
    from prefect.context import SettingsContext
    from prefect.workers.process import ProcessWorker

_FLUSH_SECONDS = 30
_PAGE = 200


async def query(client: "PrefectClient", kind: str, **body: Any) -> list[Any]:
    """A filter's answer as plain JSON. Prefect's own models would double the cost of reading records."""
    path: Any = f"/{kind}/filter"
    return list((await client.request("POST", path, json=body)).json())


async def query_all(client: "PrefectClient", kind: str, **body: Any) -> list[Any]:
    found: list[Any] = []
    while len(page := await query(client, kind, **body, limit=_PAGE, offset=len(found))) == _PAGE:
        found += page
    return found + page


async def delete_variable(client: "PrefectClient", variable_id: UUID) -> None:
    """By id and not by name, so that it cannot take away a successor's claim."""

    async def delete() -> None:
        try:
            await client.request("DELETE", "/variables/{id}", path_params={"id": variable_id})
        except httpx.HTTPStatusError as error:
            if error.response.status_code != 404:
                raise

    # SQLite refuses a delete that meets another write, and the client's own retry would sleep for seconds.
    with contextlib.suppress(httpx.HTTPError), _without_retries():
        quickly = AsyncRetrying(stop=stop_after_attempt(9), wait=wait_random(0.02, 0.1), reraise=True)
        return await quickly(delete)
    return await delete()


def _without_retries() -> "SettingsContext":
    from prefect.context import SettingsContext, get_settings_context

    context = get_settings_context()
    client = context.settings.client.model_copy(update={"max_retries": 0})
    settings = context.settings.model_copy(update={"client": client})
    return SettingsContext(profile=context.profile, settings=settings)


async def next_time(schedule: Any, after: datetime) -> datetime | None:
    """By the server's own rules, which the client's schedules lack."""
    from prefect.server.schemas import schedules

    kind = getattr(schedules, type(schedule).__name__)
    times: list[datetime] = await kind.model_validate(schedule.model_dump()).get_dates(n=1, start=after)
    return times[0] if times else None


def send_what_is_queued() -> None:
    """Prefect sends logs and task states in the background, and they need the server to be there."""
    if "prefect.flow_engine" in sys.modules:
        from prefect.events.worker import EventsWorker
        from prefect.logging.handlers import APILogWorker

        for queue in (APILogWorker, EventsWorker):
            queue.drain_all(timeout=_FLUSH_SECONDS)


def trim_task_logs() -> None:
    """Drops the traceback of our own errors, and the line that each finished task would add."""

    def is_worth_reading(entry: logging.LogRecord) -> bool:
        if entry.exc_info and isinstance(entry.exc_info[1], EditdeskError):
            entry.exc_info = None
        return not entry.getMessage().startswith("Finished in state Completed")

    logging.getLogger("prefect.task_runs").addFilter(is_worth_reading)


def server_app(*, lasting: bool) -> "FastAPI":
    from prefect.server.api.server import create_app

    return create_app(ephemeral=not lasting, final=True)


def patient_worker(pool: str, name: str, limit: int, is_closing: Callable[[], bool]) -> "ProcessWorker":
    """A process worker that outlasts an absent server, and takes no new run once it is closing."""
    from prefect.workers.process import ProcessWorker

    # Naming ABC keeps Prefect from registering this class in place of its own process worker.
    class Worker(ProcessWorker, abc.ABC):
        async def get_and_submit_flow_runs(self) -> list[Any]:
            with contextlib.suppress(httpx.HTTPError):
                return [] if is_closing() else await super().get_and_submit_flow_runs()
            return []

    return Worker(pool, name=name, limit=limit)
