"""Prefect's own server on PostgreSQL, and two workers that share no folder."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import httpx
import psutil
import pytest

from tests.support.isolation import free_port, start_editdesk
from tests.support.project import CLEAN_RUN, prefect_api, until

pytestmark = pytest.mark.slow


@pytest.fixture
def postgresql(program):
    programs = Path(program("initdb", *Path("/usr/lib/postgresql").glob("*/bin"))).resolve().parent
    # PostgreSQL refuses to run as root.
    user, port = "nobody" if os.geteuid() == 0 else None, free_port()
    with tempfile.TemporaryDirectory() as data:
        if user:
            shutil.chown(data, user)
        subprocess.run(
            [programs / "initdb", "-D", data, "-U", "prefect", "-A", "trust"], user=user, cwd=data, check=True
        )
        options = ["-D", data, "-p", str(port), "-k", data, "-h", "127.0.0.1"]
        with subprocess.Popen([programs / "postgres", *options], user=user, cwd=data) as server:
            until(
                lambda: (
                    subprocess.run([programs / "pg_isready", "-q", "-h", data, "-p", str(port)]).returncode
                    == 0
                )
            )
            yield f"postgresql+asyncpg://prefect@127.0.0.1:{port}/postgres"
            server.send_signal(signal.SIGQUIT)


@pytest.fixture
def api_url(postgresql, tmp_path):
    port = free_port()
    url = f"http://127.0.0.1:{port}/api"
    settings = {
        "PREFECT_SERVER_DATABASE_CONNECTION_URL": postgresql,
        "PREFECT_HOME": str(tmp_path / "server"),
    }
    command = [sys.executable, "-m", "prefect", "server", "start", "--no-ui", "--port", str(port)]

    def is_up():
        with contextlib.suppress(httpx.HTTPError):
            return httpx.get(f"{url}/health").is_success

    environment = os.environ | settings | {"PREFECT_API_URL": url}
    with subprocess.Popen(
        command, env=environment, stdin=subprocess.DEVNULL, start_new_session=True
    ) as server:
        try:
            until(is_up, 180)
            yield url
        finally:
            os.killpg(server.pid, signal.SIGKILL)


def test_when_one_worker_is_killed_mid_edit_the_other_finishes_the_same_session(bare_project, api_url):
    project = bare_project
    project.setup()
    project.mishap("slow", "edit", amount=5)

    def on_machine(name, *arguments):
        folder = project.folder / name
        folder.mkdir(exist_ok=True)
        for file in ("sites.toml", "sites.lock"):
            shutil.copy(project.folder / file, folder)
        own = {"EDITDESK_CONFIG": str(folder / "sites.toml"), "PREFECT_HOME": str(folder / "prefect")}
        return start_editdesk(
            *arguments, "--pool", "blogs", folder=folder, log=folder / "log", PREFECT_API_URL=api_url, **own
        )

    assert on_machine("one", "deploy").wait() == 0
    workers = {name: on_machine(name, "worker") for name in ("one", "two")}
    try:
        until(lambda: len(prefect_api("/work_pools/blogs/workers/filter", {}, url=api_url)) == 2, 90)
        deployment = prefect_api(f"/deployments/name/editdesk-site/{project.site}", method="GET", url=api_url)
        flow_run = prefect_api(f"/deployments/{deployment['id']}/create_flow_run", {}, url=api_url)
        project.wait_for_turn("edit", 90)
        [victim] = [name for name, worker in workers.items() if psutil.Process(worker.pid).children()]
        os.killpg(workers[victim].pid, signal.SIGKILL)

        def state():
            return prefect_api(f"/flow_runs/{flow_run['id']}", method="GET", url=api_url)["state_name"]

        until(lambda: state() == "Completed", 180)
    finally:
        for worker in workers.values():
            with contextlib.suppress(ProcessLookupError):
                os.killpg(worker.pid, signal.SIGKILL)
            worker.wait()

    assert (len(project.writers), project.phases) == (1, CLEAN_RUN)
    assert [(project.folder / name / "drafts").exists() for name in workers] == [
        name != victim for name in workers
    ]
