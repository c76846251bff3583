"""Ends the runs that no process will come back to, whatever state their flow run is in."""

import logging
import time
from collections import defaultdict
from datetime import UTC, date, timedelta
from uuid import UUID

from prefect.client.orchestration import PrefectClient
from prefect.client.schemas.objects import FlowRun, StateType

from editdesk.agents.roster import Roster
from editdesk.agents.service import connect
from editdesk.engine.notifications import notify_of
from editdesk.engine.takeover import close_run
from editdesk.errors import EditdeskError
from editdesk.history.record import Outcome, RunName, now
from editdesk.locks import site_lock
from editdesk.policy.config import Config
from editdesk.policy.lockfile import Project
from editdesk.runtime.flow_run import read_flow_run
from editdesk.runtime.liveness import is_given_up
from editdesk.runtime.locks import VariableLocks
from editdesk.runtime.records import RecordStore

_SCAN_SECONDS = 60

log = logging.getLogger("editdesk")


class Stranded:
    """An unfinished run keeps its site's lock, so it is found at once. Records are read once a minute."""

    def __init__(self, client: PrefectClient) -> None:
        self._client = client
        self._records = RecordStore(client)
        self._locks = VariableLocks(client)
        self._next_scan_at = 0.0
        self._scan_from: date | None = None

    async def sweep(self, config: Config) -> None:
        for flow_run_id, runs in (await self._unfinished(config)).items():
            flow_run = await read_flow_run(self._client, flow_run_id)
            if flow_run is None or is_given_up(flow_run):
                for site, key in runs:
                    await self._close(config, site, key, flow_run)

    async def close_runs_of(self, config: Config, flow_run: FlowRun, reason: str) -> None:
        for site, key in (await self._unfinished(config)).get(flow_run.id, ()):
            await self._close(config, site, key, flow_run, reason)

    async def _unfinished(self, config: Config) -> dict[UUID, set[RunName]]:
        """By flow run."""
        sites = {site_lock(site): site for site in config.sites}
        found = defaultdict(set)
        for name, holder in (await self._locks.holders(list(sites))).items():
            if holder.key:
                found[holder.flow_run_id].add((sites[name], holder.key))
        if time.monotonic() >= self._next_scan_at:
            # The first scan reads every record. Later ones go back only as far as the oldest running one.
            oldest = now().date() - timedelta(days=1)
            async for record in self._records.outlines(self._scan_from):
                if record.outcome == "running" and record.site in config.sites:
                    found[UUID(record.flow_run_id or UUID(int=0).hex)].add(record.run)
                    oldest = min(oldest, record.started_at.astimezone(UTC).date())
            self._scan_from, self._next_scan_at = oldest, time.monotonic() + _SCAN_SECONDS
        return found

    async def _close(
        self, config: Config, site: str, key: str, flow_run: FlowRun | None, reason: str = ""
    ) -> None:
        """`reason` is given by the watchdog, which then tells a person by itself."""
        is_cancelled = not flow_run or flow_run.state_type in (StateType.CANCELLING, StateType.CANCELLED)
        outcome: Outcome = "cancelled" if is_cancelled else "failed"
        found = f"Its flow run is {flow_run.state_name if flow_run else 'deleted'}, and has no process."
        # A live run that holds the site stops the site's orphans by itself.
        if not (lock := await self._locks.take(site_lock(site))):
            return
        try:
            record = await self._records.find(site, key)
            if record and flow_run and record.outcome == "running" and record.flow_run_id != str(flow_run.id):
                return  # Another flow run has taken the key over, and its own state decides.
            async with connect(config) as service:
                roster = Roster(service, Project.of(config).agent_id, key)
                closed = await close_run(self._records, roster, site, key, outcome, reason or found)
            if closed and not reason:
                log.warning("%s: the run %s was stopped. %s", site, key, found)
                await notify_of(config, closed)
        except EditdeskError as error:
            log.warning("%s: the run %s could not be stopped yet. %s", site, key, error)
        finally:
            await self._locks.release(lock)
