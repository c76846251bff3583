"""How much markup an article may have. Plain text costs next to nothing, so only the marks are counted."""

import re

from editdesk.markup.elements import HTML_TAG, JSX_TAG
from editdesk.markup.sightings import PastLimit

MAX_MARKS = 50_000
"""The longest article on the blogs that were tried has under a quarter of this."""
MAX_INSIDE_MARKS = 300_000

_BRACES = re.compile(rb"\{[^{}]*+\}")
_MARKS = b"\n*_`~[]<>{|&\\$"
_TABLE = re.compile(rb"(?m)^[ \t>]*+(?:\|[ \t:]*+-|:?-[ \t:-]*+\|)[^\n]*+(?>\n[ \t]*+[^\s][^\n]*+)*+")
_MARKERS = re.compile(rb"(?m)^(?>[ \t>]*+(?:[-+]|\d{1,9}[.)])[ \t]){2,}+")


def check_size(source: bytes) -> None:
    marks = len(source) - len(source.translate(None, _MARKS)) + source.count(b"://")
    if marks <= MAX_MARKS:
        # A parser fills every short row of a table with empty cells.
        for table in _TABLE.finditer(source):
            rows = table[0].split(b"\n")
            marks += len(rows) * max(row.count(b"|") for row in rows)
        marks += sum(len(found[0]) for found in _MARKERS.finditer(source))
    if marks > MAX_MARKS:
        raise PastLimit(
            f"The article is past the limit of {MAX_MARKS:,} line breaks, table cells and marks "
            "such as *, [ and <. Split it."
        )
    for pattern in (HTML_TAG, JSX_TAG, _BRACES):
        check_inside_marks(sum(found.end() - found.start() for found in pattern.finditer(source)))


def check_inside_marks(size: int) -> None:
    if size > MAX_INSIDE_MARKS:
        raise PastLimit(
            f"The article is past the limit of {MAX_INSIDE_MARKS:,} bytes in tags or braces. Split it."
        )
