"""Who can reach a server that editdesk starts."""

import os
import pty
import stat
import subprocess
import sys
from pathlib import Path

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

from editdesk.deployments.server.connection import running_server
from editdesk.deployments.server.location import announce_serve, as_only_serve
from editdesk.deployments.server.secret import server_secret
from editdesk.redaction import redact
from tests.support.isolation import free_port
from tests.support.own_server import command
from tests.support.project import cli, until
from tests.support.web import web_server

LISTEN = """([url, secret]) => new Promise(resolve => {
    const socket = new WebSocket(url.replace("http", "ws") + "/api/events/out", secret ? ["prefect"] : []);
    socket.onopen = () => socket.send(JSON.stringify({type: "auth", token: secret}));
    socket.onmessage = message => resolve(JSON.parse(message.data).type);
    socket.onclose = () => resolve("closed");
})"""
POST = """([url, headers]) => fetch(url, {
    method: "POST", mode: headers ? "cors" : "no-cors", headers: headers ?? {}, body: new Blob(["{}"])
}).catch(() => null).then(() => null)"""


def mode(path):
    return stat.S_IMODE(Path(path).stat().st_mode)


def test_the_secret_lasts_and_is_the_owners_alone_and_is_never_shown(folder):
    (folder / ".editdesk").mkdir(mode=0o755)

    secret = server_secret(folder)

    assert server_secret(folder) == secret
    assert (mode(".editdesk"), mode(".editdesk/secret")) == (0o700, 0o600)
    assert redact(f"It is {secret}.") == "It is editdesk:[redacted]."
    os.environ["PREFECT_SERVER_API_AUTH_STRING"] = "me:mine"
    assert server_secret(folder) == "me:mine"


def test_the_secret_goes_to_the_projects_own_server_and_to_no_other(folder):
    del os.environ["PREFECT_API_AUTH_STRING"]
    with as_only_serve(folder):
        announce_serve(folder, "http://127.0.0.1:1/api", "me:mine")

        assert running_server(folder, "http://localhost:1/api/").secret == "me:mine"
        assert running_server(folder, "http://127.0.0.1:2/api").secret == ""
        assert mode(".editdesk/serve.json") == 0o600


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"origin": "http://{host}"}, 200),
        ({"origin": "https://proxy.example", "sec-fetch-site": "same-origin"}, 200),
        ({"origin": "http://127.0.0.1:1"}, 403),
        ({"origin": "http://{host}.example"}, 403),
        ({"origin": "null"}, 403),
        ({"sec-fetch-site": "same-site", "sec-fetch-dest": "document"}, 403),
    ],
)
@pytest.mark.slow
def test_a_temporary_server_needs_the_secret_and_its_own_origin(prefect_server, headers, status):
    address, host = f"{prefect_server.api_url}/variables/count", prefect_server.url.removeprefix("http://")
    headers = {name: value.format(host=host) for name, value in headers.items()}
    auth = tuple(prefect_server.secret.split(":"))

    assert httpx.post(address, json={}, headers=headers, auth=auth).status_code == status
    assert httpx.post(address, json={}, headers=headers).status_code == max(status, 401)


def test_open_says_when_no_ui_is_running(bare_project):
    result = cli("open")

    assert (result.status, result.out) == (1, "")
    assert "Start `editdesk serve`" in result.err


@pytest.mark.slow
def test_a_page_on_another_port_can_neither_read_nor_start_a_run_and_a_link_logs_in(program, serve):
    serve.start()
    start = f"{serve.api_url}/deployments/{serve.deployment()}/create_flow_run"
    basic = httpx.BasicAuth(*serve.auth)._auth_header
    opened = serve.project.folder / "opened"
    command("open", BROWSER=f"sh -c 'echo $0 > {opened}' %s")
    assert serve.secret not in opened.read_text()
    assert mode(".editdesk/open.html") == 0o600

    with sync_playwright() as playwright, web_server(lambda _: (200, {"content-type": "text/html"})) as port:
        page = playwright.chromium.launch(executable_path=program("chromium")).new_page()
        page.goto(opened.read_text().strip())
        expect(page.get_by_role("link", name="Deployments")).to_be_visible(timeout=60_000)
        assert page.evaluate(LISTEN, [serve.url, serve.secret]) == "auth_success"
        assert page.evaluate(LISTEN, [serve.url, None]) == "closed"
        page.goto(f"{serve.url}/open#wrong")
        expect(page.get_by_text("does not log you in")).to_be_visible()
        page.goto(f"{serve.url}/v2/deployments")
        expect(page.get_by_text(serve.project.site).first).to_be_visible(timeout=60_000)

        page.goto(f"http://127.0.0.1:{port}/")
        assert [page.evaluate(LISTEN, [serve.url, s]) for s in (serve.secret, None)] == ["closed"] * 2
        page.evaluate(POST, [start, None])
        page.evaluate(POST, [start, {"authorization": basic, "content-type": "application/json"}])
        with page.expect_response(f"{serve.url}/v2/") as framed:
            page.set_content(f'<iframe src="{serve.url}/v2/"></iframe>')
        assert framed.value.status == 403

    assert serve.api("/flow_runs/filter", {}) == []
    assert httpx.get(f"{serve.api_url}/health", headers={"host": "example.com"}).status_code == 400


@pytest.mark.slow
def test_commands_and_the_worker_use_the_secret_and_nothing_that_is_kept_holds_it(serve, notifications):
    project, password = serve.project, serve.start().secret.partition(":")[2]

    serve.wait_for(serve.trigger(), "Completed")
    serve.wait_for(serve.trigger(topic=f"Pasted: {serve.secret}"), "Failed")
    assert command("status", PREFECT_API_URL=serve.api_url).status == 0
    assert "Set PREFECT_API_AUTH_STRING" not in command("doctor").out
    assert command("backup", "copy.db").status == 0

    assert password not in str(until(lambda: notifications))
    holders = [p for p in project.folder.rglob("*") if p.is_file() and password.encode() in p.read_bytes()]
    # Prefect stores what is pasted into its form.
    assert {p.name for p in holders if not p.name.startswith("prefect.db")} == {"secret", "serve.json"}
    assert "editdesk open" in serve.log.read_text()


@pytest.mark.slow
def test_the_owners_own_secret_wins_and_a_terminal_is_shown_the_link(bare_project):
    port, (screen, terminal) = free_port(), pty.openpty()
    environment = os.environ | {"PREFECT_SERVER_API_AUTH_STRING": "me:a b", "PREFECT_API_URL": ""}
    line = [sys.executable, "-m", "editdesk", "serve", "--port", str(port)]
    with subprocess.Popen(line, env=environment, stdout=terminal, stderr=terminal) as process:
        os.close(terminal)
        try:
            shown = b""
            while b"Ctrl-C" not in shown:
                shown += os.read(screen, 10_000)
            link = f"http://127.0.0.1:{port}/open#me:a%20b"
            assert link in shown.decode()
            assert command("open", BROWSER="true").out.strip() == link
            assert httpx.get(f"http://127.0.0.1:{port}/api/admin/version", auth=("me", "a b")).is_success
        finally:
            process.terminate()
    os.close(screen)
