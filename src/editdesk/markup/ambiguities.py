"""Where the generator's parser may not find the code that ours found.

Code is the one place where anything may stand. Parsers agree on it only while the text around it is
regular, so the gate trusts code only there.
"""

import bisect
import re
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import Literal

from attrs import frozen

from editdesk.markup.dialect import Dialect
from editdesk.markup.document import Code, Document
from editdesk.markup.elements import HTML_TAG, PHRASING, VOID
from editdesk.markup.mdx.jsx import MATH_BLOCK
from editdesk.markup.search import BLANK_LINE, Search
from editdesk.markup.sightings import OMITTED, Span

Reach = Literal["spans", "html", "fences"]

LINE_PREFIX = rb"(?>[ \t>:*+.)\d-]|\[\^[^\]\n]{1,99}\]|%s)*+" % OMITTED.encode()
_FENCE_LINE = re.compile(rb"(?m)^%s(?:```|~~~)" % LINE_PREFIX)
_COMMONMARK_FENCE_LINE = re.compile(rb"(?m)^%s(?:`{3,}+[^`\n]*+$|~~~)" % LINE_PREFIX)
_OPEN_MATH = re.compile(rb"(?m)^%s\$\$(?![^\n]*\$\$)" % LINE_PREFIX)
_PLAIN_MATH = re.compile(rb"(?<!\$)(\$\$?)[^$`]++\1[^$]\Z")
_COMMENT_ON_ONE_LINE = re.compile(rb"--[^\n]*?-->")
_ITEM_WITH_BRACKET = re.compile(rb"(?m)^(?>[ \t>]|[-*+][ \t]|\d++\.[ \t])*+\d++\)[ \t]")
_ITEM = re.compile(rb"(?m)^[ \t]*+(?:[-*+]|\d++\.)[ \t|]")
_EMPTY_ITEM = re.compile(rb"(?m)^[ \t>]*+(?>(?:[-*+]|\d++\.)[ \t]++)++(?:\{:[^\n]*+)?$")
_TAG_LINE = re.compile(rb"(?m)^%s<(?:[!?]|/?([A-Za-z][\w-]*+)(?=[\s/>])([^<>\n]*+>[ \t]*+$)?)" % LINE_PREFIX)
_ADDRESS = re.compile(rb"(?i)(?:(?:https?|ftp)://|www\.)[^\s<\0\1]*+")
TABLE_RULE = re.compile(rb"(?m)^[ \t>|:]*+-[ \t|:-]*+$")
_OPENS_CONTAINER = re.compile(rb"(?m)^(?:[ \t>:]|[-*+|]\s|\d++\.|\*?\[[^\]\n]*+\]:)")
_OPEN_TO_MARKDOWN = re.compile(rb"(?m)^<(?:details|div)(?: class=\"[\w -]*+\")? markdown=\"(?:1|block)\">$")
_ONLY_ASCII = bytes(range(128)) + b" " * 128
_KEEPS_TEXT = (b"pre", b"script", b"style", b"textarea")
_ODD_FENCE = "the code fence here is irregular. Put blank lines around it, and indent all its lines alike"


@frozen
class Ambiguity:
    start: int
    end: int
    cause: str
    """With the fix."""
    reach: Reach = "spans"
    """`spans` leaves blocks of code alone. `html` may be raw HTML. After `fences`, prose may be code."""
    is_certain: bool = False
    """Whether the code is known to come out broken, whatever it holds."""


class Ambiguities:
    """Most articles never ask about their spans, so those ambiguities are only looked for on demand."""

    def __init__(self, blocks: Iterable[Ambiguity], spans: Iterable[Ambiguity] = ()) -> None:
        blocks = list(blocks)
        self._spans = spans
        self._by_reach = {
            reach: _widest(one for one in blocks if one.reach == reach) for reach in ("html", "fences")
        }

    def over(self, start: int, end: int, *reaches: Reach) -> Ambiguity | None:
        for reach in reaches:
            ambiguities = self._about_spans if reach == "spans" else self._by_reach[reach]
            index = bisect.bisect_left(ambiguities, end, key=lambda ambiguity: ambiguity.start) - 1
            if index >= 0 and ambiguities[index].end > start:
                return ambiguities[index]
        return None

    @property
    def first_of_fences(self) -> Ambiguity | None:
        return next(iter(self._by_reach["fences"]), None)

    def about(self, code: Code) -> Ambiguity | None:
        if code.is_block:
            return self.over(code.start, code.end, "fences", "html")
        return self.over(code.start, code.end, "fences", "html", "spans")

    @cached_property
    def _about_spans(self) -> list[Ambiguity]:
        return _widest(self._spans)


