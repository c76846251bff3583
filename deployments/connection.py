"""Which Prefect server a command talks to, and with which settings.

Prefect reads its settings when it is imported, so this module must load without it.
"""

import contextlib
import ipaddress
import json
import os
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock, Timeout

from editdesk.deployments.server import OwnServer, Server, prefect_home
from editdesk.errors import UsageError
from editdesk.files import state_folder, write_atomically
from editdesk.proxies import prepare_proxies
from editdesk.runtime.private_api import send_what_is_queued

_DEFAULTS = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
    "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
    # About four minutes in all, which outlasts a restart of the server.
    "PREFECT_CLIENT_MAX_RETRIES": "7",
    "PREFECT_WORKER_QUERY_SECONDS": "1",
}


def prepare_prefect(*, verbose: bool) -> None:
    """Each setting yields to the user's own."""
    quiet = {} if verbose else {"PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL"}
    for name, value in (_DEFAULTS | quiet).items():
        os.environ.setdefault(name, value)
    prepare_proxies()
    bypassed = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
    os.environ["no_proxy"] = os.environ["NO_PROXY"] = f"{bypassed or ''},127.0.0.1,localhost".lstrip(",")


def has_records(project: Path) -> bool:
    return bool(os.environ.get("PREFECT_API_URL")) or (project / ".editdesk" / "prefect").exists()


@contextlib.contextmanager
def server_for(project: Path) -> Iterator[Server]:
    """Import Prefect inside the block and only then wait for the server, so that the two load together."""
    url = os.environ.get("PREFECT_API_URL")
    if not url and (url := address_of_serve(project)):
        _point_prefect_at(project, url)
    if not url:
        with _own(project, OwnServer(project)) as server:
            yield server
        return
    try:
        yield Server(url)
    finally:
        send_what_is_queued()


@contextlib.contextmanager
def lasting_server(project: Path, host: str, port: int) -> Iterator[OwnServer]:
    password = os.environ.get("PREFECT_SERVER_API_AUTH_STRING")
    if not (password or _is_loopback(host)):
        raise UsageError(
            f"--host {host}: whoever reaches the server can run commands here with your API key. "
            "Set PREFECT_SERVER_API_AUTH_STRING=user:password first."
        )
    if password:
        os.environ["PREFECT_API_AUTH_STRING"] = password
    folder = state_folder(project)
    try:
        lock = FileLock(folder / "serve.lock").acquire(timeout=1)
    except Timeout:
        raise UsageError(f"`editdesk serve` is running for {project} already. Stop that one first.") from None
    with lock, _own(project, OwnServer(project, host=host, port=port, lasting=True)) as server:
        write_atomically(folder / "serve.json", json.dumps({"format": 1, "api_url": server.api_url}))
        yield server


def address_of_serve(project: Path) -> str | None:
    """The file can outlive `serve`, so its lock decides whether the address still counts."""
    folder = state_folder(project)
    try:
        with FileLock(folder / "serve.lock", timeout=0):
            (folder / "serve.json").unlink(missing_ok=True)
            return None
    except Timeout:
        with contextlib.suppress(FileNotFoundError):
            return str(json.loads((folder / "serve.json").read_text())["api_url"])
        return None


@contextlib.contextmanager
def _own(project: Path, server: OwnServer) -> Iterator[OwnServer]:
    try:
        _point_prefect_at(project, server.api_url)
        yield server
    finally:
        send_what_is_queued()
        server.stop()


def _point_prefect_at(project: Path, api_url: str) -> None:
    os.environ.update(PREFECT_API_URL=api_url, PREFECT_HOME=str(prefect_home(project)))
    if password := os.environ.get("PREFECT_SERVER_API_AUTH_STRING"):
        os.environ.setdefault("PREFECT_API_AUTH_STRING", password)


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
