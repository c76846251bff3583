"""The HTTP application: authentication, rate limit, scripted faults and the ledger around the routes."""

import contextlib
import socket
import threading
import time
from collections import deque
from collections.abc import Iterator

import uvicorn
from attrs import Factory, define
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.routing import APIRoute
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from editdesk.simulator import file_routes, resource_routes, session_routes
from editdesk.simulator.basics import Json, Refusal
from editdesk.simulator.script import Fault, Script
from editdesk.simulator.workspace import Workspace

_ROUTERS = (session_routes.router, file_routes.router, resource_routes.router)
_ROUTES = [route for router in _ROUTERS for route in router.routes if isinstance(route, APIRoute)]
"""Each function is named after its operation: `sessions_create` is `sessions.create` in faults and calls."""


def create_app(workspace: Workspace) -> FastAPI:
    # Including the routers would build every route again for each simulator.
    app = FastAPI(title="editdesk simulator", openapi_url=None, routes=[*_ROUTES])
    app.state.workspace = workspace
    app.add_middleware(_Gateway, workspace=workspace)

    @app.exception_handler(Refusal)
    async def refuse(_: Request, refusal: Refusal) -> JSONResponse:
        return _response(refusal)

    @app.exception_handler(RequestValidationError)
    async def refuse_shape(_: Request, error: RequestValidationError) -> JSONResponse:
        problems = (f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}" for problem in error.errors())
        return _response(Refusal("; ".join(problems)))

    @app.get("/simulator/ledger")
    async def ledger() -> JSONResponse:
        return JSONResponse(workspace.ledger())

    @app.put("/simulator/script")
    async def replace_script(script: Script) -> None:
        for field in Script.model_fields:
            setattr(workspace.script, field, getattr(script, field))

    return app


@contextlib.contextmanager
def running(workspace: Workspace, port: int = 0) -> Iterator[str]:
    """Serves `workspace` on loopback from a thread, and yields the base URL."""
    with socket.create_server(("127.0.0.1", port), backlog=2048) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        config = uvicorn.Config(
            create_app(workspace),
            log_level="critical",
            lifespan="off",
            ws="none",
            timeout_keep_alive=75,
            timeout_graceful_shutdown=0,
        )
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread.start()
        try:
            yield url
        finally:
            server.should_exit = True
            thread.join()


def _response(refusal: Refusal) -> JSONResponse:
    body = refusal.body()
    wait = {} if refusal.retry_after is None else {"retry-after": f"{refusal.retry_after:g}"}
    return JSONResponse(body, refusal.status, {"request-id": body["request_id"], **wait})


@define
class _Gateway:
    app: ASGIApp
    workspace: Workspace
    admitted: deque[float] = Factory(deque)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not scope.get("path", "").startswith("/v1/"):
            return await self.app(scope, receive, send)
        routes = (route for route in _ROUTES if scope["method"] in (route.methods or ()))
        name = next((route.name for route in routes if route.path_regex.match(scope["path"])), "unknown")
        operation = name.replace("_", ".")
        call = {"operation": operation, "at": time.time(), "status": None}
        self.workspace.calls.append(call)

        async def send_and_note(message: Message) -> None:
            if message["type"] == "http.response.start":
                call["status"], owner = message["status"], self.workspace.conditions.workspace_id
                message["headers"] = [*message["headers"], (b"anthropic-workspace-id", owner.encode())]
            await send(message)

        if refusal := self._check(operation, Headers(scope=scope)):
            return await _response(refusal)(scope, receive, send_and_note)
        if fault := self.workspace.script.fault_for(operation):
            return await self._spoil(fault, call, scope, receive, send_and_note)
        return await self.app(scope, receive, send_and_note)

    def _check(self, operation: str, headers: Headers) -> Refusal | None:
        if not headers.get("authorization", "").removeprefix("Bearer").strip():
            return Refusal("send the key as `Authorization: Bearer`", 401)
        if operation == "unknown":
            return Refusal("no such route", 404)
        conditions = self.workspace.conditions
        named = headers.get("anthropic-workspace-id")
        if named is None and not conditions.key_is_bound:
            return Refusal("this key is not scoped to a workspace, so anthropic-workspace-id is required")
        if named not in (None, conditions.workspace_id):
            return Refusal("this key has no access to that workspace", 403)
        needs_beta = not operation.startswith(("skills.", "models.")) and operation != "files.download"
        if needs_beta and "managed-agents-2026-04-01" not in headers.get("anthropic-beta", ""):
            return Refusal("the managed-agents-2026-04-01 beta header is required")
        if limit := conditions.requests_per_minute:
            moment = time.monotonic()
            while self.admitted and moment - self.admitted[0] >= 60:
                self.admitted.popleft()
            if len(self.admitted) >= limit:
                return Refusal("too many requests", 429, retry_after=int(self.admitted[0] + 61 - moment))
            self.admitted.append(moment)
        return None

    async def _spoil(self, fault: Fault, call: Json, scope: Scope, receive: Receive, send: Send) -> None:
        async def discard(_: Message) -> None:
            pass

        # Opening a stream has no effect, and would never return.
        if fault.after and call["operation"] != "events.stream":
            await self.app(scope, receive, discard)
        call["fault"] = fault.effect
        if fault.effect == "status":
            refusal = Refusal("a scripted fault", fault.status, fault.error_code, fault.retry_after)
            await _response(refusal)(scope, receive, send)
        elif fault.effect == "drop":
            # Promise a body and return without it: the server can only close the connection.
            await send({"type": "http.response.start", "status": 200, "headers": [(b"content-length", b"9")]})
        else:
            while (await receive())["type"] != "http.disconnect":
                pass
