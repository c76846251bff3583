"""Makes a Prefect server's deployments match sites.toml, touching only what differs."""

import contextlib
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from prefect import Flow
from prefect.client.orchestration import PrefectClient
from prefect.client.schemas.actions import DeploymentScheduleCreate, WorkPoolCreate
from prefect.client.schemas.filters import DeploymentFilter
from prefect.client.schemas.responses import DeploymentResponse
from prefect.client.schemas.schedules import CronSchedule
from prefect.client.schemas.sorting import DeploymentSort
from prefect.exceptions import ObjectAlreadyExists
from pydantic import ValidationError

from editdesk.errors import UsageError
from editdesk.flows.fix import fix_flow
from editdesk.flows.report import report_flow
from editdesk.flows.review import approve_flow
from editdesk.flows.revise import revise_flow
from editdesk.flows.send_back import revise_draft_flow
from editdesk.flows.site import all_sites_flow, site_flow
from editdesk.policy.config import Config
from editdesk.policy.lock import content_hash
from editdesk.runtime.liveness import TAG

PAYING_FLOWS: tuple[Flow[..., Any], ...] = (
    site_flow,
    all_sites_flow,
    revise_flow,
    fix_flow,
    revise_draft_flow,
)
_FLOWS: tuple[Flow[..., Any], ...] = (*PAYING_FLOWS, approve_flow, report_flow)
_VERSION_PREFIX = "editdesk-"
_SCHEDULE_SLUG = "sites-toml"
# It has no variables, so that the UI's form cannot change a run's command, environment or config file.
_JOB_TEMPLATE = {
    "job_configuration": {"command": "python3 -m prefect.engine", "stream_output": True},
    "variables": {"type": "object", "properties": {}},
}


@dataclass(frozen=True)
class Wanted:
    flow: Flow[..., Any]
    name: str
    cron: str | None = None
    timezone: str = "UTC"
    parameters: dict[str, Any] = field(default_factory=dict)
    tags: tuple[str, ...] = (TAG,)


@dataclass
class Applied:
    actions: Counter[str] = field(default_factory=Counter)
    """How many were created, updated, unchanged and removed."""
    paused: set[str] = field(default_factory=set)


def wanted_by(config: Config) -> list[Wanted]:
    return [
        *(
            Wanted(site_flow, name, site.schedule, site.timezone, {"site": name}, (TAG, f"site:{name}"))
            for name, site in config.sites.items()
        ),
        Wanted(all_sites_flow, "all-sites"),
        Wanted(revise_flow, "revise"),
        Wanted(fix_flow, "fix"),
        Wanted(revise_draft_flow, "revise-draft"),
        Wanted(approve_flow, "approve"),
        Wanted(report_flow, "report", config.report.schedule, config.timezone),
    ]


async def apply(client: PrefectClient, config: Config, pool: str) -> Applied:
    await ensure_pool(client, pool)
    flow_ids = {flow.name: await client.create_flow(flow) for flow in _FLOWS}
    schemas = {flow.name: flow.parameters.model_dump_for_openapi() for flow in _FLOWS}
    existing = {(found.flow_id, found.name): found for found in await our_deployments(client)}
    applied = Applied()
    for wanted in wanted_by(config):
        flow = wanted.flow
        fields: dict[str, Any] = {
            "name": wanted.name,
            "description": flow.description,
            "entrypoint": f"{flow.fn.__module__}.{flow.fn.__name__}",
            "parameters": wanted.parameters,
            "parameter_openapi_schema": schemas[flow.name],
            "tags": list(wanted.tags),
            "work_pool_name": pool,
        }
        version = _VERSION_PREFIX + content_hash([fields, wanted.cron, wanted.cron and wanted.timezone])[:12]
        old = existing.pop((flow_ids[flow.name], wanted.name), None)
        schedules = _schedules(wanted, old)
        if flow is site_flow and old and (old.paused or not any(one.active for one in schedules)):
            applied.paused.add(wanted.name)
        if old and old.version == version and _same_times(old, schedules) and old.work_pool_name == pool:
            applied.actions["unchanged"] += 1
            continue
        flow_id, paused = flow_ids[flow.name], bool(old and old.paused)
        await client.create_deployment(flow_id, version=version, schedules=schedules, paused=paused, **fields)
        applied.actions["updated" if old else "created"] += 1
    for old in existing.values():
        # A copy that somebody made in the UI has our tag too, but not our name for it.
        is_a_site = old.flow_id == flow_ids[site_flow.name] and old.parameters.get("site") == old.name
        if is_a_site and old.work_pool_name == pool and (old.version or "").startswith(_VERSION_PREFIX):
            await client.delete_deployment(old.id)
            applied.actions["removed"] += 1
    return applied


async def our_deployments(client: PrefectClient) -> list[DeploymentResponse]:
    tagged = DeploymentFilter.model_validate({"tags": {"all_": [TAG]}})
    found: list[DeploymentResponse] = []
    by_name = DeploymentSort.NAME_ASC
    while page := await client.read_deployments(deployment_filter=tagged, offset=len(found), sort=by_name):
        found += page
    return found


async def ensure_pool(client: PrefectClient, pool: str) -> None:
    try:
        wanted = WorkPoolCreate(name=pool, type="process", base_job_template=_JOB_TEMPLATE)
    except ValidationError:
        raise UsageError(f"--pool {pool!r}: use letters, digits and hyphens.") from None
    if pool.lower().startswith("prefect") or not pool.strip():
        raise UsageError(f"--pool {pool!r}: Prefect keeps that name for itself. Choose another.")
    with contextlib.suppress(ObjectAlreadyExists):
        await client.create_work_pool(wanted)
    if (kind := (await client.read_work_pool(pool)).type) != "process":
        raise UsageError(
            f"--pool {pool}: that is a {kind} pool, and editdesk needs a process pool. Choose another."
        )


def _schedules(wanted: Wanted, old: DeploymentResponse | None) -> list[DeploymentScheduleCreate]:
    """Schedules that a person added stay, and so does their pausing of ours."""
    before = old.schedules if old else []
    kept = [
        DeploymentScheduleCreate(schedule=s.schedule, active=s.active, slug=s.slug, parameters=s.parameters)
        for s in before
        if s.slug != _SCHEDULE_SLUG
    ]
    if wanted.cron is None:
        return kept
    active = all(schedule.active for schedule in before if schedule.slug == _SCHEDULE_SLUG)
    cron = CronSchedule(cron=wanted.cron, timezone=wanted.timezone)
    return [*kept, DeploymentScheduleCreate(schedule=cron, active=active, slug=_SCHEDULE_SLUG)]


def _same_times(old: DeploymentResponse, schedules: list[DeploymentScheduleCreate]) -> bool:
    ours = [schedule.schedule for schedule in schedules if schedule.slug == _SCHEDULE_SLUG]
    return ours == [schedule.schedule for schedule in old.schedules if schedule.slug == _SCHEDULE_SLUG]
