"""Runs, added up by date, site and model. Memory grows with the rows, not with the runs."""

import functools
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from datetime import date, timedelta, tzinfo
from typing import Any, NamedTuple

from attrs import Factory, define

from editdesk.history.old_log import INHERIT, LoggedRun, Unread
from editdesk.history.outline import Outline
from editdesk.history.tables import Cells, Runs, Totals

COLUMNS = ("date", "site", "model", "runs", "tools", "mcp", "model_ran", "outcomes", "retries", "cost_usd")
MOST_UNREAD_SHOWN = 100


class _Kind(NamedTuple):
    """What a row shows of one run. Most runs are alike in this, so a row only counts them."""

    outcome: str | None = None
    job: str | None = None
    tool_count: int | None = None
    tools: frozenset[str] | None = None
    servers: tuple[str, ...] = ()
    model: str | None = None
    base_version: int | None = None


@define
class Row:
    runs: int = 0
    kinds: dict[_Kind, int] = Factory(dict)
    retries: int = 0
    cents: int = 0
    runs_with_cost: int = 0


@define
class Report:
    _zone: tzinfo
    _since: date | None = None
    _until: date | None = None
    site: str | None = None
    _table: Totals | Runs | None = None
    """Takes the place of the daily one."""
    jobs: Counter[str] = Factory(Counter)
    unread: int = 0
    unread_lines: list[Unread] = Factory(list)
    _rows: dict[tuple[date, str, str], Row] = Factory(lambda: defaultdict(Row))

    @property
    def columns(self) -> tuple[str, ...]:
        return self._table.columns if self._table else COLUMNS

    @property
    def utc_range(self) -> tuple[date | None, date | None]:
        """The UTC dates that the local range can touch."""
        since = self._since
        until = self._until
        day = timedelta(days=1)
        return since and max(since, date.min + day) - day, until and min(until, date.max - day) + day

    @property
    def total(self) -> int:
        return sum(row.runs for row in self._rows.values())

    @property
    def inherited(self) -> int:
        return sum(row.runs for (_, _, model), row in self._rows.items() if model == INHERIT)

    def add_record(self, record: Outline) -> None:
        model = INHERIT if record.model_inherited else record.model or ""
        row = self._counted(record.started_at.astimezone(self._zone).date(), record.site, model)
        if row is None:
            return
        if self._table:
            self._table.add_record(record)
        self.jobs[record.job] += 1
        row.retries += record.retries
        if record.cost_usd is not None:
            row.cents += round(record.cost_usd * 100)
            row.runs_with_cost += 1
        # What a refused run asked for never reached a session, so it was not "seen".
        seen = (
            (record.tools, record.mcp_servers, record.model, record.base.version) if record.session_id else ()
        )
        kind = _kind_of(record.outcome, record.job, *seen)
        row.kinds[kind] = row.kinds.get(kind, 0) + 1

    def add_log(self, entries: Iterable[tuple[date, LoggedRun] | Unread]) -> None:
        for entry in entries:
            if isinstance(entry, Unread):
                self.unread += 1
                if len(self.unread_lines) < MOST_UNREAD_SHOWN:
                    self.unread_lines.append(entry)
            elif row := self._counted(entry[0], entry[1].site, entry[1].model):
                row.kinds[_Kind(tool_count=entry[1].tools, servers=tuple(entry[1].servers))] = 1
                if self._table:
                    self._table.add_logged(*entry)

    def rows(self) -> Iterator[Cells]:
        return self._table.rows() if self._table else self._daily_rows()

    def _daily_rows(self) -> Iterator[Cells]:
        for (day, site, model), row in sorted(self._rows.items()):
            tools, servers, models, outcomes, jobs = _described(tuple(row.kinds.items()))
            yield {
                "date": day.isoformat(),
                "site": site,
                "model": model,
                "runs": row.runs,
                "tools": tools,
                "mcp": servers,
                "model_ran": models,
                "outcomes": outcomes,
                "retries": row.retries if outcomes else None,
                "cost_usd": row.cents / 100 if row.runs_with_cost else None,
                "runs_without_cost": row.runs - row.runs_with_cost,
                "jobs": dict(jobs),
            }

    def drift(self, allowed_servers: Collection[str] | None) -> Iterator[str]:
        by_day: defaultdict[tuple[date, str], list[_Kind]] = defaultdict(list)
        last_seen = {}
        for (day, site, _), row in sorted(self._rows.items()):
            by_day[day, site] += row.kinds
            for server in sorted([server for kind in row.kinds for server in kind.servers]):
                last_seen[site, server] = day
        for (day, site), kinds in by_day.items():
            if len(kinds) == 1:
                continue
            counts = _distinct(kind.tool_count for kind in kinds)
            if len(counts) > 1 or len({kind.tools for kind in kinds} - {None}) > 1:
                yield f"{day} {site}: tools changed within the day ({'/'.join(counts)})."
            if len(versions := _distinct(kind.base_version for kind in kinds)) > 1:
                yield f"{day} {site}: the base changed within the day (versions {', '.join(versions)})."
        for (site, server), day in last_seen.items():
            if allowed_servers is not None and server not in allowed_servers:
                yield f"{site}: {server} is not on today's allowlist (last seen {day})."

    def _counted(self, day: date, site: str, model: str) -> Row | None:
        if not (self._since or day) <= day <= (self._until or day) or self.site not in (None, site):
            return None
        row = self._rows[day, site, model]
        row.runs += 1
        return row


@functools.lru_cache(maxsize=4096)
def _kind_of(
    outcome: str,
    job: str,
    tools: tuple[str, ...] | None = None,
    servers: tuple[str, ...] = (),
    model: str | None = None,
    base_version: int | None = None,
) -> _Kind:
    if tools is None:
        return _Kind(outcome, job)
    return _Kind(outcome, job, len(tools), frozenset(tools), servers, model or None, base_version or None)


@functools.lru_cache(maxsize=4096)
def _described(counts: tuple[tuple[_Kind, int], ...]) -> tuple[str, str, str, str, list[tuple[str, int]]]:
    """A row's cells for tools, servers, models and outcomes, and its count of each job."""
    outcomes, jobs = Counter[str](), Counter[str]()
    for kind, count in counts:
        if kind.outcome and kind.job:
            outcomes[kind.outcome] += count
            jobs[kind.job] += count
    return (
        "/".join(_distinct(kind.tool_count for kind, _ in counts)),
        ",".join(_distinct(server for kind, _ in counts for server in kind.servers)),
        ",".join(_distinct(kind.model for kind, _ in counts)),
        ",".join(f"{outcome}:{count}" for outcome, count in sorted(outcomes.items())),
        sorted(jobs.items()),
    )


def _distinct(values: Iterable[Any]) -> list[str]:
    return [str(value) for value in sorted(set(values) - {None})]
