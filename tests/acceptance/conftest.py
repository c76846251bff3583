import contextlib
import os
import signal

import pytest

from tests.support.isolation import free_port, start_editdesk
from tests.support.own_server import command
from tests.support.project import prefect_api, until


class Serve:
    """`editdesk serve` for a project, as a real process."""

    def __init__(self, project):
        self.project, self.port = project, free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.api_url = f"{self.url}/api"
        self.log = project.folder / "serve.log"
        self.process = None

    def launch(self, **variables):
        self.log.write_text("")
        folder = self.project.folder
        self.process = start_editdesk(
            "serve", "--port", self.port, folder=folder, log=self.log, PREFECT_API_URL=None, **variables
        )

    def start(self, **variables):
        self.launch(**variables)
        until(lambda: "Ctrl-C" in self.log.read_text() or self.process.poll() is not None, 180)
        assert self.process.poll() is None, self.log.read_text()
        return self

    @property
    def secret(self):
        return (self.project.folder / ".editdesk/secret").read_text().strip()

    @property
    def auth(self):
        return tuple(self.secret.split(":"))

    @property
    def login_link(self):
        return command("open", BROWSER="true").out.strip()

    def api(self, path, body=None, method="POST"):
        return prefect_api(path, body, method, self.api_url)

    def deployment(self, name=None):
        return self.api(f"/deployments/name/{name or f'editdesk-site/{self.project.site}'}", method="GET")[
            "id"
        ]

    def trigger(self, name=None, **parameters):
        return self.api(f"/deployments/{self.deployment(name)}/create_flow_run", {"parameters": parameters})[
            "id"
        ]

    def wait_for(self, flow_run_id, *names):
        def reached():
            flow_run = self.api(f"/flow_runs/{flow_run_id}", method="GET")
            return flow_run if flow_run["state_name"] in names else None

        return until(reached, 180, what=f"the state {names}")


@pytest.fixture
def serve(bare_project):
    bare_project.setup()
    serve = Serve(bare_project)
    yield serve
    if serve.process:
        serve.process.terminate()
        serve.process.wait(60)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(serve.process.pid, signal.SIGKILL)
