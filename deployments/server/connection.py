"""Which Prefect server a command talks to. Prefect is imported only once that is settled."""

import contextlib
import ipaddress
import os
from collections.abc import Iterator
from pathlib import Path

from editdesk.deployments.server.handle import OwnServer, Server
from editdesk.deployments.server.location import (
    address_of_serve,
    announce_serve,
    as_only_serve,
    database_file,
    own_database,
    prefect_home,
    secret_of_serve,
    uses_own_file,
)
from editdesk.deployments.server.secret import CLIENT_VARIABLE, SERVER_VARIABLE
from editdesk.errors import UsageError
from editdesk.runtime.undocumented.api import load_prefect, send_what_is_queued
from editdesk.runtime.undocumented.database import DATABASE_VARIABLE


@contextlib.contextmanager
def server_for(project: Path) -> Iterator[Server]:
    """Import Prefect inside the block and only then wait for the server, so that the two load together."""
    url = os.environ.get("PREFECT_API_URL")
    if not url and (url := address_of_serve(project)):
        _point_prefect_at(project, url, has_own_file=bool(own_database(project)))
    if not url:
        with _own(project, OwnServer(project)) as own:
            yield own
        return
    server = running_server(project, url)
    _use_secret_of(server)
    load_prefect()
    try:
        yield server
    finally:
        send_what_is_queued()


def running_server(project: Path, api_url: str) -> Server:
    """One that another process has started."""
    return Server(api_url, secret_of_serve(project, api_url) or os.environ.get(CLIENT_VARIABLE))


@contextlib.contextmanager
def lasting_server(project: Path, host: str, port: int) -> Iterator[OwnServer]:
    if not (os.environ.get(SERVER_VARIABLE) or _is_loopback(host)):
        raise UsageError(
            f"--host {host}: the secret that editdesk makes is not sent over a network. "
            f"Choose one for the other machines, with {SERVER_VARIABLE}=user:password."
        )
    with as_only_serve(project):
        server = OwnServer(project, host=host, port=port, lasting=True)
        announce_serve(project, server.api_url, server.secret)
        with _own(project, server):
            yield server


@contextlib.contextmanager
def _own(project: Path, server: OwnServer) -> Iterator[OwnServer]:
    try:
        _point_prefect_at(project, server.api_url, has_own_file=uses_own_file())
        _use_secret_of(server)
        load_prefect()
        yield server
    finally:
        send_what_is_queued()
        server.stop()


def _point_prefect_at(project: Path, api_url: str, *, has_own_file: bool) -> None:
    os.environ.update(PREFECT_API_URL=api_url, PREFECT_HOME=str(prefect_home(project)))
    os.environ[DATABASE_VARIABLE] = str(database_file(project)) if has_own_file else ""


def _use_secret_of(server: Server) -> None:
    """Prefect's client reads it from there, in this process and in those of a worker."""
    if server.secret:
        os.environ[CLIENT_VARIABLE] = server.secret


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