def _widest(ambiguities: Iterable[Ambiguity]) -> list[Ambiguity]:
    """In order, and without those that lie inside another."""
    kept: list[Ambiguity] = []
    for ambiguity in sorted(ambiguities, key=lambda ambiguity: ambiguity.start):
        if not kept or ambiguity.end > kept[-1].end:
            kept.append(ambiguity)
    return kept


def hidden(source: bytes, stretches: Iterable[Span], mark: bytes = b"\0") -> bytes:
    """`source` with `mark` in place of every byte in those stretches, except the line breaks."""
    text = bytearray(source)
    table = mark * 10 + b"\n" + mark * 245
    for start, end in stretches:
        text[start:end] = source[start:end].translate(table)
    return bytes(text)


def without_code(document: Document, which: Callable[[Code], bool] | None = None) -> bytes:
    """The source with its code hidden: all of it, unless `which` chooses."""
    return hidden(document.source, ((code.start, code.end) for code in filter(which, document.code)))


def find_ambiguities(document: Document, dialect: Dialect, raw: list[tuple[int, int, str]]) -> Ambiguities:
    """`raw` comes from the template language. There are none where HTML is only shown."""
    if dialect.html == "shown":
        return Ambiguities(())
    prose = without_code(document)
    around = [
        Ambiguity(s, e, f"`{name}` may pass it on as HTML. Move it outside", "html") for s, e, name in raw
    ]
    if not dialect.jsx:
        around += [*_in_lines_of_html(prose, dialect), *_in_elements(prose, dialect)]
    blocks = [*around, *_in_blocks(document, prose, dialect, Ambiguities(around))]
    blocks += _in_other_fences(document, prose, dialect)
    return Ambiguities(blocks, _in_paragraphs(document, prose, dialect))


def is_closed(fence: bytes) -> bool:
    opener = re.match(rb"`+|~+", fence)
    last = fence.rstrip().rpartition(b"\n")
    return bool(opener and last[1] and re.fullmatch(rb"[ \t>]*+%s++" % opener[0], last[2]))


def _in_other_fences(document: Document, prose: bytes, dialect: Dialect) -> Iterator[Ambiguity]:
    """A fence that only one parser sees turns every later one inside out, up to the very end."""
    end = len(prose)
    # Only kramdown takes ```a``` for the first line of a fence.
    pattern = _FENCE_LINE if dialect.kramdown else _COMMONMARK_FENCE_LINE
    if found := pattern.search(without_code(document, lambda code: code.is_block)):
        yield Ambiguity(found.start(), end, _ODD_FENCE, "fences")
    if dialect.kramdown and (found := _EMPTY_ITEM.search(prose)):
        yield Ambiguity(found.start(), end, "the list item here is empty. Give it some text", "fences")
    if dialect.kramdown and (found := _OPEN_MATH.search(prose)):
        yield Ambiguity(
            found.start(), end, "`$$` here opens a formula. Close it before a blank line", "fences"
        )


