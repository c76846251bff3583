"""One flow run around any number of sites: opens what they share, and turns their records into its state."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from typing import Any
from uuid import UUID

import prefect.runtime
from prefect import get_client
from prefect.client.schemas.objects import State
from prefect.exceptions import Abort
from prefect.logging import get_run_logger
from prefect.states import Cancelled, Completed, Failed, Scheduled

from editdesk.agents.marks import Ending
from editdesk.agents.service import connect
from editdesk.errors import EditdeskError
from editdesk.history.record import RunRecord
from editdesk.history.summary import headline, next_step
from editdesk.policy.config import Config
from editdesk.policy.loading import load_config
from editdesk.policy.lock import Project
from editdesk.policy.request import Request
from editdesk.redaction import one_line
from editdesk.tasks.attempt import TAG, Attempt
from editdesk.tasks.batch import Batch
from editdesk.tasks.conducting import Story, conduct
from editdesk.tasks.notifying import notify
from editdesk.tasks.run import Run
from editdesk.tasks.step import only_phases_are_tasks

_FEW_SITES = 20
"""Up to this many, each site is a tag of the flow run and each of its steps a task."""
_STATE_NAMES = {"held": "Held", "skipped": "Skipped", "over_budget": "OverBudget", "refused": "Refused"}


async def run_sites(story: Story, sites: Sequence[str], **asked: Any) -> State[Any]:
    config = None
    try:
        config = load_config()
        return await _run_sites(story, config, config.chosen(sites), Request.of(**asked))
    except EditdeskError as error:
        get_run_logger().error("%s", error)
        if config:
            await notify(config, f"{one_line(', '.join(sites)) or 'all sites'}: failed", str(error))
        return Failed(message=f"failed: {error}")


async def _run_sites(story: Story, config: Config, sites: Sequence[str], request: Request) -> State[Any]:
    client = get_client()
    attempt = Attempt(client, await client.read_flow_run(UUID(prefect.runtime.flow_run.id)))
    in_hand: set[asyncio.Task[Ending]] = set()
    queue = iter(sites)
    records: dict[str, RunRecord | None] = dict.fromkeys(sites)

    def stop() -> None:
        for work in in_hand:
            work.cancel()

    async def take_turns() -> None:
        only_phases_are_tasks.set(len(sites) > _FEW_SITES)
        for site in queue:
            if attempt.stop is None:
                records[site] = await conduct(Run(batch, site), story, in_hand)

    async with connect(config) as service:
        batch = Batch(Project.of(config), request, attempt, service, get_run_logger(), sites)
        subject = sites[0] if len(sites) == 1 else f"{len(sites)} sites"
        tags = {
            *attempt.flow_run.tags,
            TAG,
            *(f"site:{site}" for site in sites if len(sites) <= _FEW_SITES),
        }
        await client.update_flow_run(attempt.flow_run.id, name=f"{subject} {batch.key}", tags=sorted(tags))
        async with attempt.living(stop):
            await asyncio.gather(*(take_turns() for _ in range(batch.sites_at_once)))

    if attempt.stop == "restarting":
        resuming: State[None] = Scheduled(
            name="Resuming", message="Its worker was stopped. The next one goes on with it."
        )
        await client.set_flow_run_state(attempt.flow_run.id, resuming, force=True)
    if attempt.stop in ("restarting", "outlived"):
        raise Abort("The flow run's state is no longer this attempt's to set.")
    return _state_of(list(records.values()), was_cancelled=attempt.stop == "cancelled")


def _state_of(records: Sequence[RunRecord | None], *, was_cancelled: bool) -> State[Any]:
    outcomes = Counter(record.outcome if record else "not run here" for record in records)
    if len(records) == 1 and (record := records[0]):
        name = _STATE_NAMES.get(record.outcome)
        message = " ".join(filter(None, [f"{headline(record)}.", record.reason, next_step(record)]))
    else:
        name = None
        unwell = [f"{r.site} ({r.outcome}): {r.reason}" for r in records if r and r.exit_status]
        message = " ".join(
            [f"{', '.join(f'{count} {outcome}' for outcome, count in outcomes.items())}.", *unwell[:5]]
        )
    details: dict[str, Any] = {"message": one_line(message, 2000), **({"name": name} if name else {})}
    if was_cancelled:
        return Cancelled(message=details["message"])
    if outcomes.keys() & {"failed", "over_budget", "refused"}:
        return Failed(**details)
    return Cancelled(**details) if outcomes.keys() & {"cancelled", "not run here"} else Completed(**details)
