"""Totals by site, model or base version, and the list of single runs."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from datetime import date, tzinfo
from typing import Any, Literal

from attrs import Factory, define, frozen

from editdesk.history.old_log import LoggedRun
from editdesk.history.outline import Outline

Cells = dict[str, Any]
"""One row, by column."""

Grouping = Literal["site", "model", "base"]
UNKNOWN = "(none)"
RUN_COLUMNS = (
    "started_at",
    "site",
    "job",
    "key",
    "outcome",
    "model",
    "base",
    "cost_usd",
    "title",
    "url",
)
_TOTAL_COLUMNS = ("runs", "outcomes", "accepted", "cost_usd", "cost_per_accepted_usd")


@frozen
class Tally:
    """What one run adds to the totals."""

    site: str
    model: str
    base: str = UNKNOWN
    standing: str | None = None
    cents: int | None = None
    is_fix: bool = False

    @classmethod
    def of(cls, record: Outline) -> "Tally":
        cents = None if record.cost_usd is None else round(record.cost_usd * 100)
        # The revision of a fix's draft has the job `revise`, and is known by its passages.
        is_fix = record.job == "fix" or bool(record.passages)
        return cls(record.site, record.model or UNKNOWN, _base(record), record.standing, cents, is_fix)


@define
class _Sum:
    runs: int = 0
    standings: Counter[str] = Factory(Counter)
    accepted: int = 0
    cents: int = 0
    cents_for_articles: int = 0
    runs_with_cost: int = 0
    runs_with_final_cost: int = 0


class Totals:
    def __init__(self, by: Grouping, tallies: Iterable[Tally] = ()) -> None:
        self.columns = (by, *_TOTAL_COLUMNS)
        self._by = by
        self._sums: defaultdict[str, _Sum] = defaultdict(_Sum)
        for tally in tallies:
            self._add(tally)

    def add_record(self, record: Outline) -> None:
        self._add(Tally.of(record))

    def add_logged(self, day: date, run: LoggedRun) -> None:
        self._add(Tally(run.site, run.model))

    def rows(self) -> Iterator[Cells]:
        # The length comes first so that version 10 follows version 9.
        order = (lambda name: (len(name), name)) if self._by == "base" else None
        for name in sorted(self._sums, key=order):
            total = self._sums[name]
            each = round(total.cents_for_articles / total.accepted) / 100 if total.accepted else None
            outcomes = ",".join(f"{standing}:{count}" for standing, count in sorted(total.standings.items()))
            cost = total.cents / 100 if total.runs_with_cost else None
            values = (name, total.runs, outcomes, total.accepted, cost, each)
            more = {"runs_without_cost": total.runs - total.runs_with_final_cost}
            yield dict(zip(self.columns, values, strict=True)) | more

    def _add(self, tally: Tally) -> None:
        total = self._sums[getattr(tally, self._by)]
        cents = tally.cents or 0
        total.runs += 1
        total.standings.update(filter(None, [tally.standing]))
        total.cents += cents
        total.runs_with_cost += tally.cents is not None
        total.runs_with_final_cost += tally.cents is not None and tally.standing != "running"
        if not tally.is_fix:
            total.accepted += tally.standing in ("published", "approved")
            total.cents_for_articles += cents


@frozen
class Runs:
    _zone: tzinfo
    _rows: list[Cells] = Factory(list)
    columns = RUN_COLUMNS

    def add_record(self, record: Outline) -> None:
        self._rows.append(
            {
                "started_at": record.started_at.astimezone(self._zone).isoformat(timespec="seconds"),
                "site": record.site,
                "job": record.job,
                "key": record.key,
                "outcome": record.standing,
                "model": record.model,
                "base": _base(record) if record.base.version else None,
                "cost_usd": record.cost_usd,
                "title": record.article and record.article.title,
                "url": record.url,
            }
        )

    def add_logged(self, day: date, run: LoggedRun) -> None:
        known = {"started_at": day.isoformat(), "site": run.site, "model": run.model}
        self._rows.append(dict.fromkeys(RUN_COLUMNS) | known)

    def rows(self) -> Iterator[Cells]:
        return iter(sorted(self._rows, key=lambda row: row["started_at"]))


def _base(record: Outline) -> str:
    return f"{record.base.id} v{record.base.version}" if record.base.version else UNKNOWN
