"""Punctuation that a generator would take for a formula, a table or an address, and so lose text by."""

import re
from collections.abc import Iterator

from attrs import evolve

from editdesk.markup.ambiguities import addresses_that_run_on, hidden, without_code
from editdesk.markup.dialect import Dialect
from editdesk.markup.document import Document, parse
from editdesk.markup.elements import JSX_TAG
from editdesk.markup.sightings import Edit

_DOLLAR = re.compile(
    rb"\\.|https?://[!-~]++|\$\$[^$]*+\$\$|\$\$"
    rb"|\$(?![\s$])[^$\n\0]++(?<!\s)\$(?![A-Za-z0-9])"  # A formula, by Pandoc's rule.
    rb"|(\$)"
)
_PIPE = re.compile(rb"(?<!\\)\|")
_SPAN = re.compile(rb"(?<!`)`[^`\n]++`")
_PARAGRAPH = re.compile(rb"(?m)^(?>[ \t]*+\S[^\n]*+\n)++")
_TABLE_LINE = re.compile(rb"(?m)^[ \t>]*+(?:\||:?-[ \t:-]*+[|+][ \t|:+-]*+$)")


def in_punctuation(source: bytes, dialect: Dialect) -> Iterator[Edit]:
    # Without formulas, since a price and a later `$HOME` would make one that hides the code.
    document = parse(source, evolve(dialect, math=dialect.math and not dialect.jsx))
    prose = without_code(document)
    text = hidden(prose, [*document.link_tails, *(tag.span() for tag in JSX_TAG.finditer(prose))], b"\1")
    if dialect.jsx and dialect.math:
        for found in _DOLLAR.finditer(text):
            if found[1]:
                yield Edit(*found.span(), b"\\$")
    if dialect.kramdown:
        yield from _pipes_in_prose(text)
    else:
        yield from _pipes_in_cells(document)
    if dialect.html != "shown":
        for address in addresses_that_run_on(text, dialect):
            if colon := re.match(rb"\w++:", address[0]):
                yield Edit(address.start() + colon.end() - 1, address.start() + colon.end(), b"\\:")


def _pipes_in_prose(text: bytes) -> Iterator[Edit]:
    """kramdown makes a table of any line with a `|`."""
    if b"|" in text:
        for paragraph in _PARAGRAPH.finditer(text):
            if not _TABLE_LINE.search(paragraph[0]):
                yield from (Edit(*pipe.span(), b"&#124;") for pipe in _PIPE.finditer(text, *paragraph.span()))


def _pipes_in_cells(document: Document) -> Iterator[Edit]:
    """A `|` ends a cell even in code, and the cells that are then too many are dropped."""
    source = document.source
    for start, end in document.tables:
        header, *rows = re.compile(rb"[^\n]++").finditer(source, start, end)
        columns = len(_PIPE.findall(header[0]))
        for row in rows:
            if len(_PIPE.findall(row[0])) > columns:
                for span in _SPAN.finditer(source, *row.span()):
                    yield from (Edit(*pipe.span(), b"\\|") for pipe in _PIPE.finditer(source, *span.span()))
