"""When each site runs next, by sites.toml and by what a person has set in the UI."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from zoneinfo import ZoneInfo

from prefect.client.orchestration import PrefectClient
from prefect.client.schemas.responses import DeploymentResponse

from editdesk.deployments.definitions import cron_of, our_deployments
from editdesk.deployments.edits import SCHEDULE_SLUG, own_schedule, schedule_in_force
from editdesk.history.record import now
from editdesk.policy.config import Config, Site
from editdesk.runtime.private_api import next_time


@dataclass(frozen=True)
class NextRun:
    site: str
    at: datetime | None
    is_paused: bool = False

    def __str__(self) -> str:
        if self.at is None:
            return "paused" if self.is_paused else "no schedule"
        return f"{self.at:%Y-%m-%d %H:%M} {self.at.tzinfo}"


async def next_runs(client: PrefectClient | None, config: Config) -> list[NextRun]:
    found = await our_deployments(client) if client else []
    deployments = {one.name: one for one in found if one.parameters.get("site") == one.name}
    runs = []
    for name, site in config.sites.items():
        schedules = list(_schedules(site, deployment := deployments.get(name)))
        is_paused = bool(deployment and deployment.paused)
        times = [await next_time(schedule, now()) for schedule, is_on in schedules if is_on and not is_paused]
        at = min(filter(None, times), default=None)
        runs.append(
            NextRun(name, at and at.astimezone(ZoneInfo(site.timezone)), bool(schedules and not times))
        )
    return runs


def _schedules(site: Site, deployment: DeploymentResponse | None) -> Iterator[tuple[object, bool]]:
    """Each with whether it is active."""
    if schedule := schedule_in_force(cron_of(site.schedule, site.timezone), deployment):
        yield schedule, not (ours := own_schedule(deployment)) or ours.active
    added = (one for one in (deployment.schedules if deployment else ()) if one.slug != SCHEDULE_SLUG)
    yield from ((one.schedule, one.active) for one in added)
