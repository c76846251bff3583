"""Sets each run's budget aside against the daily and monthly limits, before the run pays anything."""

import asyncio
from datetime import datetime, timedelta

from editdesk.engine.claim_names import SPENDING
from editdesk.engine.claims import holding
from editdesk.engine.ports import Ports
from editdesk.engine.recorder import Recorder
from editdesk.errors import OverBudget
from editdesk.history.spending import Spending
from editdesk.policy.config import Config


class Reservations:
    def __init__(self, config: Config, ports: Ports) -> None:
        self._config, self._ports = config, ports
        self._waiting: dict[str, Recorder] = {}
        self._objections: dict[str, str | None] = {}
        self._lock = asyncio.Lock()

    async def reserve(self, recorder: Recorder) -> None:
        """Acts once for each site. Sites that ask at the same time share one reading of the records."""
        site, limits = recorder.record.site, self._config.limits
        if limits.usd_per_day is None and limits.usd_per_month is None:
            return recorder.note_budget(self._config.budget(site))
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
        return None

    async def _admit_waiting(self) -> None:
        """Reads and writes under one claim, or runs that start together would each see room."""
        config, today = self._config, datetime.now(self._config.zone).date()
        first_day = today.replace(day=1) if config.limits.usd_per_month else today
        async with holding(self._ports.claims, SPENDING, "", lambda event: None):
            # It starts two days early because keys are in UTC, and yesterday's run may still be running.
            earlier = [one async for one in self._ports.records.outlines(first_day - timedelta(days=2))]
            spending = Spending(config.limits, config.zone, today, earlier)
            for site in [site for site in self._waiting if site not in self._objections]:
                if recorder := self._waiting.get(site):
                    if not (objection := spending.admit(recorder.record, config.budget(site))):
                        recorder.note_budget(config.budget(site))
                        await recorder.save()
                    self._objections[site] = objection
