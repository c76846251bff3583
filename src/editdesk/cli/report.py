"""`editdesk report`."""

import os
import sys
from datetime import UTC, date
from typing import Annotated, Literal

from cyclopts import Parameter

from editdesk.cli.shared.output import show, show_field, show_json, show_table, tell
from editdesk.cli.shared.reading import with_reader
from editdesk.errors import UsageError
from editdesk.history import formats
from editdesk.history.old_log import read_log
from editdesk.history.record import RunRecord
from editdesk.history.report import Report
from editdesk.history.summary import TURN_COLUMNS, console_urls, facts, headline, next_step, turn_cells
from editdesk.history.tables import Grouping, Runs, Totals
from editdesk.policy.config_file import CONFIG_VARIABLE, config_path, load_config
from editdesk.runtime.history import History


def report(
    *,
    since: str | None = None,
    until: str | None = None,
    site: str | None = None,
    log: Annotated[tuple[str, ...], Parameter(allow_leading_hyphen=True)] = (),
    format: Literal["table", "tsv", "csv", "json", "markdown"] = "table",
    run: str | None = None,
    by: Grouping | None = None,
    runs: bool = False,
) -> None:
    """Show runs and costs by date, site and model, or their totals. Needs no key.

    Args:
        since: The first day, as 2026-07-28, in the configured time zone.
        until: The last day.
        site: One site only.
        log: An old text log to count as well. Repeatable; - is standard input.
        format: Every format but the table puts only data on stdout.
        run: Show the run with this key, phase by phase.
        by: Show totals, and the cost of an accepted article, in place of the daily table.
        runs: Show one row for each run in place of the daily table.
    """
    if [bool(run), bool(by), runs].count(True) > 1:
        raise UsageError("--run, --by and --runs each choose what is shown. Use one of them.")
    # Old logs can be read without a project.
    config = load_config() if not log or config_path().exists() or os.environ.get(CONFIG_VARIABLE) else None
    if run:
        records = with_reader(config.folder, lambda reader: History(reader).with_key(run)) if config else []
        return _show_runs([r for r in records if site in (None, r.site)], run, as_json=format == "json")
    first, last = _day("--since", since), _day("--until", until)
    if first and last and first > last:
        raise UsageError(f"--since {first} is after --until {last}. Swap them.")
    zone = config.zone if config else UTC
    totals = Report(zone, first, last, site, Totals(by) if by else Runs(zone) if runs else None)
    for name in log:
        _add_log(totals, name)
    if config:
        with_reader(config.folder, lambda reader: History(reader).add_to(totals))
    allowed = config.allow.mcp_servers if config else None
    if format == "table":
        show_table(totals.columns, formats.cells(totals, for_people=True))
        show()
    elif format == "json":
        sys.stdout.write(formats.as_json(totals, allowed))
    elif format == "markdown":
        sys.stdout.write(formats.as_markdown(totals))
    else:
        sys.stdout.write(formats.as_separated(totals, "\t" if format == "tsv" else ","))
    return (show if format == "table" else tell)("\n".join(formats.notes(totals, allowed)))


def _add_log(totals: Report, name: str) -> None:
    try:
        source = sys.stdin.fileno() if name == "-" else name
        with open(source, encoding="utf-8-sig", errors="replace", closefd=name != "-") as stream:
            totals.add_log(read_log(stream, "stdin" if name == "-" else name))
    except OSError as error:
        raise UsageError(f"--log {name} cannot be read: {error.strerror}. Check the path.") from error


def _day(option: str, text: str | None) -> date | None:
    try:
        return None if text is None else date.fromisoformat(text.strip().replace("/", "-"))
    except ValueError:
        raise UsageError(f"{option} {text!r} is not a date. Write it as 2026-07-28.") from None


def _show_runs(records: list[RunRecord], key: str, *, as_json: bool) -> None:
    if not records:
        raise UsageError(f"No run has the key {key!r}. A run's key is in its name in the Prefect UI.")
    for record in records:
        if as_json:
            show_json(record.model_dump(mode="json"))
            continue
        show(headline(record), "bold")
        for name, value in [*facts(record), *(("console", url) for url in console_urls(record))]:
            show_field(name, value)
        if record.phases:
            show()
            show_table(TURN_COLUMNS, map(turn_cells, record.phases))
        show(next_step(record) or "")
