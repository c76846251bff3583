"""The daily and monthly limits, as arithmetic on run records and on what the service has billed."""

from collections import Counter
from collections.abc import Iterable
from datetime import date, datetime, tzinfo

from editdesk.history.outline import Outline
from editdesk.history.record import RunName
from editdesk.policy.charge import Charge
from editdesk.policy.config import Limits


class Spending:
    """A run counts on the day that it began, and also today for as long as it is running.

    It counts once, with whichever is higher: what its record says, or what its sessions were billed.
    """

    def __init__(
        self,
        limits: Limits,
        zone: tzinfo,
        today: date,
        records: Iterable[Outline],
        billed: Iterable[Charge] = (),
    ) -> None:
        self._limits = limits
        self._zone = zone
        self._today = today
        self._first_days = {"usd_per_day": today, "usd_per_month": today.replace(day=1)}
        self._recorded = {limit: Counter[RunName]() for limit in self._first_days}
        self.spent_cents = dict.fromkeys(self._first_days, 0)
        """By limit, what the records know to have been spent. Running runs reserve more than that."""
        known = set()
        for record in records:
            known.add(record.run)
            for limit in self._limits_for(record.started_at, is_running=record.outcome == "running"):
                self._recorded[limit][record.run] = round(record.exposure_usd * 100)
                self.spent_cents[limit] += round((record.cost_usd or 0) * 100)
        self._cents = {limit: Counter[RunName]() for limit in self._first_days}
        for session in billed:
            # A record knows better whether its run is over, since it is read later and does not lag.
            is_lost = session.run not in known
            for limit in self._limits_for(session.created_at, is_running=is_lost and session.is_working):
                self._cents[limit][session.run] += session.at_most if is_lost else session.cents
        for limit, recorded in self._recorded.items():
            self._cents[limit] |= recorded

    def reserved_cents(self, limit: str) -> int:
        return self._cents[limit].total() - self.spent_cents[limit]

    def admit(self, run: RunName, budget_usd: float) -> str | None:
        """Reserves the run's budget, or says which limit it would break."""
        wanted = round(budget_usd * 100)
        for limit, by_run in self._cents.items():
            cap = getattr(self._limits, limit)
            others = by_run.total() - by_run[run]
            if cap is not None and others + wanted > round(cap * 100):
                unrecorded = others - self._recorded[limit].total() + self._recorded[limit][run]
                more = (
                    f" Of that sum, ${unrecorded / 100:.2f} is known to the service and is in no run record."
                )
                return (
                    f"limits.{limit} is ${cap:.2f}, of which ${others / 100:.2f} is spent or reserved, "
                    f"and this run may cost ${budget_usd:.2f}. Raise the limit, lower usd_per_run, or wait."
                ) + more * (unrecorded > 0)
        for by_run in (*self._cents.values(), *self._recorded.values()):
            by_run[run] = wanted
        return None

    def _limits_for(self, began_at: datetime, *, is_running: bool) -> list[str]:
        day = self._today if is_running else began_at.astimezone(self._zone).date()
        return [limit for limit, first_day in self._first_days.items() if day >= first_day]
