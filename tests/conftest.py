import atexit
import contextlib
import gc
import json
import os
import shutil
import tempfile
import threading
from pathlib import Path

import certifi
import pytest
from hypothesis import settings

from tests.support.isolation import isolate, start_server
from tests.support.web import web_server

HOME = Path(tempfile.mkdtemp(prefix="editdesk-tests-"))
atexit.register(shutil.rmtree, HOME, ignore_errors=True)
isolate(HOME / "client")
# Every HTTP client loads the trusted certificates, which takes longer than a whole run. No test uses TLS.
(HOME / "one.pem").write_text(
    "".join(Path(certifi.where()).read_text().partition("END CERTIFICATE-----")[:2])
)
os.environ["SSL_CERT_FILE"] = str(HOME / "one.pem")

gc.set_threshold(50_000, 20, 100)  # As the command does, since Prefect and the SDK make so many objects.

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=100)
settings.load_profile("seeded")
pytest.register_assert_rewrite("tests.support.project")


@pytest.fixture(scope="session")
def prefect_server():
    """One real server for all tests, which keep apart by the names of their sites."""
    from editdesk.runtime.undocumented.api import send_what_is_queued

    os.environ["PREFECT_SERVER_SERVICES_TRIGGERS_ENABLED"] = "false"  # No test has an automation.
    server = start_server(HOME)
    yield server
    send_what_is_queued()
    server.stop()


@pytest.fixture
def workspace(monkeypatch):
    from editdesk.simulator.app import running
    from editdesk.simulator.workspace import Workspace

    workspace, simulator = Workspace(), contextlib.ExitStack()
    monkeypatch.setenv("ANTHROPIC_BASE_URL", simulator.enter_context(running(workspace)))
    yield workspace
    threading.Thread(target=simulator.close).start()  # The next test need not wait for it to stop.


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty working directory, and an environment that is put back afterwards."""
    monkeypatch.chdir(tmp_path)
    before = dict(os.environ)
    yield tmp_path
    os.environ.clear()
    os.environ.update(before)


@pytest.fixture
def bare_project(workspace, folder):
    """A sites.toml on an empty simulator."""
    from tests.support.project import Project

    project = Project(folder, workspace)
    yield project
    project.end_processes()


def pytest_generate_tests(metafunc):
    if metafunc.definition.get_closest_marker("on_both_ports"):
        metafunc.parametrize("ports", ["memory", pytest.param("prefect", marks=pytest.mark.slow)])


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """The quick tests that need Prefect go to one worker, so that only one server has to start."""
    for item in items:
        is_in_memory = item.get_closest_marker("on_both_ports") or "ports" in vars(item.module)
        needs_server = "prefect_server" in item.fixturenames or (
            "project" in item.fixturenames and not is_in_memory
        )
        if needs_server and not item.get_closest_marker("slow"):
            item.add_marker(pytest.mark.xdist_group("prefect"))


@pytest.fixture
def ports():
    return "prefect"


@pytest.fixture
def project(bare_project, ports, request, monkeypatch):
    """A project that is set up. It runs on a Prefect server, or on the engine's ports in memory."""
    if ports == "prefect":
        request.getfixturevalue("prefect_server")
    else:
        from tests.support.memory import as_plain_call, new_ports

        bare_project.ports = new_ports()
        monkeypatch.setattr("editdesk.runtime.steps.as_task", as_plain_call)
    bare_project.setup()
    return bare_project


@pytest.fixture
def notifications(bare_project):
    """What the project's notifications have said."""
    received = []

    def answer(request):
        received.append(json.loads(request.rfile.read(int(request.headers["content-length"]))))
        return 200, {}

    with web_server(answer) as port:
        os.environ["HOOK"] = f"json://127.0.0.1:{port}/"
        bare_project.configure(notify={"url_env": "HOOK"})
        yield received


@pytest.fixture
def program():
    def find(name, *places):
        found = shutil.which(name, path=os.pathsep.join([os.environ["PATH"], *map(str, places)]))
        if found is None:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
        return found

    return find
