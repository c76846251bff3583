"""A project folder on the simulator, driven through the command line and judged by the ledger."""

import asyncio
import contextlib
import io
import json
import math
import multiprocessing
import os
import secrets
import shutil
import sys
import time
from pathlib import Path

import anthropic
import httpx
from attrs import define

from editdesk.cli.main import run_command
from editdesk.policy.config_file import load_config
from editdesk.policy.request import Request
from editdesk.simulator.script import Fault, Mishap
from tests.support import memory
from tests.support.toml import merged, to_toml

CLEAN_RUN = ["research", "edit", "verify"]

# Forked from a process that has done the slow imports, a run starts in a blink.
_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["tests.support.project", "editdesk.flows.send_back", "editdesk.cli.run"])


@define
class Result:
    status: int
    out: str
    err: str

    @property
    def lines(self):
        return [json.loads(line) for line in self.out.splitlines()]

    @property
    def record(self):
        assert len(self.lines) == 1, self
        return self.lines[0]


def cli(*arguments):
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        status = run_command([str(argument) for argument in arguments])
    assert "Traceback" not in err.getvalue()
    return Result(status, out.getvalue(), err.getvalue())


def until(look, seconds=60, what=""):
    deadline = time.monotonic() + seconds
    while not (found := look()):
        assert time.monotonic() < deadline, f"timed out waiting for {what or look}"
        time.sleep(0.02 if seconds <= 60 else 0.25)
    return found


def prefect_api(path, body=None, method="POST", url=None):
    """A `url` may be that of a server which editdesk has started for the project in the current folder."""
    made = Path(".editdesk/secret")
    secret = made.read_text().strip() if url and made.exists() else os.environ["PREFECT_API_AUTH_STRING"]
    address, auth = (url or os.environ["PREFECT_API_URL"]) + path, tuple(secret.split(":"))
    for _ in range(20):
        reply = httpx.request(method, address, json=body, auth=auth, timeout=60)
        if reply.status_code != 503:
            break
        time.sleep(0.5)
    return reply.raise_for_status().json() if reply.content else None


def with_prefect(work):
    from prefect import get_client

    async def working():
        async with get_client() as client:
            return await work(client)

    return asyncio.run(working())


class Process:
    def __init__(self, arguments, folder):
        self._stem = folder / f"process-{secrets.token_hex(3)}"
        self._process = _FORKS.Process(target=_in_process, args=(arguments, dict(os.environ), self._stem))
        self._process.start()

    @property
    def is_alive(self):
        return self._process.is_alive()

    def has_said(self, words):
        errors = self._stem.with_suffix(".err")
        return errors.exists() and words in errors.read_text()

    def send(self, number):
        os.kill(self._process.pid, number)

    def kill(self):
        self._process.kill()
        self._process.join()

    def result(self):
        self._process.join(90)
        assert not self.is_alive
        texts = (self._stem.with_suffix(suffix).read_text() for suffix in (".out", ".err"))
        return Result(self._process.exitcode, *texts)


def _in_process(arguments, environment, stem):
    os.environ.update(environment)
    os.chdir(stem.parent)
    sys.stdout, sys.stderr = (stem.with_suffix(suffix).open("w", buffering=1) for suffix in (".out", ".err"))
    os._exit(run_command(arguments))


