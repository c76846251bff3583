"""What the sites of one flow run share: the connection, one listing of sessions, the base, the limits."""

import asyncio
import logging
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from editdesk.agents.roster import Roster
from editdesk.agents.service import Service
from editdesk.agents.uploads import Uploads
from editdesk.history.record import RunRecord, now
from editdesk.history.spending import Spending
from editdesk.history.store import RecordStore
from editdesk.policy.agent import Agent
from editdesk.policy.lock import Project
from editdesk.policy.request import Request
from editdesk.tasks.attempt import Attempt
from editdesk.tasks.claims import Claims
from editdesk.tasks.grouped import Grouped

Logger = logging.Logger | logging.LoggerAdapter[logging.Logger]
_RECENT_RUNS = 5


class Batch:
    def __init__(
        self,
        project: Project,
        request: Request,
        attempt: Attempt,
        service: Service,
        log: Logger,
        sites: Sequence[str],
    ) -> None:
        flow_run = attempt.flow_run
        self.project, self.config = project, project.config
        self.request, self.attempt, self.service, self.log = request, attempt, service, log
        # Made from the flow run alone, so that Retry comes back to the same key whatever the config says.
        created = (flow_run.expected_start_time or now()).astimezone(UTC)
        self.key = request.key or f"{created:%Y%m%d-%H%M}-{flow_run.id.hex[-8:]}"
        self.is_first_use_of_key = request.key is None and flow_run.run_count == 1
        self.roster = Roster(service, project.agent_id, self.key)
        self.uploads = Uploads(service, self.key, is_first_attempt=self.is_first_use_of_key)
        self.store = RecordStore(attempt.client)
        self.sites_at_once = min(len(sites), self.config.limits.sessions)
        self.claims = Claims(attempt, self.sites_at_once)
        self.interim_saves = asyncio.Lock()
        """Records of unfinished runs queue here, so that they cannot crowd out the calls that matter."""
        self.bases: dict[int | None, asyncio.Task[Agent]] = {}
        self._sites = sites
        self._recent: asyncio.Task[dict[str, list[RunRecord]]] | None = None
        self._reserving: dict[str, RunRecord] = {}
        self._reserve_together = Grouped(self._reserve)

    async def recent_runs(self, site: str, *, afresh: bool) -> list[RunRecord]:
        """Newest first. One reading serves many sites, but a run that it shows as running is read again."""
        if len(self._sites) > 1 and not afresh:
            self._recent = self._recent or asyncio.create_task(self.store.latest_of_many(self._sites))
            shared = (await asyncio.shield(self._recent)).get(site)
            if shared is not None and all(record.outcome != "running" for record in shared):
                return shared
        async with self.attempt.calls:
            return await self.store.latest(site, _RECENT_RUNS)

    async def reserve(self, record: RunRecord) -> str | None:
        """Sets the run's budget aside, or says which of the daily and monthly limits it would break."""
        limits = self.config.limits
        if limits.usd_per_day is None and limits.usd_per_month is None:
            record.budget_usd = self.config.budget(record.site)
            return None
        self._reserving[record.site] = record
        try:
            return await self._reserve_together(record.site)
        finally:
            del self._reserving[record.site]

    async def _reserve(self, sites: list[str]) -> dict[str, str | None]:
        """Reads and writes under one claim, or runs that start together would each see room."""
        config, records = self.config, [self._reserving[site] for site in sites]
        today = datetime.now(config.zone).date()
        first_day = today.replace(day=1) if config.limits.usd_per_month else today
        async with self.claims.spending():
            # Two days early: keys are in UTC, and a run from yesterday may still be running.
            earlier = [record async for record in self.store.read(first_day - timedelta(days=2))]
            spending = Spending(config.limits, config.zone, today, earlier)
            objections = {
                record.site: spending.admit(record, config.budget(record.site)) for record in records
            }
            for record in records:
                if objections[record.site] is None:
                    record.budget_usd = config.budget(record.site)
                    await self.store.save(record)
        return objections
