"""Which Prefect server a command talks to, and the project's own as a child process.

Prefect reads its settings when it is imported, so this module must load without it.
"""

import contextlib
import ipaddress
import json
import os
import socket
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import httpx
from filelock import FileLock, Timeout

from editdesk.errors import EditdeskError, UsageError
from editdesk.files import state_folder, write_atomically
from editdesk.redaction import one_line

_START_SECONDS = 180
_FLUSH_SECONDS = 30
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
    bypassed = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
    os.environ["no_proxy"] = os.environ["NO_PROXY"] = ",".join(
        filter(None, [bypassed, "127.0.0.1,localhost"])
    )


class Server:
    """A server that somebody else runs."""

    def __init__(self, api_url: str) -> None:
        self.api_url = api_url.rstrip("/")

    def wait_until_ready(self) -> None:
        shown = one_line(self.api_url)
        password = os.environ.get("PREFECT_API_AUTH_STRING", "").partition(":")
        token = os.environ.get("PREFECT_API_KEY")
        try:
            httpx.post(
                f"{self.api_url}/variables/count",
                json={},
                auth=(password[0], password[2]) if password[1] else None,
                headers={"Authorization": f"Bearer {token}"} if token else None,
                timeout=30,
            ).raise_for_status()
        except httpx.HTTPStatusError as error:
            status = error.response.status_code
            if status == 403:
                return  # Protection against forged requests, which Prefect's own client knows how to pass.
            fix = "Set PREFECT_API_AUTH_STRING." if status == 401 else "PREFECT_API_URL must end in /api."
            raise EditdeskError(f"The Prefect server at {shown} answered {status}. {fix}") from error
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise EditdeskError(
                f"The Prefect server at {shown} cannot be reached. Start it, or unset PREFECT_API_URL."
            ) from error


class OwnServer(Server):
    """The project's server, on the data in `.editdesk/prefect`. It cannot outlive this process."""

    def __init__(
        self, project: Path, *, host: str = "127.0.0.1", port: int = 0, lasting: bool = False
    ) -> None:
        """A `lasting` one has the UI and the scheduler."""
        self._home = prefect_home(project)
        self._host, self._port, self._lasting = host, port, lasting
        self._start()

    @property
    def url(self) -> str:
        host = "127.0.0.1" if self._host in ("0.0.0.0", "::") else self._host
        return f"http://{f'[{host}]' if ':' in host else host}:{self._port}"

    def wait_until_ready(self) -> None:
        try:
            # The socket listens already, so this waits in its queue until the server is up.
            httpx.get(f"{self.api_url}/health", timeout=_START_SECONDS, trust_env=False).raise_for_status()
        except httpx.HTTPError as error:
            raise EditdeskError(
                f"Prefect's server did not start. See {self._home / 'server.log'}."
            ) from error

    def revive(self) -> bool:
        if self._process.poll() is None:
            return False
        self._start()
        return True

    def stop(self) -> None:
        try:
            self._process.communicate(timeout=20)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()

    def _start(self) -> None:
        try:
            family = socket.AF_INET6 if ":" in self._host else socket.AF_INET
            listener = socket.create_server((self._host, self._port), family=family, backlog=1024)
        except (OSError, OverflowError) as error:
            address = f"{self._host}:{self._port}"
            raise UsageError(f"Cannot listen on {address}: {error}. Choose another with --port.") from error
        self._port = listener.getsockname()[1]
        self.api_url = f"{self.url}/api"
        own = {"PREFECT_HOME": str(self._home), "PREFECT_UI_STATIC_DIRECTORY": str(self._home / "ui")}
        defaults = {
            "PREFECT_UI_API_URL": "/api",
            # Prefect's default lets any web page drive the API, and so run commands on the worker.
            "PREFECT_SERVER_CORS_ALLOWED_ORIGINS": self.url,
            "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
            # By default each change of a task's state is a transaction, which swamps SQLite under `--all`.
            "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_BATCH_SIZE": "300",
            "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL": "1",
            "PREFECT_SERVER_SERVICES_EVENT_PERSISTER_BATCH_SIZE": "300",
        }
        inherited = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("ANTHROPIC_", "PREFECT_API_URL", "PREFECT_LOGGING_HANDLERS"))
        }
        mode = "lasting" if self._lasting else "temporary"
        with listener, (self._home / "server.log").open("w" if self._lasting else "a") as log:
            self._process = subprocess.Popen(
                [
                    sys.executable,
                    "-P",
                    "-m",
                    "editdesk.deployments.server_process",
                    str(listener.fileno()),
                    mode,
                ],
                env=defaults | inherited | own,
                pass_fds=[listener.fileno()],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                # Out of reach of Ctrl-C, since runs that are being cancelled still need it.
                start_new_session=True,
            )


def prefect_home(project: Path) -> Path:
    home = state_folder(project) / "prefect"
    home.mkdir(exist_ok=True)
    return home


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
    """The lock, unlike the file, ends with the process that held it."""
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


def send_what_is_queued() -> None:
    """Prefect sends logs and task states in the background, and they need the server to be there."""
    if "prefect.flow_engine" in sys.modules:
        from prefect.events.worker import EventsWorker
        from prefect.logging.handlers import APILogWorker

        for queue in (APILogWorker, EventsWorker):
            queue.drain_all(timeout=_FLUSH_SECONDS)


def _point_prefect_at(project: Path, api_url: str) -> None:
    os.environ.update(PREFECT_API_URL=api_url, PREFECT_HOME=str(prefect_home(project)))
    if password := os.environ.get("PREFECT_SERVER_API_AUTH_STRING"):
        os.environ.setdefault("PREFECT_API_AUTH_STRING", password)


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