def _in_blocks(
    document: Document, prose: bytes, dialect: Dialect, around: Ambiguities
) -> Iterator[Ambiguity]:
    source = document.source
    end = len(prose)
    previous = Code(0, 0, "fence")
    # kramdown sees no list in `1)`, so what is indented below it is not what it seems.
    odd_list = Search(prose).start_of(_ITEM_WITH_BRACKET, 0)
    for code in document.code:
        if not code.is_block:
            continue
        line_start = source.rfind(b"\n", 0, code.start) + 1
        gap = source[max(0, previous.end - 1) : line_start].rstrip(b"\n")
        before = BLANK_LINE.split(gap)[-1].strip(b"\n")
        is_joined = bool(source[source.rfind(b"\n", 0, max(0, line_start - 1)) + 1 : line_start].strip())
        is_contained = bool(_OPENS_CONTAINER.search(before) or (previous.depth and len(before) < 2))
        prefix = source[line_start : code.start]
        text = source[code.start : code.end]
        previous = code
        around_it = around.over(code.start, code.end, "html")
        if code.kind == "indented":
            has_mixed_indent = re.search(rb"(?m)^ {1,3}\t", prefix + text)
            if dialect.jsx or code.depth or is_contained or is_joined or has_mixed_indent:
                cause = "this code is marked by indentation alone. Put a fence around it"
                reach: Reach = "fences" if _FENCE_LINE.search(text) else "html"
                yield Ambiguity(code.start, end if reach == "fences" else code.end, cause, reach)
        elif around_it and not around_it.start <= code.start < code.end <= around_it.end:
            yield Ambiguity(around_it.start, end, around_it.cause, "fences")
        elif not _is_regular(prefix, text, dialect):
            yield Ambiguity(code.start, end, _ODD_FENCE, "fences")
        elif dialect.kramdown and code.depth:
            is_split = is_joined and bool(_ITEM.search(text))
            if is_split or odd_list < code.start or (b">" in prefix and code.depth > 1):
                yield Ambiguity(code.start, end, _ODD_FENCE, "fences", is_split)
        elif dialect.kramdown and is_joined and is_contained:
            yield Ambiguity(code.start, end, _ODD_FENCE, "fences", bool(BLANK_LINE.search(text)))


def _is_regular(prefix: bytes, fence: bytes, dialect: Dialect) -> bool:
    """Such a fence ends at the same line whatever lists and quotes a parser sees around it."""
    opener, *lines = fence.rstrip().split(b"\n")
    mark = re.match(rb"`+|~+", opener)
    if not (mark and is_closed(fence)):
        return False
    margin = re.sub(rb"[^>]", b" ", prefix)
    if b"[" in prefix or b"\t" in prefix:
        return False  # Not every generator has footnotes, and they count a tab differently.
    if dialect.kramdown and (prefix.strip(b" >") or len(opener.strip(b"`~").split()) > 1):
        return False
    indent = rb"[ \t>]*+" if margin or dialect.jsx else rb" {0,3}"
    closer = re.compile(rb"%s%s++\s*+" % (indent, mark[0]))
    if any(map(closer.fullmatch, lines[:-1])):
        return False
    return not margin or all(
        line.expandtabs(4).startswith(margin) or line.rstrip() == margin.rstrip() for line in lines
    )


def _in_lines_of_html(prose: bytes, dialect: Dialect) -> Iterator[Ambiguity]:
    search = Search(prose)
    if not dialect.kramdown:
        for found in _TAG_LINE.finditer(prose):
            is_comment = not found[1] and _COMMENT_ON_ONE_LINE.match(prose, found.end())
            if not is_comment and (found[2] or (found[1] or b"").decode().lower() not in PHRASING):
                cause = "this tag begins a block of HTML. Put a blank line after it"
                yield Ambiguity(found.start(), search.start_of(BLANK_LINE, found.end()), cause, "html")


def _in_elements(prose: bytes, dialect: Dialect) -> Iterator[Ambiguity]:
    """kramdown reads no Markdown inside most elements, however many blank lines they hold."""
    outer = b""
    start = 0
    depth = 0
    cause = "no Markdown is read inside this element. Move the code out of it"
    for tag in HTML_TAG.finditer(prose):
        name = tag["name"].lower()
        if tag["alone"] or name.decode() in VOID | PHRASING or prose[tag.start() - 1] == ord("\\"):
            continue
        if not depth and dialect.kramdown and _OPEN_TO_MARKDOWN.match(prose, tag.start()):
            continue
        if not depth and not tag["closer"] and (dialect.kramdown or name in _KEEPS_TEXT):
            outer = name
            start = tag.end()
            depth = 1
        elif depth and name == outer:
            depth += -1 if tag["closer"] else 1
            if not depth:
                yield Ambiguity(start, tag.start(), cause, "html", dialect.kramdown)
    if depth:
        yield Ambiguity(start, len(prose), cause, "html")


