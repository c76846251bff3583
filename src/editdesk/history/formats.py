"""A report as text, in each of its formats."""

import csv
import io
import json
from collections.abc import Collection
from dataclasses import asdict
from typing import Any

from editdesk.history.report import COLUMNS, Report
from editdesk.history.summary import markdown_table


def cells(row: dict[str, Any], *, for_people: bool) -> list[str]:
    texts = {column: "" if row[column] is None else str(row[column]) for column in COLUMNS}
    if row["cost_usd"] is not None:
        texts["cost_usd"] = f"{row['cost_usd']:.2f}{'+' if for_people and row['runs_without_cost'] else ''}"
    return list(texts.values())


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
    whole = {"rows": list(report.rows()), "total": report.total, "inherited": report.inherited}
    whole |= {"unread": report.unread, "unread_lines": [asdict(unread) for unread in report.unread_lines]}
    whole["drift"] = list(report.drift(allowed_servers))
    return json.dumps(whole, ensure_ascii=False) + "\n"


def as_markdown(report: Report) -> str:
    return markdown_table(COLUMNS, [cells(row, for_people=True) for row in report.rows()]) + "\n"


def as_separated(report: Report, delimiter: str) -> str:
    def inert(cell: str) -> str:
        return f"'{cell}" if cell.lstrip().startswith(tuple("=+-@＝＋－＠")) else cell

    output = io.StringIO()
    writer = csv.writer(output, delimiter=delimiter, lineterminator="\n")
    writer.writerow(COLUMNS)
    writer.writerows(map(inert, cells(row, for_people=False)) for row in report.rows())
    return output.getvalue()
