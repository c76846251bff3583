"""Keeps other web pages away from the server, even those that know its secret."""

from attrs import frozen
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose


@frozen
class OwnOriginOnly:
    """CORS would not do: it hides an answer but lets the request through, and it ignores WebSockets."""

    _app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app
        if scope["type"] != "lifespan" and _is_foreign(scope):
            refusal = PlainTextResponse("This server answers no page of another origin.", 403)
            app = refusal if scope["type"] == "http" else WebSocketClose()
        await app(scope, receive, send)


def _is_foreign(scope: Scope) -> bool:
    """A browser sets these headers itself, and no page can change them. Other programs send neither."""
    headers = Headers(scope=scope)
    site, origin = headers.get("sec-fetch-site"), headers.get("origin")
    if site in ("cross-site", "same-site"):
        # A link may lead to the UI, but no page may show it in a frame.
        return (scope.get("method"), headers.get("sec-fetch-dest")) != ("GET", "document")
    # Behind a reverse proxy that changes the host, only the browser can say that the origin is ours.
    return site != "same-origin" and origin is not None and origin.partition("://")[2] != headers.get("host")
