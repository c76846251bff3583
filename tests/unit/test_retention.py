"""What `doctor` says of a server that would lose records."""

import os

import pytest

from editdesk.deployments.server.handle import Server
from editdesk.deployments.server.retention import VARIABLE, cloud_warning, vacuum_warning
from tests.support.project import cli
from tests.support.web import web_server


@pytest.mark.parametrize(
    ("value", "told"),
    [
        ("", ""),
        ("events", ""),
        ("false", ""),
        ("events, flow_runs", "90 days"),
        ("True", "90 days"),
        ("orphans", "you delete"),
    ],
)
def test_the_vacuum_of_the_projects_own_server(folder, value, told):
    os.environ[VARIABLE] = value

    warning = vacuum_warning(None) or ""

    assert (told in warning, bool(warning)) == (True, bool(told))


def test_a_server_that_hides_its_settings_is_not_called_safe():
    with web_server(lambda request: (403, {})) as port:
        assert "does not tell" in vacuum_warning(Server(f"http://127.0.0.1:{port}/api"))


def test_prefect_cloud_is_warned_of_even_if_it_cannot_be_reached(bare_project):
    os.environ["PREFECT_API_URL"] = "http://127.0.0.1:9/api/accounts/a/workspaces/w"

    assert "warning  records: On its smaller plans Prefect Cloud" in cli("doctor").out
    assert cloud_warning("http://127.0.0.1:4200/api") is None
