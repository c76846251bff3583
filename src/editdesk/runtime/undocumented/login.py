"""Logging in to the UI with one click: the link, and the page that it leads to."""

import html
import webbrowser
from pathlib import Path
from urllib.parse import quote

from attrs import frozen
from starlette.responses import HTMLResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from editdesk.files import state_folder, write_atomically

_PATH = "/open"
# Prefect's UI looks for its password under this name. A wrong link must not replace one that works.
_PAGE = """<!doctype html>
<title>editdesk</title>
<body>
<script type="module">
const password = btoa(decodeURIComponent(location.hash.slice(1)));
history.replaceState(null, "", location.pathname);
const reply = await fetch("api/admin/version", {headers: {Authorization: `Basic ${password}`}});
if (reply.ok) {
  localStorage.setItem("prefect-password", password);
  location.replace("v2/");
} else {
  document.body.textContent = "This link does not log you in. For a new one, run: editdesk open";
}
</script>
"""


def login_link(url: str, secret: str) -> str:
    """A browser does not send what follows the `#`, so no log of a server or a proxy can hold the secret."""
    return f"{url}{_PATH}#{quote(secret, safe=':')}"


def open_in_browser(project: Path, link: str) -> bool:
    """Goes by way of a private file, since every user of the machine can read a browser's command line."""
    page = state_folder(project) / "open.html"
    write_atomically(page, f'<meta http-equiv="refresh" content="0;url={html.escape(link)}">\n', mode=0o600)
    return webbrowser.open(page.absolute().as_uri())


@frozen
class LoginPage:
    _app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_asked_for = scope["type"] == "http" and scope["path"] == _PATH
        await (HTMLResponse(_PAGE) if is_asked_for else self._app)(scope, receive, send)
