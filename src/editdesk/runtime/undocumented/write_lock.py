"""Makes a request that starts a run take SQLite's write lock before it reads.

Prefect reads the deployment and writes the run in one deferred transaction, which SQLite refuses if another
write comes between. The UI does not retry the 503, and under steady writes a retry loses the same race.
"""

from contextvars import ContextVar
from typing import Any

from sqlalchemy import Engine, event
from starlette.types import ASGIApp, Receive, Scope, Send

_starts_run = ContextVar("starts_run", default=False)


class WriteLockFirst:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        event.listen(Engine, "before_cursor_execute", _begin_immediately, retval=True, named=True)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # Only this request: one that writes through a second connection would wait for its own lock.
        token = _starts_run.set(scope.get("path", "").endswith("/create_flow_run"))
        try:
            await self._app(scope, receive, send)
        finally:
            _starts_run.reset(token)


def _begin_immediately(statement: str, parameters: Any, **_: Any) -> tuple[str, Any]:
    if statement == "BEGIN DEFERRED" and _starts_run.get():
        return "BEGIN IMMEDIATE", parameters
    return statement, parameters
