"""Makes a Prefect server's deployments match sites.toml, touching only what differs."""

import contextlib
from typing import Any

from attrs import Factory, frozen
from prefect import Flow
from prefect.client.orchestration import PrefectClient
from prefect.client.schemas.actions import WorkPoolCreate
from prefect.client.schemas.filters import FlowFilter
from prefect.client.schemas.responses import DeploymentResponse
from prefect.client.schemas.schedules import CronSchedule
from prefect.client.schemas.sorting import DeploymentSort
from prefect.exceptions import ObjectAlreadyExists
from pydantic import ValidationError

from editdesk.deployments.edits import (
    Applied,
    merged_parameters,
    merged_schedules,
    note_removal,
    other_settings,
    stamp_of,
)
from editdesk.errors import UsageError
from editdesk.flows.report import report_flow
from editdesk.flows.review import approve_flow, review_flow
from editdesk.flows.site import all_sites_flow, site_flow
from editdesk.policy.config import Config
from editdesk.policy.jobs import JOBS
from editdesk.policy.lockfile import content_hash
from editdesk.runtime.liveness import TAG

RESUMED_FLOWS = (*(job.flow for job in JOBS), all_sites_flow, review_flow)
"""A crashed run of these is started again, which repeats nothing that is paid for or pushed."""
_VERSION_PREFIX = "editdesk-"
# It has no variables, so that the UI's form cannot change a run's command, environment or config file.
_JOB_TEMPLATE = {
    "job_configuration": {"command": "python3 -m prefect.engine", "stream_output": True},
    "variables": {"type": "object", "properties": {}},
}


@frozen
class Wanted:
    flow: Flow[..., Any]
    name: str
    schedule: CronSchedule | None = None
    parameters: dict[str, Any] = Factory(dict)
    tags: tuple[str, ...] = (TAG,)


def wanted_by(config: Config) -> list[Wanted]:
    return [
        *(
            Wanted(
                site_flow, name, cron_of(site.schedule, site.timezone), {"site": name}, (TAG, f"site:{name}")
            )
            for name, site in config.sites.items()
        ),
        Wanted(all_sites_flow, "all-sites"),
        *(Wanted(job.flow, job.deployment) for job in JOBS if job.deployment),
        Wanted(approve_flow, "approve"),
        Wanted(review_flow, "review"),
        Wanted(report_flow, "report", cron_of(config.report.schedule, config.timezone)),
    ]


def cron_of(cron: str | None, timezone: str) -> CronSchedule | None:
    return CronSchedule(cron=cron, timezone=timezone) if cron else None


async def apply(client: PrefectClient, config: Config, pool: str) -> Applied:
    await ensure_pool(client, pool)
    flows = dict.fromkeys(wanted.flow for wanted in wanted_by(config))
    flow_ids = {flow.name: await client.create_flow(flow) for flow in flows}
    schemas = {flow: flow.parameters.model_dump_for_openapi() for flow in flows}
    existing = {(found.flow_id, found.name): found for found in await our_deployments(client)}
    applied = Applied()
    for wanted in wanted_by(config):
        flow = wanted.flow
        name = wanted.name
        fields: dict[str, Any] = {
            "name": name,
            "description": flow.description,
            "entrypoint": f"{flow.fn.__module__}.{flow.fn.__name__}",
            "parameter_openapi_schema": schemas[flow],
            "work_pool_name": pool,
        }
        version = _VERSION_PREFIX + content_hash(fields)[:12] + stamp_of(wanted.schedule)
        old = existing.pop((flow_ids[flow.name], name), None)
        schedules = merged_schedules(name, wanted.schedule, old, applied)
        parameters = merged_parameters(name, wanted.parameters, old, applied)
        # The UI's form may have saved one that the flow no longer has, with which no run could start.
        parameters = {key: value for key, value in parameters.items() if key in flow.parameters.properties}
        if old and (old.version, old.work_pool_name, old.parameters) == (version, pool, parameters):
            applied.actions["unchanged"] += 1
            continue
        fields |= {"parameters": parameters, "tags": sorted({*wanted.tags, *(old.tags if old else ())})}
        if old:
            fields |= other_settings(old, pool, version)
        flow_id = flow_ids[flow.name]
        paused = bool(old and old.paused)
        await client.create_deployment(flow_id, version=version, schedules=schedules, paused=paused, **fields)
        applied.actions["updated" if old else "created"] += 1
    for old in existing.values():
        # A copy that somebody made in the UI has our tag too, but not our name for it.
        is_a_site = old.flow_id == flow_ids[site_flow.name] and old.parameters.get("site") == old.name
        if is_a_site and old.work_pool_name == pool and (old.version or "").startswith(_VERSION_PREFIX):
            await client.delete_deployment(old.id)
            applied.actions["removed"] += 1
            note_removal(old, applied)
    return applied


async def our_deployments(client: PrefectClient) -> list[DeploymentResponse]:
    """By their flows, since a person may take our tag off a deployment."""
    names = [flow.name for flow in (*RESUMED_FLOWS, report_flow)]
    ours = FlowFilter.model_validate({"name": {"any_": names}})
    found: list[DeploymentResponse] = []
    by_name = DeploymentSort.NAME_ASC
    while page := await client.read_deployments(flow_filter=ours, offset=len(found), sort=by_name):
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