def _in_paragraphs(document: Document, prose: bytes, dialect: Dialect) -> Iterator[Ambiguity]:
    """Inline markup is read from left to right, so an ambiguity lasts up to the next blank line."""
    search = Search(prose)
    ambiguous = [*_beside_code(document, prose, dialect), *_within_code(document, prose, dialect)]
    for start, cause in sorted(ambiguous):
        yield Ambiguity(start, search.start_of(BLANK_LINE, start), cause)


def _beside_code(document: Document, prose: bytes, dialect: Dialect) -> Iterator[tuple[int, str]]:
    for found in re.finditer(rb"`++", prose):
        yield found.start(), "a backtick here has no partner. Write it as &#96;"
    for found in re.finditer(rb"\0(?>%s)++\0" % OMITTED.encode(), prose):
        yield found.start(), "a template stands between two pieces of code. Put a space beside it"
    outside_links = hidden(prose, document.link_tails, b"\1")
    for found in addresses_that_run_on(outside_links, dialect):
        yield found.start(), "an address here runs on into it. Put a space after the address"
    for found in re.finditer(rb"\]\(|\]\s*+\[\0|\{:|<[A-Za-z]++:[^\s<>]*+(?!>)", outside_links):
        if dialect.kramdown:
            cause = "a link or an attribute list here may run on into it. Complete or reword that"
            yield found.start(), cause


def addresses_that_run_on(text: bytes, dialect: Dialect) -> Iterator[re.Match[bytes]]:
    """The bare ones, if the link that is made of them may take in a backtick or an escape."""
    for found in () if dialect.kramdown else _ADDRESS.finditer(text):
        # Hugo ends an address at the first letter that is not ASCII.
        address = found[0].translate(_ONLY_ASCII).rpartition(b" ")[2] if dialect.attribute_lists else found[0]
        has_brace = dialect.jsx and b"{" in address
        touches = text.startswith(b"\0", found.end()) or address.endswith(b"\\") or has_brace
        if touches and _ADDRESS.search(address):
            yield found


def _within_code(document: Document, prose: bytes, dialect: Dialect) -> Iterator[tuple[int, str]]:
    prose = re.sub(rb"\\[\\$]", b"..", prose)
    source = document.source
    search = Search(prose)
    # Each of these marks pairs up with one inside the code, if an earlier one stands outside.
    marks = [b"~~"] * dialect.kramdown + [b"$"] * dialect.math
    paragraph_end = -1
    is_table = False
    seen = set[bytes]()
    position = 0
    for code in document.code:
        if code.is_block:
            continue
        if code.start > paragraph_end:
            while (paragraph_end := search.start_of(BLANK_LINE, position + 1)) < code.start:
                position = paragraph_end
            is_table = bool(TABLE_RULE.search(prose, position, paragraph_end))
            seen = set()
        seen |= {mark for mark in marks if prose.find(mark, position, code.start) >= 0}
        position = code.end - 1
        text = source[code.start : code.end]
        inner = text.strip(b"`" if code.kind == "span" else b"$")
        if code.kind == "math" and (b"$" in seen or not _PLAIN_MATH.match(source, code.start, code.end + 1)):
            yield code.start, "the dollar signs here do not pair up. Write those that are text as \\$"
        elif b"\n" in text and not MATH_BLOCK.match(source, source.rfind(b"\n", 0, code.start) + 1):
            yield code.start, "this code runs over a line break. Keep it on one line"
        elif is_table and not dialect.kramdown and re.search(rb"(?<!\\)\|", text):
            yield code.start, "a `|` in this code may end a table's cell. Write it as \\|"
        elif mark := next((mark for mark in seen if mark in inner), None):
            cause = f"an earlier {mark.decode()} may pair with the one in this code. Escape that one"
            yield code.start, cause
        elif dialect.kramdown and code.kind == "span" and _is_odd_to_kramdown(text, inner):
            yield code.start, "kramdown pairs these backticks differently. Use two on each side"


def _is_odd_to_kramdown(span: bytes, inner: bytes) -> bool:
    delimiter = b"`" * ((len(span) - len(inner)) // 2)
    return delimiter in inner or (delimiter == b"`" and inner[:1].isspace())
