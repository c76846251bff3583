"""Setting Prefect up for a command."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

import httpx

from editdesk.deployments.connection import prepare_prefect, server_for
from editdesk.deployments.server import Server
from editdesk.errors import EditdeskError
from editdesk.redaction import one_line


def prepare() -> None:
    prepare_prefect(verbose=bool(os.environ.get("EDITDESK_VERBOSE")))


@contextlib.contextmanager
def prefect_server(project: Path) -> Iterator[Server]:
    prepare()
    with server_for(project) as server:
        try:
            yield server
        except httpx.HTTPError as error:
            cause = f"The Prefect server at {one_line(server.api_url)} failed: {one_line(repr(error))}."
            raise EditdeskError(f"{cause} Check that it is up.") from error
