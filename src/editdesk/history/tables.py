"""Totals by site, model or base version, and the list of single runs."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from datetime import date, tzinfo
from typing import Any, Literal, NamedTuple

from attrs import Factory, define, frozen

from editdesk.history.old_log import LoggedRun
from editdesk.history.outline import Outline
from editdesk.policy.phases import EDIT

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
_QUALITY_COLUMNS = ("claims_per_article", "confirmed_share", "first_try_share")


class Quality(NamedTuple):
    """Counts that show how well an article was written."""

    written: int = 0
    at_first_try: int = 0
    judged: int = 0
    """The articles whose claims were judged."""
    claims: int = 0
    of_fact: int = 0
    """The claims that need a source."""
    confirmed: int = 0

    @classmethod
    def of(cls, record: Outline) -> "Quality":
        rounds = [turn.round for turn in record.phases if turn.name == EDIT.name]
        if not (rounds and record.is_finished) or record.outcome == "skipped":
            return cls()
        claims = record.claims if record.claims_checked_by else ()
        of_fact = [claim for claim in claims if claim.verdict != "own"]
        is_clean = not any(claim.doubt or claim.verdict == "unsupported" for claim in claims)
        has_passed = max(rounds) == 1 and is_clean and record.outcome != "held"
        confirmed = sum(bool(claim.confirmed) and claim.verdict != "unsupported" for claim in of_fact)
        return cls(1, has_passed, bool(record.claims_checked_by), len(claims), len(of_fact), confirmed)


@frozen
class Tally:
    """What one run adds to the totals."""

    site: str
    model: str
    base: str = UNKNOWN
    standing: str | None = None
    cents: int | None = None
    is_fix: bool = False
    quality: Quality = Factory(Quality)

    @classmethod
    def of(cls, record: Outline) -> "Tally":
        cents = None if record.cost_usd is None else round(record.cost_usd * 100)
        # The revision of a fix's draft has the job `revise`, and is known by its passages.
        is_fix = record.job == "fix" or bool(record.passages)
        model = record.model or UNKNOWN
        return cls(record.site, model, _base(record), record.standing, cents, is_fix, Quality.of(record))


@define
class _Sum:
    runs: int = 0
    standings: Counter[str] = Factory(Counter)
    accepted: int = 0
    cents: int = 0
    cents_for_articles: int = 0
    runs_with_cost: int = 0
    runs_with_final_cost: int = 0
    qualities: Counter[Quality] = Factory(Counter)


class Totals:
    def __init__(self, by: Grouping, tallies: Iterable[Tally] = ()) -> None:
        self.columns = (by, *_TOTAL_COLUMNS, *_QUALITY_COLUMNS)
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
            values = (name, total.runs, outcomes, total.accepted, cost, each, *_cells(total.qualities))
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
            total.qualities[tally.quality] += 1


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


def _cells(qualities: Counter[Quality]) -> tuple[float | None, ...]:
    total = Quality(*map(sum, zip(*qualities.elements(), strict=True)))
    return (
        round(total.claims / total.judged, 1) if total.judged else None,
        round(total.confirmed / total.of_fact, 2) if total.of_fact else None,
        round(total.at_first_try / total.written, 2) if total.written else None,
    )


def _base(record: Outline) -> str:
    return f"{record.base.id} v{record.base.version}" if record.base.version else UNKNOWN
