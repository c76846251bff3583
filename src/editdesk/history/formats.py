"""A report as text, in each of its formats."""

import csv
import io
import json
from collections.abc import Collection, Iterator
from typing import get_args

from attrs import asdict

from editdesk.history.markdown import markdown_table
from editdesk.history.report import Report
from editdesk.history.tables import Grouping, Tally, Totals


def cells(table: Report | Totals, *, for_people: bool) -> Iterator[list[str]]:
    columns = table.columns
    costs = [(place, column) for place, column in enumerate(columns) if column.endswith("_usd")]
    shares = [(n, column) for n, column in enumerate(columns) if for_people and column.endswith("_share")]
    for row in table.rows():
        texts = ["" if (value := row[column]) is None else str(value) for column in columns]
        for place, column in costs:
            if texts[place]:
                texts[place] = (
                    f"{row[column]:.2f}{'+' if for_people and row.get('runs_without_cost') else ''}"
                )
        for place, column in shares:
            texts[place] = texts[place] and f"{row[column]:.0%}"
        yield texts


def notes(report: Report, allowed_servers: Collection[str] | None) -> list[str]:
    share = f"{report.inherited} of {report.total} runs"
    lines = [f"{share} inherited their model: a base upgrade reaches those."]
    if (jobs := report.jobs).keys() - {"write"}:
        lines.append(f"Runs by job: {', '.join(f'{job} {count}' for job, count in sorted(jobs.items()))}.")
    lines += [f"Drift: {drift}" for drift in report.drift(allowed_servers)]
    if report.unread:
        lines.append(f"{report.unread} {'entry' if report.unread == 1 else 'entries'} could not be read.")
    return lines + [f"{one.file}, line {one.line}: {one.reason}: {one.text}" for one in report.unread_lines]


def as_json(report: Report, allowed_servers: Collection[str] | None) -> str:
    whole = {
        "rows": list(report.rows()),
        "total": report.total,
        "inherited": report.inherited,
        "unread": report.unread,
        "unread_lines": [asdict(unread) for unread in report.unread_lines],
        "drift": list(report.drift(allowed_servers)),
    }
    return json.dumps(whole, ensure_ascii=False) + "\n"


def as_markdown(table: Report | Totals) -> str:
    return markdown_table(table.columns, list(cells(table, for_people=True))) + "\n"


def totals_page(tallies: Collection[Tally]) -> str:
    parts = [
        "An article is accepted once it is published or approved. Its cost counts the runs that failed or "
        "were rejected too, but no fixes. A `+` marks a sum with a run whose cost is not known yet."
    ]
    for by in get_args(Grouping):
        # The spaces let a long list of outcomes wrap.
        parts += [f"## By {by}", as_markdown(Totals(by, tallies)).replace(",", ", ")]
    return "\n\n".join(parts)


def as_separated(report: Report, delimiter: str) -> str:
    def inert(cell: str) -> str:
        return f"'{cell}" if cell.lstrip().startswith(tuple("=+-@＝＋－＠")) else cell

    output = io.StringIO()
    writer = csv.writer(output, delimiter=delimiter, lineterminator="\n")
    writer.writerow(report.columns)
    writer.writerows(map(inert, row) for row in cells(report, for_people=False))
    return output.getvalue()
