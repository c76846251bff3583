"""Setting Prefect up for a command."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import httpx

from editdesk.deployments.server.connection import server_for
from editdesk.deployments.server.handle import Server
from editdesk.deployments.server.settings import prepare_prefect
from editdesk.errors import EditdeskError
from editdesk.policy.config import Config
from editdesk.redaction import one_line

if TYPE_CHECKING:
    from prefect.client.orchestration import PrefectClient

    from editdesk.drafts.store import Drafts

T = TypeVar("T")


@contextlib.contextmanager
def prefect_server(project: Path) -> Iterator[Server]:
    prepare_prefect()
    with server_for(project) as server:
        try:
            yield server
        except httpx.HTTPError as error:
            cause = f"The Prefect server at {one_line(server.api_url)} failed: {one_line(repr(error))}."
            raise EditdeskError(f"{cause} Check that it is up.") from error


def with_prefect(project: Path, work: "Callable[[PrefectClient], Awaitable[T]]") -> T:
    """For a command that needs the server but is no flow."""
    with prefect_server(project) as server:
        from prefect.client.orchestration import get_client

        async def working() -> T:
            async with get_client() as client:
                return await work(client)

        server.wait_until_ready()
        return asyncio.run(working())


def with_drafts(config: Config, work: "Callable[[Drafts], Awaitable[T]]") -> T:
    def working(client: "PrefectClient") -> Awaitable[T]:
        from editdesk.runtime.drafts.decisions import drafts_on

        return work(drafts_on(client, config))

    return with_prefect(config.folder, working)
