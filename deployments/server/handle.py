"""A Prefect server: somebody else's, or the project's own as a child process."""

import base64
import os
import socket
import subprocess
import sys
from pathlib import Path

import httpx

from editdesk.deployments.server.location import database_file, prefect_home
from editdesk.deployments.server.secret import CLIENT_VARIABLE, SERVER_VARIABLE, server_secret
from editdesk.errors import EditdeskError, UsageError
from editdesk.files import state_folder
from editdesk.redaction import one_line

_START_SECONDS = 180
_SLOW_LOOPS = (
    "CANCELLATION_CLEANUP",
    "CLEANUP_RECONCILER",
    "FOREMAN",
    "LATE_RUNS",
    "PAUSE_EXPIRATIONS",
    "REPOSSESSOR",
)
"""No run waits for these services. At their usual pace they keep an idle server busy."""


class Server:
    """A server that somebody else runs."""

    def __init__(self, api_url: str, secret: str | None = None) -> None:
        self.api_url = api_url.rstrip("/")
        self.secret = secret or ""

    def request(self, method: str, path: str, body: object = None) -> httpx.Response:
        """For the few questions that are asked before Prefect's own client has been loaded."""
        headers = {}
        if self.secret:
            headers["Authorization"] = f"Basic {base64.b64encode(self.secret.encode()).decode()}"
        elif token := os.environ.get("PREFECT_API_KEY"):
            headers["Authorization"] = f"Bearer {token}"
        reply = httpx.request(method, self.api_url + path, json=body, headers=headers, timeout=30)
        return reply.raise_for_status()

    def wait_until_ready(self) -> None:
        shown = one_line(self.api_url)
        try:
            self.request("POST", "/variables/count", {})
        except httpx.HTTPStatusError as error:
            status = error.response.status_code
            if status == 403:
                return  # The server asks for a CSRF token, which Prefect's own client will send.
            fix = "Set PREFECT_API_AUTH_STRING." if status == 401 else "PREFECT_API_URL must end in /api."
            raise EditdeskError(f"The Prefect server at {shown} answered {status}. {fix}") from error
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            fix = "Start it, or unset PREFECT_API_URL."
            raise EditdeskError(f"The Prefect server at {shown} cannot be reached. {fix}") from error


class OwnServer(Server):
    """The project's server, on the data in `.editdesk/prefect`. It cannot outlive this process."""

    def __init__(
        self, project: Path, *, host: str = "127.0.0.1", port: int = 0, lasting: bool = False
    ) -> None:
        """A `lasting` one has the UI and the scheduler."""
        state_folder(project)
        self.secret = server_secret(project)
        self._home = prefect_home(project)
        self._database = database_file(project)
        self._home.mkdir(exist_ok=True)
        self._host = host
        self._port = port
        self._lasting = lasting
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
            raise EditdeskError(f"Prefect's server did not start. See {self._home}/server.log.") from error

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
        own |= dict.fromkeys((SERVER_VARIABLE, CLIENT_VARIABLE), self.secret)
        defaults = {
            "PREFECT_UI_API_URL": "/api",
            "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
            # By default each change of a task's state is a transaction, which swamps SQLite under `--all`.
            "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_BATCH_SIZE": "300",
            "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL": "1",
            "PREFECT_SERVER_SERVICES_EVENT_PERSISTER_BATCH_SIZE": "300",
            "PREFECT_SERVER_EVENTS_PROACTIVE_GRANULARITY": "PT15S",
            **{f"PREFECT_SERVER_SERVICES_{name}_LOOP_SECONDS": "60" for name in _SLOW_LOOPS},
        }
        # A profile could move the database to where neither `backup` nor `report` would look.
        withheld = ("ANTHROPIC_", "PREFECT_API_URL", "PREFECT_LOGGING_HANDLERS", "PREFECT_PROFILE")
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(withheld)}
        mode = "lasting" if self._lasting else "temporary"
        with listener, (self._home / "server.log").open("w" if self._lasting else "a") as log:
            command = [sys.executable, "-P", "-m", "editdesk.deployments.server.process"]
            self._process = subprocess.Popen(
                [*command, str(listener.fileno()), str(self._database), mode],
                env=defaults | inherited | own,
                pass_fds=[listener.fileno()],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                # Ctrl-C must not reach the server, since runs that are being cancelled still need it.
                start_new_session=True,
            )
