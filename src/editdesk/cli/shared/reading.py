"""Gives a command the project's records by the quickest way."""

import asyncio
from collections.abc import Callable, Coroutine
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from editdesk.deployments.server.location import has_records, own_database
from editdesk.runtime.reader import Reader
from editdesk.runtime.undocumented.database import Database

if TYPE_CHECKING:
    from prefect.client.orchestration import PrefectClient

T = TypeVar("T")


def with_reader(project: Path, work: Callable[[Reader | None], Coroutine[Any, Any, T]]) -> T:
    """`work` gets None if the project has never had a run."""
    path = own_database(project)
    if not has_records(project) or (path and not path.exists()):
        return asyncio.run(work(None))
    if path and (database := Database(path)).is_ready():
        return asyncio.run(work(database))
    from editdesk.cli.shared.connection import with_prefect

    def through_server(client: "PrefectClient") -> Coroutine[Any, Any, T]:
        from editdesk.runtime.server_reader import ServerReader

        return work(ServerReader(client))

    return with_prefect(project, through_server)
