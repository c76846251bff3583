"""A project, a simulator and a Prefect server, each in its own process, and a stopwatch."""

import contextlib
import os
import subprocess
import sys
import tempfile
import threading
import time
import tomllib
from pathlib import Path

import httpx
import psutil
from attrs import define

from tests.support.isolation import free_port, start_editdesk, start_server
from tests.support.toml import merged, to_toml

TURN_SECONDS = 10


@define
class Measured:
    seconds: float
    megabytes: float
    status: int


def measure(*arguments, folder=None):
    """The whole process: from before the interpreter starts until it has gone."""
    started, sizes = time.monotonic(), [0]

    def sample_memory(process):
        # The kernel's own peak would start from the size of this process, which forked it.
        with contextlib.suppress(psutil.Error):
            while True:
                sizes.append(process.memory_info().rss)
                time.sleep(0.1)

    with tempfile.TemporaryFile() as errors:
        command = [sys.executable, *map(str, arguments)]
        process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=errors)
        sampler = threading.Thread(target=sample_memory, args=(psutil.Process(process.pid),))
        sampler.start()
        process.wait()
        seconds = time.monotonic() - started
        sampler.join()
        if process.returncode > 1:
            errors.seek(0)
            raise SystemExit(f"{command} failed:\n{errors.read()[-2000:].decode(errors='replace')}")
    return Measured(seconds, max(sizes) / 1024**2, process.returncode)


class Bench:
    def __init__(self, folder, simulator_url):
        self.folder, self._url = folder, simulator_url

    def editdesk(self, *arguments):
        return measure("-m", "editdesk", *arguments, folder=self.folder)

    def bare_loop(self, sites):
        lock = tomllib.loads((self.folder / "sites.lock").read_text())
        script = Path(__file__).with_name("bare_loop.py")
        return measure(script, lock["agent"]["id"], lock["environment"]["id"], sites)

    def script(self, mishaps=(), **conditions):
        body = {"conditions": {"turn_seconds": TURN_SECONDS} | conditions, "mishaps": list(mishaps)}
        httpx.put(f"{self._url}/simulator/script", json=body).raise_for_status()

    def ledger(self, since=0):
        ledger = httpx.get(f"{self._url}/simulator/ledger", timeout=120).json()
        ledger["calls"] = [call for call in ledger["calls"] if call["at"] >= since]
        ledger["sessions"] = [
            s for s in ledger["sessions"] if s["turns"] and s["turns"][0]["sent_at"] >= since
        ]
        turns = (turn for session in ledger["sessions"] for turn in session["turns"])
        return ledger | {"turns": sorted(turns, key=lambda turn: turn["sent_at"])}


@contextlib.contextmanager
def bench(sites=1, *, prefect=True, simulate=(), **tables):
    settings = {
        "base": {"tools": ["web_search", "text_editor"]},
        "allow": {"tools": ["web_search", "bash", "text_editor"]},
        "defaults": {"tools": {"add": ["bash"]}},
        "sites": {f"site-{number}": {} for number in range(sites)},
    }
    with tempfile.TemporaryDirectory(prefix="editdesk-bench-") as temporary, contextlib.ExitStack() as stack:
        folder, port = Path(temporary), free_port()
        (folder / "sites.toml").write_text(to_toml(merged(settings, tables)), encoding="utf-8")
        os.environ["ANTHROPIC_BASE_URL"] = url = f"http://127.0.0.1:{port}"
        log = folder / "simulator.log"
        simulator = start_editdesk("simulate", "--port", port, *simulate, folder=folder, log=log)
        stack.callback(simulator.wait)
        stack.callback(simulator.kill)
        if prefect:
            stack.callback(start_server(folder, lasting=True).stop)
        while url not in log.read_text():
            time.sleep(0.1)
        made = Bench(folder, url)
        made.script()
        made.editdesk("setup")
        yield made
