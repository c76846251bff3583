"""The process of the project's Prefect server. It ends with its standard input, and so with its parent."""

import asyncio
import gc
import ipaddress
import os
import socket
import sys
import threading
from pathlib import Path

import uvicorn
from filelock import FileLock
from sqlalchemy import URL
from starlette.middleware.trustedhost import TrustedHostMiddleware

from editdesk.deployments.server.location import uses_own_file
from editdesk.deployments.server.origins import OwnOriginOnly
from editdesk.deployments.server.secret import SERVER_VARIABLE, is_generated
from editdesk.runtime.undocumented.api import server_app
from editdesk.runtime.undocumented.login import LoginPage
from editdesk.runtime.undocumented.write_lock import WriteLockFirst


async def serve(listener: socket.socket, database: str, *, lasting: bool) -> None:
    if uses_own_file():
        # Prefect's own URL does not escape the path, so `%20` in a folder's name would be read as a space.
        url = URL.create("sqlite+aiosqlite", database=database)
        os.environ["PREFECT_SERVER_DATABASE_CONNECTION_URL"] = url.render_as_string()
    gc.disable()  # Loading makes many objects and little garbage.
    app = server_app(lasting=lasting)
    gc.freeze()
    gc.set_threshold(50_000, 20, 100)
    gc.enable()
    app.add_middleware(WriteLockFirst)
    app.add_middleware(LoginPage)
    app.add_middleware(OwnOriginOnly)
    host = listener.getsockname()[0]
    if ipaddress.ip_address(host).is_loopback and is_generated(os.environ[SERVER_VARIABLE]):
        # Without it, a web page whose name is made to resolve to loopback would count as the UI.
        # An owner who has chosen the secret may have a reverse proxy, whose name we do not know.
        app.add_middleware(TrustedHostMiddleware, allowed_hosts=[host, f"[{host}]", "localhost"])
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    settings = uvicorn.Config(app, log_level="warning", timeout_keep_alive=60, timeout_graceful_shutdown=2)
    server = uvicorn.Server(settings)

    def end_with_parent() -> None:
        os.read(sys.stdin.fileno(), 1)
        server.should_exit = True

    threading.Thread(target=end_with_parent, daemon=True).start()
    # Two commands that start together must not both migrate the database.
    with FileLock(Path(os.environ["PREFECT_HOME"], "start.lock")):
        serving = asyncio.create_task(server.serve([listener]))
        while not (server.started or serving.done()):
            await asyncio.wait([serving], timeout=0.05)
    await serving


if __name__ == "__main__":
    asyncio.run(serve(socket.socket(fileno=int(sys.argv[1])), sys.argv[2], lasting=sys.argv[3] == "lasting"))
