"""A project after a year of use, beside a new one. No server is up unless `serve` is measured."""

import contextlib
import os
import shutil
import statistics
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

import psutil

from benchmarks.bench import bench, measure
from benchmarks.history import add_drafts, add_runs
from tests.support.isolation import free_port, start_editdesk
from tests.support.project import until

RECORDS = 20_000
_SETTINGS = {
    "limits": {"usd_per_day": 1000, "usd_per_month": 10_000},
    "defaults": {"topics": "topics.txt", "schedule": "40 7 1 1 *"},
}


@contextlib.contextmanager
def _with_one_run(sites):
    with patch.dict(os.environ), bench(sites, prefect=False, **_SETTINGS) as at:
        del os.environ["PREFECT_API_URL"]
        (at.folder / "topics.txt").write_text("".join(f"Subject {letter * 9}\n" for letter in "abcdefghijkl"))
        at.script(turn_seconds=0)
        at.editdesk("run", "site-0")
        yield at, [f"site-{number}" for number in range(sites)]


def aged_run():
    """All the records are of the site that runs, which is the worst case."""
    with _with_one_run(1) as (at, sites), tempfile.TemporaryDirectory() as other:
        new = shutil.copytree(at.folder, Path(other, "new"))
        add_runs(at.folder, RECORDS, sites)
        at.script(turn_seconds=1)
        for what in (f"{RECORDS:,} records", "a draft folder for each as well"):
            pairs = [(_first_prompt(at, at.folder), _first_prompt(at, new)) for _ in range(3)]
            aged, fresh = (statistics.median(pair[side][0] for pair in pairs) for side in (0, 1))
            ratio = f"{aged / fresh:.2f} x ({aged:.1f} s, new {fresh:.1f} s)"
            yield f"CPU to the first prompt, with {what}", ratio, "1.2 x"
            own, server = (max(pair[0][part] for pair in pairs) for part in (1, 2))
            yield "Peak memory of that run, and of its server", f"{own:.0f} MB, {server:.0f} MB", "350 MB"
            if "records" in what:
                add_drafts(at.folder, RECORDS, sites)


def _first_prompt(at, folder):
    """CPU seconds of the command and its server up to then, and the peak megabytes of each."""
    since, seconds, peaks = time.time(), None, {}
    command = start_editdesk("run", "site-0", "--allow-similar", folder=folder, log=folder / "run.log")
    while command.poll() is None:
        with contextlib.suppress(psutil.Error):
            for process in _family(command.pid):
                peaks[process.pid] = max(peaks.get(process.pid, 0), process.memory_info().rss / 1024**2)
            if seconds is None and at.ledger(since)["sessions"]:
                seconds = _cpu_seconds(command.pid)
        time.sleep(0.1)
    if command.returncode:
        raise SystemExit((folder / "run.log").read_text())
    return seconds, peaks.pop(command.pid), max(peaks.values())


def aged_reading():
    for count in (4, 50):
        with _with_one_run(count) as (at, sites):
            add_runs(at.folder, RECORDS, sites)
            yield _against_the_sdk(at, "report", f"{RECORDS:,} records of {count} sites")
            yield _against_the_sdk(at, "status", f"{RECORDS:,} records of {count} sites")
            if count == 50:
                add_drafts(at.folder, RECORDS, sites)
                yield _against_the_sdk(at, "status", "a draft folder for each as well")


def _against_the_sdk(at, command, what):
    pairs = [(at.editdesk(command).seconds, measure("-c", "import anthropic").seconds) for _ in range(7)]
    ours, sdk = (statistics.median(column) for column in zip(*pairs, strict=True))
    return f"{command} without serve, {what}", f"{ours / sdk:.2f} x ({ours:.2f} s, SDK {sdk:.2f} s)", "0.5 x"


def idle_serve():
    with _with_one_run(4) as (at, sites):
        yield _idle(at, "a new project")
        add_runs(at.folder, RECORDS, sites)
        add_drafts(at.folder, RECORDS, sites)
        yield _idle(at, f"{RECORDS:,} records and draft folders")


def _idle(at, what):
    log = at.folder / f"serve-{(port := free_port())}.log"
    serve = start_editdesk("serve", "--port", port, folder=at.folder, log=log)
    try:
        until(lambda: "Ctrl-C" in log.read_text(), 120)
        time.sleep(30)
        used, started = _cpu_seconds(serve.pid), time.monotonic()
        time.sleep(120)
        share = (_cpu_seconds(serve.pid) - used) / (time.monotonic() - started)
    finally:
        serve.terminate()
        serve.wait()
    return f"An idle serve with its server, {what}", f"{share:.1%} of a core", "3%"


def _family(pid):
    return [process := psutil.Process(pid), *process.children(recursive=True)]


def _cpu_seconds(pid):
    """With those of its children, living or ended."""
    return sum(sum(process.cpu_times()[:4]) for process in _family(pid))
