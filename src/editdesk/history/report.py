"""Runs, added up by date, site and model. Memory grows with the rows, not with the runs."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import date, timedelta, tzinfo
from typing import Any

from editdesk.history.old_log import INHERIT, LoggedRun, Unread
from editdesk.history.record import RunRecord
from editdesk.history.tables import Runs, Totals

COLUMNS = ("date", "site", "model", "runs", "tools", "mcp", "model_ran", "outcomes", "retries", "cost_usd")
MOST_UNREAD_SHOWN = 100


@dataclass(slots=True)
class Row:
    runs: int = 0
    tool_counts: set[int] = field(default_factory=set)
    tool_sets: set[frozenset[str]] = field(default_factory=set)
    servers: set[str] = field(default_factory=set)
    models_ran: set[str] = field(default_factory=set)
    base_versions: set[int] = field(default_factory=set)
    outcomes: Counter[str] = field(default_factory=Counter)
    jobs: Counter[str] = field(default_factory=Counter)
    retries: int = 0
    cents: int = 0
    runs_with_cost: int = 0


class Report:
    def __init__(
        self,
        zone: tzinfo,
        since: date | None = None,
        until: date | None = None,
        site: str | None = None,
        table: Totals | Runs | None = None,
    ) -> None:
        """`table` takes the place of the daily one."""
        self.site, self._table = site, table
        self.columns: tuple[str, ...] = table.columns if table else COLUMNS
        self.unread = 0
        self.unread_lines: list[Unread] = []
        self._zone = zone
        self._since, self._until = since, until
        self._rows: defaultdict[tuple[date, str, str], Row] = defaultdict(Row)

    @property
    def utc_range(self) -> tuple[date | None, date | None]:
        """The UTC dates that the local range can touch."""
        since, until, day = self._since, self._until, timedelta(days=1)
        return since and max(since, date.min + day) - day, until and min(until, date.max - day) + day

    @property
    def total(self) -> int:
        return sum(row.runs for row in self._rows.values())

    @property
    def inherited(self) -> int:
        return sum(row.runs for (_, _, model), row in self._rows.items() if model == INHERIT)

    @property
    def jobs(self) -> Counter[str]:
        return sum((row.jobs for row in self._rows.values()), Counter[str]())

    def add_record(self, record: RunRecord) -> None:
        model = INHERIT if record.model_inherited else record.model or ""
        row = self._counted(record.started_at.astimezone(self._zone).date(), record.site, model)
        if row is None:
            return
        if self._table:
            self._table.add_record(record)
        row.outcomes[record.outcome] += 1
        row.jobs[record.job] += 1
        row.retries += record.retries
        if record.cost_usd is not None:
            row.cents += round(record.cost_usd * 100)
            row.runs_with_cost += 1
        # What a refused run asked for never reached a session, so it was not "seen".
        if record.session_id:
            row.tool_counts.add(len(record.tools))
            row.tool_sets.add(frozenset(record.tools))
            row.servers.update(record.mcp_servers)
            row.models_ran.update(filter(None, [record.model]))
            row.base_versions.update(filter(None, [record.base.version]))

    def add_log(self, entries: Iterable[tuple[date, LoggedRun] | Unread]) -> None:
        for entry in entries:
            if isinstance(entry, Unread):
                self.unread += 1
                self.unread_lines += [entry] if len(self.unread_lines) < MOST_UNREAD_SHOWN else []
            elif row := self._counted(entry[0], entry[1].site, entry[1].model):
                row.tool_counts.add(entry[1].tools)
                row.servers.update(entry[1].servers)
                if self._table:
                    self._table.add_logged(*entry)

    def rows(self) -> Iterator[dict[str, Any]]:
        return self._table.rows() if self._table else self._daily_rows()

    def _daily_rows(self) -> Iterator[dict[str, Any]]:
        for (day, site, model), row in sorted(self._rows.items()):
            values = (
                day.isoformat(),
                site,
                model,
                row.runs,
                "/".join(map(str, sorted(row.tool_counts))),
                ",".join(sorted(row.servers)),
                ",".join(sorted(row.models_ran)),
                ",".join(f"{outcome}:{count}" for outcome, count in sorted(row.outcomes.items())),
                row.retries if row.outcomes else None,
                row.cents / 100 if row.runs_with_cost else None,
            )
            more = {
                "runs_without_cost": row.runs - row.runs_with_cost,
                "jobs": dict(sorted(row.jobs.items())),
            }
            yield dict(zip(COLUMNS, values, strict=True)) | more

    def drift(self, allowed_servers: Collection[str] | None) -> Iterator[str]:
        by_day: defaultdict[tuple[date, str], list[Row]] = defaultdict(list)
        last_seen: dict[tuple[str, str], date] = {}
        for (day, site, _), row in sorted(self._rows.items()):
            by_day[day, site].append(row)
            last_seen |= {(site, server): day for server in sorted(row.servers)}
        for (day, site), rows in by_day.items():
            counts = sorted({count for row in rows for count in row.tool_counts})
            if len(counts) > 1 or len({tools for row in rows for tools in row.tool_sets}) > 1:
                yield f"{day} {site}: tools changed within the day ({'/'.join(map(str, counts))})."
            if len(versions := sorted({version for row in rows for version in row.base_versions})) > 1:
                listed = ", ".join(map(str, versions))
                yield f"{day} {site}: the base changed within the day (versions {listed})."
        for (site, server), day in last_seen.items():
            if allowed_servers is not None and server not in allowed_servers:
                yield f"{site}: {server} is not on today's allowlist (last seen {day})."

    def _counted(self, day: date, site: str, model: str) -> Row | None:
        if not (self._since or day) <= day <= (self._until or day) or self.site not in (None, site):
            return None
        row = self._rows[day, site, model]
        row.runs += 1
        return row
