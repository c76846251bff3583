"""What a person has changed on a deployment in the UI, and what of it an apply keeps.

An edit stays until sites.toml changes the very same thing. Then sites.toml wins, and the apply says so.
"""

from collections import Counter
from typing import Any

from attrs import Factory, define
from prefect.client.schemas.actions import DeploymentScheduleCreate
from prefect.client.schemas.objects import DeploymentSchedule
from prefect.client.schemas.responses import DeploymentResponse
from prefect.client.schemas.schedules import CronSchedule

from editdesk.redaction import one_line
from editdesk.runtime.names import SCHEDULE_SLUG, STAMP, cron_in_words, schedule_stamp

Parameters = dict[str, Any]


@define
class Applied:
    actions: Counter[str] = Factory(Counter)
    """How many deployments were created, updated, unchanged and removed."""
    kept: list[str] = Factory(list)
    replaced: list[str] = Factory(list)


def stamp_of(schedule: object) -> str:
    is_plain = isinstance(schedule, CronSchedule) and schedule.day_or
    return schedule_stamp(described(schedule) if is_plain or schedule is None else repr(schedule))


def described(schedule: object) -> str:
    if isinstance(schedule, CronSchedule):
        return cron_in_words(schedule.cron, schedule.timezone)
    return cron_in_words(None, None) if schedule is None else f"`{one_line(str(schedule))}`"


def own_schedule(deployment: DeploymentResponse | None) -> DeploymentSchedule | None:
    return next((s for s in (deployment.schedules if deployment else ()) if s.slug == SCHEDULE_SLUG), None)


def schedule_in_force(stated: CronSchedule | None, old: DeploymentResponse | None) -> Any:
    """Ours as it is on the server, unless sites.toml has changed it since the last apply."""
    if old and (old.version or "").endswith(stamp_of(stated)):
        return (ours := own_schedule(old)) and ours.schedule
    return stated


def merged_schedules(
    name: str, stated: CronSchedule | None, old: DeploymentResponse | None, applied: Applied
) -> list[DeploymentScheduleCreate]:
    """Schedules that a person added stay, and so do the pause and the parameters that they gave ours."""
    ours = own_schedule(old)
    chosen = schedule_in_force(stated, old)
    was = ours.schedule if ours else None
    if stamp_of(chosen) != stamp_of(stated):
        applied.kept.append(
            f"{name}: {described(chosen)}, as set in the UI, stays in place of {described(stated)} from "
            "sites.toml, until you change the schedule there."
        )
    elif old and stamp_of(was) != stamp_of(stated) and not (old.version or "").endswith(stamp_of(was)):
        applied.replaced.append(
            f"{name}: sites.toml replaced {described(was)}, which the UI had, with {described(stated)}."
        )
    if ours and ours.parameters and chosen is None:
        applied.replaced.append(f"{name}: {_lost(ours.parameters, 'its schedule')}")
    added = [
        DeploymentScheduleCreate(schedule=s.schedule, active=s.active, slug=s.slug, parameters=s.parameters)
        for s in (old.schedules if old else ())
        if s.slug != SCHEDULE_SLUG
    ]
    if chosen is None:
        return added
    settings = {"active": ours.active, "parameters": ours.parameters} if ours else {}
    return [*added, DeploymentScheduleCreate(schedule=chosen, slug=SCHEDULE_SLUG, **settings)]


def merged_parameters(
    name: str, stated: Parameters, old: DeploymentResponse | None, applied: Applied
) -> Parameters:
    before = old.parameters if old else {}
    for key, value in stated.items():
        if before.get(key, value) != value:
            edit = _listed({key: before[key]})
            applied.replaced.append(f"{name}: sites.toml replaced {edit}, which the UI had, with {value!r}.")
    if edits := _listed({key: value for key, value in before.items() if key not in stated}):
        applied.kept.append(f"{name}: its runs from Prefect keep {edits}, as set in the UI.")
    return before | stated


def other_settings(old: DeploymentResponse, pool: str, version: str) -> dict[str, Any]:
    """The rest of the UI's form, which sites.toml has no say in. Only an upgrade renews the description."""
    limit = old.global_concurrency_limit
    kept: dict[str, Any] = {
        "concurrency_limit": limit and limit.limit,
        "concurrency_options": old.concurrency_options,
    }
    if old.work_pool_name == pool:
        kept["work_queue_name"] = old.work_queue_name
    is_same_flow = (old.version or "").partition(STAMP)[0] == version.partition(STAMP)[0]
    if is_same_flow:
        kept["description"] = old.description
    return kept


def note_removal(old: DeploymentResponse, applied: Applied) -> None:
    given = [old.parameters, *(schedule.parameters for schedule in old.schedules)]
    if edits := {key: value for one in given for key, value in one.items() if value and key != "site"}:
        applied.replaced.append(f"{old.name}: {_lost(edits, 'the site')}")


def _lost(parameters: Parameters, what: str) -> str:
    return f"sites.toml no longer has {what}, so {_listed(parameters)}, as set in the UI, is gone with it."


def _listed(parameters: Parameters) -> str:
    """The UI's form saves its empty fields too."""
    return one_line(", ".join(f"{key} = {value!r}" for key, value in parameters.items() if value), 500)
