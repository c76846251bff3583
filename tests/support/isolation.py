"""Keeps tests and benchmarks away from any real account. It must run before Prefect is imported."""

import os
import socket
import subprocess
import sys
from urllib.parse import urlsplit

SECRET = "tests:dummy-password"


def isolate(prefect_home):
    for name in list(os.environ):
        if name.startswith(("ANTHROPIC_", "PREFECT_", "GIT_")) or name in (
            "EDITDESK_CONFIG",
            "EDITDESK_DATABASE",
            "EDITDESK_VERBOSE",
        ):
            del os.environ[name]
    os.environ.update(
        ANTHROPIC_API_KEY="dummy-key",
        ANTHROPIC_BASE_URL="http://127.0.0.1:9",
        PREFECT_HOME=str(prefect_home),
        PREFECT_API_URL=f"http://127.0.0.1:{free_port()}/api",
        PREFECT_API_AUTH_STRING=SECRET,
        DO_NOT_TRACK="1",
        PREFECT_SERVER_ANALYTICS_ENABLED="false",
        GIT_CONFIG_GLOBAL=os.devnull,
        GIT_CONFIG_NOSYSTEM="1",
    )
    from editdesk.deployments.server.settings import prepare_prefect

    prepare_prefect()


def start_server(project, **options):
    """The server that this process's Prefect was pointed at. Any other has a secret that editdesk makes."""
    from editdesk.deployments.server.handle import OwnServer

    (project / ".editdesk").mkdir(exist_ok=True)
    (project / ".editdesk" / "secret").write_text(SECRET)
    server = OwnServer(project, port=urlsplit(os.environ["PREFECT_API_URL"]).port, **options)
    server.wait_until_ready()
    return server


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def start_editdesk(*arguments, folder, log, **variables):
    """The real command, as a process in a group of its own. A variable that is None is unset."""
    environment = {name: value for name, value in (os.environ | variables).items() if value is not None}
    with log.open("a") as output:
        return subprocess.Popen(
            [sys.executable, "-m", "editdesk", *map(str, arguments)],
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
