"""Sets each run's budget aside against the daily and monthly limits, before the run pays anything."""

import asyncio
import time
from datetime import UTC, datetime, timedelta

from editdesk.agents.service import Service
from editdesk.engine.charges import charges_since
from editdesk.engine.ports import Ports
from editdesk.engine.recorder import Recorder
from editdesk.errors import OverBudget
from editdesk.history.spending import Spending
from editdesk.locks import SPENDING, holding
from editdesk.policy.config import Config
from editdesk.waiting import SharedAnswer

_CHARGES_SECONDS = 60
"""For so long, the sites of one flow run share the service's account."""


class Reservations:
    def __init__(self, config: Config, ports: Ports, service: Service, agent_id: str) -> None:
        self._config = config
        self._ports = ports
        self._charges = SharedAnswer(lambda: charges_since(service, agent_id, config.folder, self._since()))
        self._waiting: dict[str, Recorder] = {}
        self._objections: dict[str, str | None] = {}
        self._lock = asyncio.Lock()

    async def reserve(self, recorder: Recorder) -> None:
        """Acts once for each site. Sites that ask at the same time share one reading of the records."""
        site = recorder.record.site
        limits = self._config.limits
        if limits.usd_per_day is None and limits.usd_per_month is None:
            recorder.note_budget(self._config.budget(site))
            return
        if site not in self._objections:
            self._waiting[site] = recorder
            try:
                async with self._lock:
                    if site not in self._objections:
                        await self._admit_waiting()
            finally:
                del self._waiting[site]
        if objection := self._objections[site]:
            raise OverBudget(objection)

    async def _admit_waiting(self) -> None:
        """Reads and writes under one lock, or runs that start together would each see room."""
        config = self._config
        # The service is asked outside the lock. A run that has been admitted since then has its record.
        charges = await self._charges.get(time.monotonic() - _CHARGES_SECONDS)
        async with holding(self._ports.locks, SPENDING):
            earlier = [record async for record in self._ports.records.outlines(self._since().date())]
            spending = Spending(config.limits, config.zone, config.today, earlier, charges)
            for site in [site for site in self._waiting if site not in self._objections]:
                if recorder := self._waiting.get(site):
                    if not (objection := spending.admit(recorder.record.run, config.budget(site))):
                        recorder.note_budget(config.budget(site))
                        await recorder.save()
                    self._objections[site] = objection

    def _since(self) -> datetime:
        """Two days before the period, since keys are in UTC, and yesterday's run may still be running."""
        today = self._config.today
        first_day = today.replace(day=1) if self._config.limits.usd_per_month else today
        return datetime(first_day.year, first_day.month, first_day.day, tzinfo=UTC) - timedelta(days=2)
