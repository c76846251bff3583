"""Results go to stdout; progress and warnings go to stderr. Nothing printed is ever read as markup."""

import json
import sys
from collections.abc import Iterable, Sequence

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from editdesk.redaction import redact

results = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
messages = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)

OUTCOME_STYLES = {
    "drafted": "green",
    "published": "green",
    "skipped": "yellow",
    "held": "yellow",
    "running": "",
}
_MOST_ROWS_FITTED = 100
"""Fitting takes over a millisecond for each row."""
_DIFF_STYLES = {"+": "green", "-": "red", "~": "yellow"}


def show(text: str = "", style: str = "") -> None:
    if results.is_terminal:
        results.print(redact(text), style=style or None)
    else:
        print(redact(text), flush=True)  # Many times quicker, and a pipe takes no colour.


def tell(text: str, style: str = "") -> None:
    messages.print(redact(text), style=style or None)


def warn(*texts: str) -> None:
    for text in texts:
        tell(f"warning: {text}", "yellow")


def show_json(value: object) -> None:
    sys.stdout.write(redact(json.dumps(value, ensure_ascii=False)) + "\n")


def coloured(changes: Iterable[str]) -> Text:
    return Text(" ").join(Text(redact(change), _DIFF_STYLES.get(change[:1], "")) for change in changes)


def show_diff(diff: str) -> None:
    for line in diff.split("\n"):
        show(line, "bold" if line.startswith(("--- a/", "+++ b/")) else _DIFF_STYLES.get(line[:1], ""))


def show_field(name: str, value: str | Text, style: str = "") -> None:
    shown = redact(value) if isinstance(value, str) else value
    results.print(Text.assemble((f"  {name:<13}", style or "dim"), shown))


def show_table(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    cells = list(rows)
    if results.is_terminal and len(cells) <= _MOST_ROWS_FITTED:
        _show_fitted(columns, cells)
        return
    padded_columns = []
    widths = []
    for column in zip(columns, *cells, strict=True):
        # Most cells repeat another, so each text is worked on once.
        texts = {cell: " ".join(redact(cell).splitlines()).replace("\t", " ") for cell in set(column)}
        widths.append(width := max(map(cell_len, texts.values())))
        padded = {cell: text + " " * (width - cell_len(text)) for cell, text in texts.items()}
        padded_columns.append(map(padded.__getitem__, column))
    heading, *lines = map("  ".join, zip(*padded_columns, strict=True))
    rule = "─" * (sum(widths) + 2 * (len(widths) - 1))
    print("\n".join([heading, rule, *lines]), flush=True)


def _show_fitted(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Folds the cells to the terminal's width."""
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for column in table.columns:
        column.overflow = "fold"
    for row in rows:
        table.add_row(*(Text(redact(cell)) for cell in row))
    results.print(table)
