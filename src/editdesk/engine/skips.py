"""The two reasons why a new run is skipped before it pays: it is late, or it is another run's twin."""

from collections.abc import Iterable
from datetime import timedelta

from editdesk.engine.batch import Batch
from editdesk.history.record import RunRecord


class Skipped(Exception):
    """Its text is the reason."""


async def skip_if_late(batch: Batch) -> None:
    """Missed runs pile up while no worker polls, and Prefect never lets them expire."""
    launch = batch.launch
    if not (launch.is_scheduled and batch.has_new_key) or batch.request.topic:
        return
    delay = timedelta(seconds=int((launch.started_at - launch.due).total_seconds()))
    if delay.total_seconds() > batch.config.limits.late:
        raise Skipped(f"It started {delay} late, which is past limits.late.")
    if await batch.ports.schedule.has_successor():
        raise Skipped("It is overdue, and a later scheduled run of this site is due as well.")


async def skip_if_twin(batch: Batch, others: Iterable[RunRecord]) -> None:
    """A twin has the same parameters and no key of its own, as after a double click on Submit."""
    launch = batch.launch
    # A run may have waited for a worker, and its twin may have ended meanwhile.
    asked_at = launch.due if launch.is_immediate else launch.started_at
    for other in others if batch.has_new_key else ():
        flow_run_id = other.flow_run_id or "-"
        if other.request != batch.request.stated or not other.key.endswith(f"-{flow_run_id[-8:]}"):
            continue
        if other.ended_at:
            is_twin = other.ended_at > asked_at and other.outcome != "cancelled" and bool(other.session_id)
        else:
            is_twin = await batch.ports.schedule.is_under_way(flow_run_id)
        if is_twin:
            raise Skipped(
                f"The run {other.key} has the same parameters and was still under way, so nothing was paid "
                "for. For a second article, start another run once that one has ended."
            )
