"""Reaching the service: the workspace of a key, and proxies."""

import os
from urllib.parse import urlsplit

import pytest

from editdesk.history.record import RunRecord
from editdesk.history.summary import summary
from tests.support.project import cli
from tests.support.socks import socks_proxy

pytestmark = pytest.mark.slow


@pytest.fixture
def ports():
    return "memory"


def console_link(result):
    return f"/workspaces/wrkspc_simulated/sessions/{result.record['session_id']})"


@pytest.mark.parametrize("place", ["sites.toml", "environment", "both"])
def test_a_key_with_no_workspace_is_told_the_fix_and_then_works(project, place):
    project.conditions.key_is_bound = False
    for result in (cli("setup"), cli("doctor"), project.run()):
        assert result.status == 1
        assert "base.workspace_id in sites.toml, or ANTHROPIC_WORKSPACE_ID" in result.out + result.err
    if place != "environment":
        project.configure(base={"workspace_id": "wrkspc_simulated"})
    if place != "sites.toml":
        os.environ["ANTHROPIC_WORKSPACE_ID"] = "wrkspc_other" if place == "both" else " wrkspc_simulated\r"
    project.workspace.calls.clear()

    result = project.run()

    project.assert_paid_once(result)
    assert {call["status"] for call in project.workspace.calls} == {200}
    assert console_link(result) in summary(RunRecord(**result.record), {})


def test_the_console_link_of_a_bound_key_has_the_workspace_that_the_service_names(project):
    result = project.run(key=None)

    assert console_link(result) in summary(RunRecord(**result.record), {})


@pytest.mark.parametrize(("value", "status"), [("wrkspc_other", 1), ("a\nx-extra: b", 2)])
def test_a_wrong_workspace_is_named(bare_project, value, status):
    os.environ["ANTHROPIC_WORKSPACE_ID"] = value

    result = cli("setup")

    assert result.status == status
    assert "ANTHROPIC_WORKSPACE_ID" in result.err
    assert repr(value)[1:-1] in result.err


@pytest.mark.parametrize("scheme", ["socks5", "socks5h", "socks"])
def test_a_run_goes_through_a_socks_proxy(project, scheme):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        del os.environ[name]
    with socks_proxy(urlsplit(os.environ["ANTHROPIC_BASE_URL"]).port) as (port, hosts):
        os.environ.update(ALL_PROXY=f"{scheme}://127.0.0.1:{port}", ANTHROPIC_BASE_URL="http://localhost:9")

        project.assert_paid_once(project.run(key=None))

    assert set(hosts) == {"localhost"}
    assert {call["status"] for call in project.calls("events.stream")} == {200}


@pytest.mark.parametrize("address", ["socks4://me:secret@127.0.0.1:9", "socks5://me:secret@127.0.0.1:port"])
@pytest.mark.parametrize("command", ["setup", "doctor", "run --all"])
def test_a_proxy_that_cannot_be_used_is_named_without_its_password(project, command, address):
    os.environ["ALL_PROXY"] = address

    result = cli(*command.split())

    assert result.status in (1, 2)
    assert "ALL_PROXY" in result.out + result.err
    assert "secret" not in result.out + result.err
