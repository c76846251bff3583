"""When each site runs next, by sites.toml and by what a person has set in the UI."""

import contextlib
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from attrs import frozen

from editdesk.history.record import now
from editdesk.policy.config import Config, Site
from editdesk.policy.cron import next_firing
from editdesk.policy.jobs import WRITE
from editdesk.runtime.names import SCHEDULE_SLUG, cron_in_words, schedule_stamp
from editdesk.runtime.reader import Reader, StoredDeployment, StoredSchedule


@frozen
class NextRun:
    site: str
    at: datetime | None
    is_paused: bool = False

    def __str__(self) -> str:
        if self.at is None:
            return "paused" if self.is_paused else "no schedule"
        return f"{self.at:%Y-%m-%d %H:%M} {self.at.tzinfo}"


async def next_runs(reader: Reader | None, config: Config) -> list[NextRun]:
    found = await reader.deployments(WRITE.flow_name) if reader else []
    deployments = {one.name: one for one in found if one.parameters.get("site") == one.name}
    runs = []
    for name, site in config.sites.items():
        schedules = _schedules(site, deployment := deployments.get(name))
        is_paused = bool(deployment and deployment.paused)
        times = [await next_time(one.schedule, now()) for one in schedules if one.active and not is_paused]
        at = min(filter(None, times), default=None)
        runs.append(
            NextRun(name, at and at.astimezone(ZoneInfo(site.timezone)), bool(schedules and not times))
        )
    return runs


async def next_time(schedule: dict[str, Any], after: datetime) -> datetime | None:
    """Prefect takes seconds to load, so it is asked only about what the cron parser cannot tell."""
    if cron := schedule.get("cron"):
        with contextlib.suppress(ValueError):  # The UI takes a cron expression that never fires.
            zone = ZoneInfo(schedule.get("timezone") or "UTC")
            day_or = schedule.get("day_or", True)
            if firing := next_firing(cron, zone, after, day_or=day_or):
                return firing
    from editdesk.runtime.undocumented import api

    try:
        return await api.next_time(schedule, after)
    except ValueError:
        return None


def _schedules(site: Site, deployment: StoredDeployment | None) -> list[StoredSchedule]:
    """Those on the server, but with that of sites.toml as ours if it has changed since it was applied."""
    found = deployment.schedules if deployment else []
    stamp = schedule_stamp(cron_in_words(site.schedule, site.timezone))
    if deployment and (deployment.version or "").endswith(stamp):
        return found
    added = [one for one in found if one.slug != SCHEDULE_SLUG]
    is_active = all(one.active for one in found if one.slug == SCHEDULE_SLUG)
    stated = StoredSchedule(SCHEDULE_SLUG, is_active, {"cron": site.schedule, "timezone": site.timezone})
    return [stated, *added] if site.schedule else added
