"""What waits, runs, failed, was spent and comes next, read from the server without changing it."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Any

from prefect.client.orchestration import PrefectClient
from prefect.client.schemas.objects import FlowRun

from editdesk.articles.copies import Copy
from editdesk.articles.drafts import Draft, Drafts
from editdesk.deployments.next_runs import NextRun, next_runs
from editdesk.engine.batch import generated_key
from editdesk.engine.claims import site_claim
from editdesk.errors import UsageError
from editdesk.flows.fix import fix_flow
from editdesk.flows.revise import revise_flow
from editdesk.flows.site import all_sites_flow, site_flow
from editdesk.history import failures
from editdesk.history.record import RunRecord, now
from editdesk.history.spending import Spending
from editdesk.history.summary import dollars, trouble
from editdesk.policy.config import Config
from editdesk.policy.request import JobName, Request
from editdesk.runtime.claims import VariableClaims
from editdesk.runtime.deciding import decisions_on
from editdesk.runtime.liveness import life_of, read_flow_run, will_go_on
from editdesk.runtime.private_api import query_all
from editdesk.runtime.states import NOT_STARTED
from editdesk.runtime.store import RecordStore

_JOBS: dict[str, JobName] = {
    site_flow.name: "write",
    all_sites_flow.name: "write",
    revise_flow.name: "revise",
    fix_flow.name: "fix",
}


@dataclass(frozen=True)
class Entry:
    record: RunRecord
    reason: str


@dataclass(frozen=True)
class Overview:
    waiting: list[Draft | Copy]
    running: list[Entry]
    failed: list[Entry]
    spending: Spending
    coming: list[NextRun]


async def overview(client: PrefectClient | None, config: Config) -> Overview:
    """`client` is None for a project that has never had a run."""
    today, coming = datetime.now(config.zone).date(), await next_runs(client, config)
    if client is None:
        drafts = (draft for site in config.sites for draft in Drafts(config, site).all() if draft.is_open)
        return Overview(list(drafts), [], [], Spending(config.limits, config.zone, today, []), coming)
    # That covers the month too, and the day by which a key's date in UTC can differ.
    since = today - timedelta(days=failures.DAYS + 1)
    records = {(record.site, record.key): record async for record in RecordStore(client).read(since)}
    records |= await _under_way(client, config)
    records = await _never_started(client, config, since) | records
    ours = [record for record in records.values() if record.site in config.sites]
    running, failed = [], [Entry(record, trouble(record) or "") for record in failures.open_failures(ours)]
    for record in (record for record in ours if record.outcome == "running"):
        flow_run = await read_flow_run(client, record.flow_run_id) if record.flow_run_id else None
        if flow_run and life_of(flow_run) != "dead":
            running.append(Entry(record, _doing(record)))
        elif flow_run and will_go_on(flow_run):
            running.append(Entry(record, "It has no process, and waits for a worker to resume it."))
        else:
            failed.insert(0, Entry(record, "Its process ended before the run did."))
    busy = {(entry.record.site, entry.record.key) for entry in running}
    drafts_waiting = await decisions_on(client, config).room.waiting()
    waiting = [one for one in drafts_waiting if (one.manifest.site, one.manifest.key) not in busy]
    return Overview(
        waiting, running, failed, Spending(config.limits, config.zone, today, records.values()), coming
    )


async def _under_way(client: PrefectClient, config: Config) -> dict[tuple[str, str], RunRecord]:
    """The claims also show a run that has no record yet, and an old one that has been resumed."""
    sites, found = {site_claim(site): site for site in config.sites}, {}
    for name, holder in (await VariableClaims(client).holders(list(sites))).items():
        if (site := sites[name]) and holder.key:
            begun = RunRecord(site=site, key=holder.key, flow_run_id=str(holder.flow_run_id))
            found[site, holder.key] = await RecordStore(client).find(site, holder.key) or begun
    return found


async def _never_started(
    client: PrefectClient, config: Config, since: date
) -> dict[tuple[str, str], RunRecord]:
    """The last of each site and job that failed before it had a record, as under a worker with no key."""
    wanted = {
        "state": {"name": {"any_": ["Failed"]}},
        "deployment_id": {"is_null_": False},
        "start_time": {"after_": f"{since}T00:00:00Z"},
    }
    last: dict[tuple[str, str], RunRecord] = {}
    for name, job in _JOBS.items():
        of_flow = {"flows": {"name": {"any_": [name]}}, "flow_runs": wanted, "sort": "START_TIME_ASC"}
        for flow_run in map(FlowRun.model_validate, await query_all(client, "flow_runs", **of_flow)):
            with contextlib.suppress(
                UsageError
            ):  # A form that was filled in wrongly has nothing to go on with.
                last |= {(r.site, job): r for r in _records_for(flow_run, job, config)}
    return {(record.site, record.key): record for record in last.values()}


def _records_for(flow_run: FlowRun, job: JobName, config: Config) -> Iterator[RunRecord]:
    message, given = (flow_run.state and flow_run.state.message) or "", flow_run.parameters
    if not message.startswith(NOT_STARTED):
        return
    request, due = Request.of(**given, job=job), flow_run.expected_start_time or now()
    fields: dict[str, Any] = {"job": job, "request": request.stated, "started_at": flow_run.start_time}
    for site in config.chosen([given["site"]] if "site" in given else given.get("sites", ())):
        key, reason = request.key or generated_key(flow_run.id, due), message.removeprefix(NOT_STARTED)
        yield RunRecord(site=site, key=key, outcome="failed", reason=reason, cost_usd=0, **fields)


def _doing(record: RunRecord) -> str:
    if not record.phases:
        return "It is preparing its session."
    return f"It is in {record.phases[-1].name}, and has cost {dollars(record.cost_usd)} so far."