class Project:
    def __init__(self, folder: Path, workspace):
        self.folder, self.workspace = folder, workspace
        self.conditions = workspace.script.conditions
        self.site = f"blog-{secrets.token_hex(4)}"
        self.settings = {
            "base": {"name": "tests", "tools": ["web_search", "text_editor"]},
            "allow": {"tools": ["web_search", "bash", "text_editor"]},
            "service": {"listing_lag": 0.3, "output_wait": 0.5},
            "phases": {phase: {"retry_delay": 0} for phase in CLEAN_RUN},
            "sites": {self.site: {}},
        }
        self.ports = None
        self._processes = []
        self.configure()

    @property
    def sdk(self):
        return anthropic.Anthropic(_strict_response_validation=True).beta

    @property
    def agent_id(self):
        return next(iter(self.workspace.agents))

    @property
    def sessions(self):
        return self.workspace.ledger()["sessions"]

    @property
    def writers(self):
        """All sessions but those of verify."""
        return [session for session in self.sessions if "editdesk_session" not in session["metadata"]]

    @property
    def turns(self):
        found = (turn for session in self.sessions for turn in session["turns"])
        return sorted(found, key=lambda turn: turn["sent_at"])

    @property
    def phases(self):
        """Every message that the service took, by its phase."""
        return [turn["phase"] for turn in self.turns]

    def calls(self, operation):
        return [call for call in self.workspace.calls if call["operation"] == operation]

    def configure(self, **tables):
        self.settings = merged(self.settings, tables)
        (self.folder / "sites.toml").write_text(to_toml(self.settings), encoding="utf-8")

    def configure_site(self, **keys):
        self.configure(sites={self.site: keys})

    def add_sites(self, count):
        names = [f"{self.site}-{number}" for number in range(count)]
        self.configure(sites={name: {} for name in names})
        return names

    def add_server(self, name="notes"):
        table = {"url": f"https://mcp.example.com/{name}", "permission": "always_allow"}
        self.configure(mcp_servers={name: table}, allow={"mcp_servers": [name]})
        self.configure_site(mcp_servers={"add": [name]})

    def add_skill(self, name="style"):
        path = self.folder / "skills" / name / "SKILL.md"
        path.parent.mkdir(parents=True)
        path.write_text(f"---\nname: {name}\ndescription: How we write.\n---\nBe brief.\n")
        self.configure(skills={name: {"path": f"skills/{name}"}})
        return path

    def fault(self, operation, effect="status", **fields):
        self.workspace.script.faults.append(Fault(operation=operation, effect=effect, **fields))

    def mishap(self, kind, phase, **fields):
        self.workspace.script.mishaps.append(Mishap(kind=kind, phase=phase, **fields))

    @contextlib.contextmanager
    def holding(self, phase, times=1):
        """Turns of this phase do not end before the block does."""
        slow = Mishap(kind="slow", phase=phase, times=times, amount=math.inf)
        self.workspace.script.mishaps.append(slow)
        yield
        slow.amount = 0

    def setup(self):
        result = cli("setup")
        assert result.status == 0, result
        self.workspace.calls.clear()

    def run(self, *options, key="k"):
        if self.ports is None:
            return cli(*self._run(options, key))
        record = asyncio.run(self.attempt(*options, key=key))
        return Result(record.exit_status, record.model_dump_json(), "")

    def attempt(self, *options, key="k", launch=None):
        """The run on the ports in memory, as a coroutine."""
        from editdesk.flows.site import write_article

        request = Request.of(
            key=key,
            topic=options[options.index("--topic") + 1] if "--topic" in options else None,
            draft_only="--draft-only" in options,
            allow_similar="--allow-similar" in options,
        )
        return memory.attempt(load_config(), self.site, request, self.ports, write_article, launch)

    def start(self, *options, key="k", site=None):
        """The run, as a process that can be killed."""
        return self.start_command(*self._run(options, key, site))

    def start_command(self, *arguments):
        self._processes.append(Process(list(arguments), self.folder))
        return self._processes[-1]

    def wait_for_turn(self, phase, seconds=60):
        def is_under_way():
            return self.phases[-1:] == [phase] and any(session["working"] for session in self.sessions)

        until(is_under_way, seconds, what=f"the {phase} turn")

    def working_run(self, phase="edit", key="k"):
        """A process whose turn of this phase never ends, and whose record shows that turn."""
        self.mishap("hang", phase)
        process = self.start(key=key)
        self.wait_for_turn(phase)
        until(lambda: len(self.records().get(key, {}).get("phases", [])) == len(self.phases))
        return process

    def end_processes(self):
        for process in self._processes:
            process.kill()

    def artifacts(self, *kinds, url=None):
        wanted = {"key": {"like_": self.site}, "type": {"any_": kinds}}
        return prefect_api("/artifacts/filter", {"artifacts": wanted, "sort": "KEY_ASC"}, url=url)

    def records(self, url=None):
        if self.ports:
            return {
                key: record.model_dump(mode="json") for (_, key), record in self.ports.records.saved.items()
            }
        # A record that moves to another flow run has two copies for a while, and the newer one counts.
        copies = sorted(self.artifacts("run-record", url=url), key=lambda one: (one["key"], one["created"]))
        return {artifact["data"]["key"]: artifact["data"] for artifact in copies}

    def lose_locks(self):
        for variable in prefect_api("/variables/filter", {}):
            prefect_api(f"/variables/{variable['id']}", method="DELETE")

    def lose_drafts(self):
        """Their folders, as if this were another machine."""
        shutil.rmtree(self.folder / "drafts", ignore_errors=True)

    def wipe(self):
        """Loses all that is not on the service: records, locks, clones and drafts."""
        if self.ports:
            self.ports = memory.new_ports()
        else:
            for artifact in self.artifacts("run-record", "draft-copy", "draft-decided"):
                prefect_api(f"/artifacts/{artifact['id']}", method="DELETE")
            self.lose_locks()
        self.lose_drafts()
        shutil.rmtree(self.folder / ".editdesk", ignore_errors=True)

    def assert_paid_once(self, result, phases=CLEAN_RUN, outcome="drafted"):
        assert (result.record["outcome"], result.record["reason"]) == (outcome, None)
        assert (len(self.writers), len(self.sessions)) == (1, 1 + ("verify" in phases))
        assert self.phases == phases
        assert not any(session["working"] for session in self.sessions)

    def _run(self, options, key, site=None):
        return ["run", site or self.site, "--json", *(["--key", key] if key else []), *options]
