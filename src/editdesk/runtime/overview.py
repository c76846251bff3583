"""What waits, runs, failed, was spent and comes next. This module loads without Prefect."""

import contextlib
from collections.abc import Iterator
from datetime import UTC, date, datetime, time, timedelta
from typing import Any

from attrs import frozen

from editdesk.drafts.draft import Draft
from editdesk.drafts.folders import Folders
from editdesk.drafts.latest import waiting_drafts
from editdesk.errors import UsageError
from editdesk.history import failures
from editdesk.history.outline import Outline
from editdesk.history.record import RunName, now
from editdesk.history.spending import Spending
from editdesk.history.summary import dollars, trouble
from editdesk.locks import site_lock
from editdesk.policy.config import Config
from editdesk.policy.jobs import JOBS, WRITE, JobName
from editdesk.policy.request import Request, generated_key
from editdesk.runtime import names
from editdesk.runtime.history import History
from editdesk.runtime.liveness import life_of, will_go_on
from editdesk.runtime.next_runs import NextRun, next_runs
from editdesk.runtime.reader import Reader, StoredFlowRun

_JOBS = {job.flow_name: job for job in JOBS} | {names.ALL_SITES_FLOW: WRITE}
_ByRun = dict[RunName, Outline]


@frozen
class Entry:
    record: Outline
    reason: str


@frozen
class Overview:
    waiting: list[Draft]
    running: list[Entry]
    failed: list[Entry]
    spending: Spending
    coming: list[NextRun]


async def overview(reader: Reader | None, config: Config, folders: Folders) -> Overview:
    """`reader` is None for a project that has never had a run."""
    today = config.today
    coming = await next_runs(reader, config)
    waiting = await waiting_drafts(History(reader), folders)
    if reader is None:
        return Overview(waiting, [], [], Spending(config.limits, config.zone, today, []), coming)
    # That covers the month too, and the day by which a key's date in UTC can differ.
    since = today - timedelta(days=failures.DAYS + 1)
    records = {record.run: record async for record in History(reader).outlines(since)}
    records |= await _under_way(reader, config)
    records = await _never_started(reader, config, since) | records
    ours = [record for record in records.values() if record.site in config.sites]
    running = []
    failed = [Entry(record, trouble(record) or "") for record in failures.open_failures(ours)]
    for record in ours:
        if record.outcome == "running":
            flow_run = await reader.flow_run(record.flow_run_id) if record.flow_run_id else None
            if flow_run and life_of(flow_run) != "dead":
                running.append(Entry(record, _doing(record)))
            elif flow_run and will_go_on(flow_run):
                running.append(Entry(record, "It has no process, and waits for a worker to resume it."))
            else:
                failed.insert(0, Entry(record, "Its process ended before the run did."))
    busy = {entry.record.run for entry in running}
    waiting = [one for one in waiting if one.run not in busy]
    return Overview(
        waiting, running, failed, Spending(config.limits, config.zone, today, records.values()), coming
    )


async def _under_way(reader: Reader, config: Config) -> _ByRun:
    """The locks also show a run that has no record yet, and an old one that has been resumed."""
    sites = {names.LOCK_PREFIX + site_lock(site): site for site in config.sites}
    begun = {}
    for name, holder in (await reader.variables(list(sites))).items():
        if key := holder.get("key"):
            begun[sites[name], key] = Outline(site=sites[name], key=key, flow_run_id=holder["flow_run_id"])
    return begun | {
        run: Outline.of(record) for run, record in (await History(reader).records_of(begun)).items()
    }


async def _never_started(reader: Reader, config: Config, since: date) -> _ByRun:
    """The last of each site and job that failed before it had a record, as under a worker with no key."""
    last: _ByRun = {}
    for flow, job in _JOBS.items():
        for flow_run in await reader.failed_flow_runs(flow, datetime.combine(since, time(), UTC)):
            # A form that was filled in wrongly has nothing to go on with.
            with contextlib.suppress(UsageError):
                last |= {(r.site, job.name): r for r in _records_for(flow_run, job.name, config)}
    return {record.run: record for record in last.values()}


def _records_for(flow_run: StoredFlowRun, job: JobName, config: Config) -> Iterator[Outline]:
    message = (flow_run.state and flow_run.state.message) or ""
    given = flow_run.parameters
    if not message.startswith(names.NOT_STARTED) or "draft" in given:
        return
    request = Request.of(**given, job=job)
    due = flow_run.expected_start_time or now()
    fields: dict[str, Any] = {"job": job, "request": request.stated, "started_at": flow_run.start_time}
    for site in config.chosen([given["site"]] if "site" in given else given.get("sites", ())):
        key = request.key or generated_key(flow_run.id, due)
        reason = message.removeprefix(names.NOT_STARTED)
        yield Outline(site=site, key=key, outcome="failed", reason=reason, cost_usd=0, **fields)


def _doing(record: Outline) -> str:
    if not record.phases:
        return "It is preparing its session."
    return f"It is in {record.phases[-1].name}, and has cost {dollars(record.cost_usd)} so far."
