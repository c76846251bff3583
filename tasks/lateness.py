"""Missed runs pile up while no worker polls, and Prefect never lets them expire. Each would be paid for."""

from datetime import timedelta

from prefect.client.schemas.filters import FlowRunFilter
from prefect.client.schemas.objects import StateType

from editdesk.history.record import now
from editdesk.tasks.batch import Batch

_OVERDUE = timedelta(seconds=30)


async def reason_to_skip(batch: Batch) -> str | None:
    flow_run = batch.attempt.flow_run
    due = flow_run.expected_start_time
    if not (flow_run.deployment_id and due and batch.is_first_use_of_key):
        return None
    delay = (flow_run.start_time or now()) - due
    if delay.total_seconds() > batch.config.limits.late:
        return f"It started {timedelta(seconds=int(delay.total_seconds()))} late, which is past limits.late."
    # A person's own topic is no repeat of the next run.
    if batch.request.topic or not (flow_run.auto_scheduled or delay > _OVERDUE):
        return None
    since_then = FlowRunFilter.model_validate(
        {
            "deployment_id": {"any_": [flow_run.deployment_id]},
            "expected_start_time": {"after_": due, "before_": now()},
            "state": {"type": {"not_any_": [StateType.CANCELLED, StateType.CANCELLING]}},
        }
    )
    for other in await batch.attempt.client.read_flow_runs(flow_run_filter=since_then):
        if (other.expected_start_time or due, other.id) > (due, flow_run.id):
            return "It is overdue, and a later run of this site is due as well."
    return None
