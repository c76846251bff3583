"""Every use of Prefect's code beyond its documented API.

Prefect is imported inside the functions, since commands load this module before they have set it up.
"""

import abc
import asyncio
import contextlib
import functools
import json
import logging
import sys
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from pathlib import Path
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
_MOST_DECISIONS = 16
PAGE = 200
_STRAY_FILES = ("prefect.toml", "pyproject.toml")


@functools.cache
def load_prefect() -> None:
    """Imports Prefect so that it takes no setting from the current folder, for which it has no switch."""
    # It reads those files once as it is imported, and again whenever it copies its settings.
    with contextlib.chdir(Path(__file__).parent):
        from prefect.settings import sources

    def read_unless_stray(path: Path) -> dict[str, Any]:
        return {} if str(path) in _STRAY_FILES else read(path)

    read = sources._read_toml_file
    vars(sources).update(_read_toml_file=read_unless_stray, _read_dotenv_file=lambda *_: {})


def having(**values: object) -> dict[str, Any]:
    """A filter for those whose fields have these values."""
    return {field: {"any_": [str(value)]} for field, value in values.items()}


async def query_json(client: "PrefectClient", kind: str, **body: Any) -> bytes:
    path: Any = f"/{kind}/filter"
    return (await client.request("POST", path, json=body)).content


async def query(client: "PrefectClient", kind: str, **body: Any) -> list[Any]:
    """A filter's answer as plain values. Prefect's own models would double the cost of reading records."""
    return list(json.loads(await query_json(client, kind, **body)))


async def query_all(client: "PrefectClient", kind: str, **body: Any) -> list[Any]:
    found: list[Any] = []
    while len(page := await query(client, kind, **body, limit=PAGE, offset=len(found))) == PAGE:
        found += page
    return found + page


async def query_among(client: "PrefectClient", kind: str, field: str, values: Sequence[str]) -> list[Any]:
    """Those whose `field` is one of `values`."""
    filters = ({field: {"any_": values[start : start + PAGE]}} for start in range(0, len(values), PAGE))
    pages = await asyncio.gather(*(query(client, kind, **{kind: f}) for f in filters))
    return [variable for page in pages for variable in page]


async def delete_variable(client: "PrefectClient", variable_id: UUID) -> None:
    """By id and not by name, so that it cannot take away a successor's lock."""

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


async def next_time(schedule: dict[str, Any], after: datetime) -> datetime | None:
    """By the server's own rules, which the client's schedules lack."""
    load_prefect()
    from prefect.server.schemas.schedules import SCHEDULE_TYPES
    from pydantic import TypeAdapter

    known: Any = TypeAdapter(SCHEDULE_TYPES).validate_python(schedule)
    times: list[datetime] = await known.get_dates(n=1, start=after)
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
    load_prefect()
    from prefect.server.api import background_workers
    from prefect.server.api.server import create_app

    if lasting:
        # No run waits for its background jobs, so an idle server need not look for them four times a second.
        pace = dict.fromkeys(("minimum_check_interval", "scheduling_resolution"), timedelta(seconds=2))
        vars(background_workers)["Worker"] = functools.partial(vars(background_workers)["Worker"], **pace)
    return create_app(ephemeral=not lasting, final=True)


def patient_worker(pool: str, name: str, limit: int, should_ask: Callable[[], bool]) -> "ProcessWorker":
    """A process worker that outlasts an absent server, and asks for runs only if `should_ask` says so.

    `limit` does not count decisions on drafts, so that none waits behind runs that wait for a session.
    """
    from prefect.workers.process import ProcessWorker

    # Naming ABC keeps Prefect from registering this class in place of its own process worker.
    class Worker(ProcessWorker, abc.ABC):
        async def get_and_submit_flow_runs(self) -> list[Any]:
            with contextlib.suppress(httpx.HTTPError):
                return await super().get_and_submit_flow_runs() if should_ask() else []
            return []

        async def _get_scheduled_flow_runs(self) -> list[Any]:
            runs.intersection_update(self.limiter.statistics().borrowers)
            return admitted(await super()._get_scheduled_flow_runs(), runs, limit)

    runs = set[object]()
    return Worker(pool, name=name, limit=limit + _MOST_DECISIONS)


def admitted(scheduled: list[Any], runs: set[object], limit: int) -> list[Any]:
    """Every decision, and as many other flow runs as there is room for. Those are added to `runs`."""
    found = []
    for entry in scheduled:
        if entry.flow_run.parameters.keys() & {"draft", "note"} == {"draft"}:
            found.append(entry)
        elif len(runs) < limit:
            runs.add(entry.flow_run.id)
            found.append(entry)
    return found
