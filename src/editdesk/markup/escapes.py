"""Makes text that only looks like syntax reach the reader as it was typed. Line numbers do not change.

The gate judges the result, so a mistake here can hold an article but cannot let anything through.
"""

import contextlib
from collections.abc import Iterable, Iterator

from editdesk.markup.ambiguities import hidden, without_code
from editdesk.markup.dialect import Dialect
from editdesk.markup.document import parse
from editdesk.markup.limits import check_size
from editdesk.markup.lists import Lists
from editdesk.markup.punctuation import in_punctuation
from editdesk.markup.reading import Scan
from editdesk.markup.search import Search
from editdesk.markup.sightings import Edit, MarkupFinding, PastLimit, edited
from editdesk.markup.templates.language import Expansion, Templates, Token, code_between, paired

_PASSES = 3
"""An escaped tag no longer begins a block of HTML, so the text after it is read anew."""


def escaped(body: str, dialect: Dialect, lists: Lists, *, is_literal: bool, has_escapes: bool = False) -> str:
    """In a text that `is_literal`, code means what it says. So does an escape, unless it `has_escapes`."""
    source = (body + "\n").encode(errors="replace")
    with contextlib.suppress(PastLimit):
        check_size(source)
        source = edited(source, _outside_templates(in_punctuation(source, dialect), source, dialect, lists))
        for _ in range(_PASSES):
            wanted = _in_markdown(source, dialect, lists, is_literal)
            if not (edits := _outside_templates(wanted, source, dialect, lists)):
                break
            source = edited(source, edits)
        if dialect.templates and dialect.templates.opener.search(source):
            source = edited(
                source, _in_templates(source, dialect, dialect.templates, lists, is_literal, has_escapes)
            )
    return source.decode()[:-1]


def _outside_templates(edits: Iterable[Edit], source: bytes, dialect: Dialect, lists: Lists) -> list[Edit]:
    if not ((edits := list(edits)) and dialect.templates):
        return edits
    prose = without_code(parse(source, dialect))
    tokens = list(dialect.templates.tokens(prose))
    kept = [(t.start, t.end) for t in tokens if _stays(t, lists, is_code=False)]
    open_to_edits = hidden(source, [*kept, *code_between(paired(tokens)[0], dialect.templates, source)])
    return [edit for edit in edits if open_to_edits[edit.start]]


def _in_markdown(source: bytes, dialect: Dialect, lists: Lists, is_literal: bool) -> Iterator[Edit]:
    document = parse(source, dialect)
    open_to_edits = without_code(document, lambda code: code.kind == "math")
    scan = Scan(document, dialect, Expansion(source))
    for sighting in scan:
        edit = sighting.escape
        if isinstance(sighting, MarkupFinding):
            is_wanted = is_literal or sighting.message is not None
        else:
            is_wanted = not lists.allow(sighting)
        # What stands after an irregular fence may be code, in which an escape would show.
        if (
            edit
            and is_wanted
            and open_to_edits[edit.start]
            and not scan.ambiguities.over(edit.start, edit.end, "fences")
        ):
            yield edit


def _in_templates(
    source: bytes, dialect: Dialect, templates: Templates, lists: Lists, is_literal: bool, has_escapes: bool
) -> Iterator[Edit]:
    prose = without_code(parse(source, dialect), lambda code: code.kind != "math")
    pairs = paired(list(templates.tokens(prose)))[0]
    highlighted = dict(code_between(pairs, templates, source))
    prose = hidden(prose, ((call.end, closer.start) for call, closer in pairs if call.start in highlighted))
    search = Search(source)
    position = 0
    while found := templates.opener.search(source, position):
        token = templates.token_at(search, found.start())
        is_code = not prose[found.start()]
        is_shown = is_code and is_literal and not (has_escapes and token.kind == "escape")
        if _stays(token, lists, is_code=is_code) and not is_shown:
            position = token.end
        else:
            yield (edit := templates.escape_at(source, found.start()))
            position = edit.end


def _stays(token: Token, lists: Lists, *, is_code: bool) -> bool:
    if token.kind in ("escape", "broken"):
        return token.kind == "escape"
    is_listed = all(lists.has("components", name) for name in token.needs or filter(None, [token.name]))
    # A call in prose is meant as one, so it stays for the gate to stop.
    return is_listed or (token.is_deliberate and not is_code)
