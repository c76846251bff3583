"""The daily and monthly limits, as arithmetic on run records."""

from collections.abc import Iterable
from datetime import date, tzinfo

from editdesk.history.outline import Outline
from editdesk.history.record import RunRecord
from editdesk.policy.config import Limits


class Spending:
    """A run counts on the day that it began, and also today for as long as it is running."""

    def __init__(self, limits: Limits, zone: tzinfo, today: date, records: Iterable[Outline]) -> None:
        self._limits = limits
        self._cents: dict[str, dict[tuple[str, str], int]] = {"usd_per_day": {}, "usd_per_month": {}}
        self.spent_cents = dict.fromkeys(self._cents, 0)
        """By limit, what is known to have been spent. Running runs reserve more than that."""
        for record in records:
            day = today if record.outcome == "running" else record.started_at.astimezone(zone).date()
            for limit, first_day in (("usd_per_day", today), ("usd_per_month", today.replace(day=1))):
                if day >= first_day:
                    self._cents[limit][record.site, record.key] = round(record.exposure_usd * 100)
                    self.spent_cents[limit] += round((record.cost_usd or 0) * 100)

    def reserved_cents(self, limit: str) -> int:
        return sum(self._cents[limit].values()) - self.spent_cents[limit]

    def admit(self, record: RunRecord, budget_usd: float) -> str | None:
        """Reserves the run's budget, or says which limit it would break."""
        run, wanted = (record.site, record.key), round(budget_usd * 100)
        for limit, by_run in self._cents.items():
            cap, others = getattr(self._limits, limit), sum(by_run.values()) - by_run.get(run, 0)
            if cap is not None and others + wanted > round(cap * 100):
                return (
                    f"limits.{limit} is ${cap:.2f}, of which ${others / 100:.2f} is spent or reserved, "
                    f"and this run may cost ${budget_usd:.2f}. Raise the limit, lower usd_per_run, or wait."
                )
        for by_run in self._cents.values():
            by_run[run] = wanted
        return None
