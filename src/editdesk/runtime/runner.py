"""One flow run around any number of sites: opens what they share, and turns their records into its state."""

import asyncio
import contextlib
import functools
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, cast

from prefect import Flow, flow
from prefect.client.schemas.objects import State
from prefect.exceptions import Abort
from prefect.logging import get_run_logger
from prefect.states import Cancelled, Completed, Failed, Scheduled

from editdesk import events
from editdesk.agents.service import connect
from editdesk.engine.attempt import Attempt
from editdesk.engine.batch import Batch
from editdesk.engine.notifications import notify
from editdesk.engine.ports import Ports, Unreachable
from editdesk.engine.recorder import Listener
from editdesk.engine.run import Steps
from editdesk.errors import EditdeskError
from editdesk.history.record import RunRecord
from editdesk.history.summary import headline, next_step
from editdesk.policy.config import Config
from editdesk.policy.config_file import load_config
from editdesk.policy.request import Request
from editdesk.redaction import one_line
from editdesk.runtime.claims import VariableClaims
from editdesk.runtime.flow_run import OwnFlowRun
from editdesk.runtime.liveness import TAG
from editdesk.runtime.steps import FEW_SITES
from editdesk.runtime.store import RecordStore

_STATE_NAMES = {"held": "Held", "skipped": "Skipped", "over_budget": "OverBudget", "refused": "Refused"}


async def run_as(
    public: Flow[..., Any], work: Callable[[], Awaitable[State[Any]]], **parameters: Any
) -> State[Any]:
    """Runs `work` under a public flow's name. It lets a command pass a listener, which is no parameter."""

    @flow(name=public.name, flow_run_name=public.flow_run_name, persist_result=False)
    @functools.wraps(public.fn)
    async def stand_in(*arguments: Any, **keywords: Any) -> State[Any]:
        return await work()

    state: Any = stand_in(**parameters, return_state=True)
    return cast("State[Any]", await state)


def logging_to_prefect(listen: Listener | None) -> Listener:
    """A listener that writes each event to the flow run's log, and then passes it to `listen`."""
    log = get_run_logger()

    def log_and_pass_on(record: RunRecord, event: events.Event) -> None:
        if isinstance(event, events.Broke):
            log.error("%s: unexpected error", record.site, exc_info=event.error)
        elif isinstance(event, events.Ended):
            log.info("%s. %s", headline(record), record.reason or "")
        elif line := str(event):
            (log.warning if isinstance(event, events.Warned) else log.info)("%s: %s", record.site, line)
        if listen:
            listen(record, event)

    return log_and_pass_on


async def run_sites(
    steps: Steps, sites: Sequence[str], parameters: Mapping[str, Any], listen: Listener | None = None
) -> State[Any]:
    """`parameters` are the flow's own, of which those that a Request has are used."""
    config = None
    try:
        config = load_config()
        chosen, request = config.chosen(sites), Request.of(**parameters)
        return await _run_sites(steps, config, chosen, request, logging_to_prefect(listen))
    except EditdeskError as error:
        get_run_logger().error("%s", error)
        if config:
            await notify(config, f"{one_line(', '.join(sites)) or 'all sites'}: failed", str(error))
        return Failed(message=f"failed: {error}")


async def _run_sites(
    steps: Steps, config: Config, sites: Sequence[str], request: Request, listen: Listener
) -> State[Any]:
    queue, at_once = iter(sites), min(len(sites), config.limits.sessions)
    records: dict[str, RunRecord | None] = dict.fromkeys(sites)

    async def take_turns() -> None:
        for site in queue:
            if launch.stop is None:
                records[site] = await Attempt(batch, site, listen).make(steps)

    async with connect(config) as service, OwnFlowRun.living() as own:
        client, launch = own.client, own.launch
        ports = Ports(RecordStore(client, own.calls), VariableClaims(client, own, at_once), own, launch)
        batch = Batch(config, sites, request, ports, service)
        subject = sites[0] if len(sites) == 1 else f"{len(sites)} sites"
        tags = {*own.flow_run.tags, TAG, *(f"site:{site}" for site in sites if len(sites) <= FEW_SITES)}
        await client.update_flow_run(launch.flow_run_id, name=f"{subject} {batch.key}", tags=sorted(tags))
        with own.catching_signals():
            await asyncio.gather(*(take_turns() for _ in range(at_once)))
            if None in records.values():
                with contextlib.suppress(Unreachable):
                    await own.look()
            # Prefect would not let a paused flow run end.
            await launch.wait_while_paused()

    if launch.stop == "restarting" and not launch.pause:
        news = "Its worker was stopped. The next one goes on with it."
        await client.set_flow_run_state(own.flow_run.id, Scheduled(name="Resuming", message=news), force=True)
    if launch.stop not in (None, "cancelled"):
        raise Abort("The flow run's state is no longer this process's to set.")
    return _state_of(list(records.values()), was_cancelled=launch.stop == "cancelled")


def _state_of(records: Sequence[RunRecord | None], *, was_cancelled: bool) -> State[Any]:
    outcomes = Counter(record.outcome if record else "not run here" for record in records)
    if len(records) == 1 and (record := records[0]):
        name = _STATE_NAMES.get(record.outcome)
        message = " ".join(filter(None, [f"{headline(record)}.", record.reason, next_step(record)]))
    else:
        name = None
        unwell = [f"{r.site} ({r.outcome}): {r.reason}" for r in records if r and r.exit_status]
        counts = ", ".join(f"{count} {outcome}" for outcome, count in outcomes.items())
        message = " ".join([f"{counts}.", *unwell[:5]])
    details: dict[str, Any] = {"message": one_line(message, 2000), **({"name": name} if name else {})}
    if was_cancelled:
        return Cancelled(message=details["message"])
    if outcomes.keys() & {"failed", "over_budget", "refused"}:
        return Failed(**details)
    return Cancelled(**details) if outcomes.keys() & {"cancelled", "not run here"} else Completed(**details)
