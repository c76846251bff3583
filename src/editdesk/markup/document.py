"""Markdown, parsed by pulldown-cmark and reduced to what the gate judges."""

import bisect
import re
import unicodedata
from collections.abc import Iterator
from typing import Any, Literal, cast

import pyromark
from attrs import Factory, define, evolve

from editdesk.links import IN_TEXT
from editdesk.markup.dialect import Dialect
from editdesk.markup.mdx.jsx import TAG_MASK, as_commonmark
from editdesk.markup.sightings import OMITTED, PastLimit, Span

_MAX_DEPTH = 60
_MAX_EVENTS = 500_000
_OPTIONS = (
    pyromark.Options.ENABLE_TABLES | pyromark.Options.ENABLE_FOOTNOTES | pyromark.Options.ENABLE_STRIKETHROUGH
)
_INLINE = ("Emphasis", "Strong", "Strikethrough", "Link", "Image")
_LEAVES = ("Paragraph", "Heading", "CodeBlock", "HtmlBlock")
_URL = re.compile(r"https?://[\w!#$%&*+,./:;=?@~-]*[\w/]", re.ASCII)
_TAG = re.compile(r"<[^<>]*+>")
_PIECE = re.compile("(?s).{1,300}[\u0300-\u036f\u3099\u309a]{0,3}")
_SPAN = re.compile(rb"`[^`\n]*+`")
_HREF = re.compile(r"""(?i)<a\s[^<>]*?href\s*=\s*(?:"([^"<>]*+)|'([^'<>]*+)|([^\s"'<>{]++))""")
_SRC = re.compile(r"""(?i)<img\s[^<>]*?(?<![\w-])src\s*=\s*["']?((?:https?:)?//[^\s"'<>]++)""")
_CODE_TAG = re.compile(r"(?i)<(/?)(?:code|kbd|samp|pre)[\s>]")


@define
class Block:
    """A paragraph, a heading, a cell, or the text of a list item."""

    start: int
    end: int
    text: str
    """What a reader reads, with the source's line breaks."""
    markup: str
    """The same with alternative text, and without the characters that were escaped."""
    is_paragraph: bool = False
    """An ordinary one: not a heading, and not in a list, quote or table."""
    is_heading: bool = False


@define
class Code:
    start: int
    end: int
    kind: Literal["span", "math", "fence", "indented"]
    depth: int = 0
    """How many lists, quotes and footnotes are around it."""

    @property
    def is_block(self) -> bool:
        return self.kind in ("fence", "indented")


@define
class Link:
    start: int
    target: str
    title: str = ""
    alternative: str | None = None
    """An image's."""
    breaks: int = 0
    """How many lines below `start` it is."""
    in_text: str = ""
    """For an address in running text, all up to the next space, since it may be longer than `target`."""


@define
class Document:
    source: bytes
    blocks: list[Block] = Factory(list)
    code: list[Code] = Factory(list)
    links: list[Link] = Factory(list)
    definitions: list[Link] = Factory(list)
    link_tails: list[Span] = Factory(list)
    """From the end of each link's text to the end of its target."""
    tables: list[Span] = Factory(list)
    html_blocks: list[Span] = Factory(list)
    inline_html: set[int] = Factory(set)
    bold_in_bold: list[int] = Factory(list)
    parents: list[tuple[int, int]] = Factory(lambda: [(0, 0)])
    """From each offset on, the number of the innermost item, quote, cell, link or emphasis."""

    def block_at(self, offset: int) -> Block | None:
        index = bisect.bisect(self.blocks, offset, key=lambda block: block.start) - 1
        return self.blocks[index] if index >= 0 and offset < self.blocks[index].end else None

    def parent_at(self, offset: int) -> int:
        return self.parents[bisect.bisect(self.parents, offset, key=lambda pair: pair[0]) - 1][1]


def parse(source: bytes, dialect: Dialect) -> Document:
    options = _OPTIONS | pyromark.Options.ENABLE_MATH if dialect.math else _OPTIONS
    masked = as_commonmark(source, options, math=dialect.math) if dialect.jsx else source
    if dialect.kramdown and b"|" in source:
        # To kramdown, a `|` in code does not end a cell.
        masked = _SPAN.sub(lambda span: span[0].replace(b"|", b"!"), source)
    text = masked.decode()
    builder = _Builder(source)
    for count, (event, span) in enumerate(pyromark.events_with_range(text, options=options)):
        if count > _MAX_EVENTS:
            raise PastLimit(f"The article is past the limit of {_MAX_EVENTS:,} pieces of markup. Split it.")
        if isinstance(event, str):
            builder.add(event, None, span["start"], span["end"])
        else:
            builder.add(*cast("dict[str, Any]", event).popitem(), span["start"], span["end"])
    if b"]:" in source:
        builder.document.definitions += [
            Link(found["span"]["start"], found["dest"], found["title"] or "")
            for found in pyromark.reference_definitions(text, options=options).values()
        ]
    return builder.document


@define
class _Open:
    name: str
    detail: Any
    start: int
    parent: int
    first_piece: int


class _Builder:
    def __init__(self, source: bytes) -> None:
        self.document = Document(source)
        self._open: list[_Open] = []
        self._text: list[str] = []
        self._markup: list[str] = []
        self._start = self._end = 0
        self._is_opaque = False
        self._unlinked: set[int] = set()
        """The pieces of text in which an address is no link: a link's own words, and HTML's code."""
        self._code_from: int | None = None

    def add(self, kind: str, value: Any, start: int, end: int) -> None:
        if kind == "Start":
            name, detail = (value, None) if isinstance(value, str) else value.popitem()
            self._enter(name, detail, start, end)
        elif kind == "End":
            self._leave(end)
        elif self._is_opaque:
            return
        elif kind == "Text":
            marked = value
            if end - start > 3 and len(value) == 1 and value.isascii():
                marked = OMITTED
            elif self.document.source[start - 1] == ord("\\"):
                marked = OMITTED + value[1:]
            self._put(value.replace("\n", " "), marked.replace("\n", " "), start, end)
        elif kind == "Rule":
            self._close_block()
        else:
            self._add_inline(kind, value, start, end)

    def _add_inline(self, kind: str, value: Any, start: int, end: int) -> None:
        breaks = "\n" * self.document.source.count(b"\n", start, end)
        if kind in ("Code", "InlineMath", "DisplayMath"):
            self.document.code.append(Code(start, end, "span" if kind == "Code" else "math"))
            breaks = OMITTED + breaks
        elif kind == "InlineHtml":
            self.document.inline_html.add(start)
            self.document.links += _links_in_html(value, start)
            if tag := _CODE_TAG.match(value):
                if self._code_from is not None:
                    self._unlinked.update(range(self._code_from, len(self._text)))
                self._code_from = None if tag[1] else len(self._text)
        self._put(breaks, breaks or OMITTED, start, end)

    def _put(self, text: str, markup: str, start: int, end: int) -> None:
        if not self._text:
            self._start = start
        self._text.append(text)
        self._markup.append(markup)
        self._end = end

    def _enter(self, name: str, detail: Any, start: int, end: int) -> None:
        document = self.document
        if len(self._open) >= _MAX_DEPTH:
            raise PastLimit(f"Lists and quotes are nested past the limit of {_MAX_DEPTH}. Flatten them.")
        if name in _INLINE:
            self._put("", "", start, start)
        else:
            self._close_block()
        if name == "CodeBlock":
            code = Code(start, end, "indented" if detail == "Indented" else "fence", len(self._open))
            document.code.append(code)
        elif name == "HtmlBlock":
            self._add_html(start, end)
        elif name == "Table":
            document.tables.append((start, end))
        elif name == "Strong" and document.source[start] == ord("*") and self._is_in_bold(start):
            document.bold_in_bold.append(start)
        self._is_opaque = name in ("CodeBlock", "HtmlBlock")
        self._open.append(_Open(name, detail, start, document.parents[-1][1], len(self._text)))
        if name not in _LEAVES:
            document.parents.append((max(start, document.parents[-1][0]), len(document.parents)))

    def _leave(self, end: int) -> None:
        if self._open[-1].name not in _INLINE:
            self._close_block()
        node = self._open.pop()
        self._is_opaque = False
        if node.name in ("Link", "Image"):
            self._add_link(node, end)
        if node.name in _INLINE:
            self._end = end
        if node.name not in _LEAVES:
            parents = self.document.parents
            parents.append((max(end, parents[-1][0]), node.parent))

    def _is_in_bold(self, start: int) -> bool:
        strong = (node for node in self._open if node.name == "Strong")
        return any(self.document.source[node.start] == ord("*") and node.start + 2 < start for node in strong)

    def _add_link(self, node: _Open, end: int) -> None:
        is_image = node.name == "Image"
        is_bare = node.detail["link_type"] in ("Autolink", "Email")
        label = "".join(self._text[node.first_piece :])
        link = Link(node.start, node.detail["dest_url"], node.detail["title"], label if is_image else None)
        self.document.links.append(link)
        if node.detail["link_type"] == "Inline":
            self.document.link_tails.append((self._end, end))
        if is_image or is_bare:
            rest = OMITTED * is_bare + "\n" * label.count("\n")
            self._text[node.first_piece :], self._markup[node.first_piece :] = [rest], [OMITTED + rest]
        else:
            self._unlinked.update(range(node.first_piece, len(self._text)))

    def _add_html(self, start: int, end: int) -> None:
        self.document.html_blocks.append((start, end))
        source = self.document.source[start:end].decode()
        self.document.links += _links_in_html(source, start)
        if not re.match(r"(?i)\s*<(?:pre|style|script|!--)", source):
            text = _URL.sub(OMITTED, _TAG.sub(lambda tag: "\n" * tag[0].count("\n"), source))
            # HTML shows the marks of Markdown as they are, but a component may do anything with them.
            markup = "" if re.match(r"\s*</?[A-Z][a-z]", source) else text
            self.document.blocks.append(Block(start, end, _composed(text), markup))

    def _close_block(self) -> None:
        if not self._text:
            return
        text, markup = "".join(self._text), "".join(self._markup)
        if "\x01" in text:
            text = TAG_MASK.sub("", text)
            markup = TAG_MASK.sub(OMITTED, markup)
        if "://" in text:
            linked = (_URL.sub(OMITTED, p) if n in self._unlinked else p for n, p in enumerate(self._text))
            self.document.links += _links(_URL, TAG_MASK.sub("", "".join(linked)), self._start)
            text, markup = _URL.sub(OMITTED, text), _URL.sub(OMITTED, markup)
        is_paragraph = len(self._open) == 1 and self._open[0].name == "Paragraph"
        is_heading = bool(self._open) and self._open[-1].name == "Heading"
        block = Block(self._start, self._end, _composed(text), markup, is_paragraph, is_heading)
        self.document.blocks.append(block)
        self._text, self._markup, self._unlinked, self._code_from = [], [], set(), None


def _composed(text: str) -> str:
    """Some editors save が as か and a mark. Done whole, a run of marks would take quadratic time."""
    return text if text.isascii() else "".join(unicodedata.normalize("NFC", p) for p in _PIECE.findall(text))


def _links_in_html(html: str, start: int) -> Iterator[Link]:
    yield from _links(_HREF, html, start)
    yield from (evolve(link, alternative="") for link in _links(_SRC, html, start))


def _links(pattern: re.Pattern[str], text: str, start: int) -> Iterator[Link]:
    breaks = position = 0
    matches = list(pattern.finditer(text))
    for found, limit in zip(matches, [*(one.start() for one in matches[1:]), len(text)], strict=False):
        breaks += text.count("\n", position, found.start())
        position = found.start()
        whole = IN_TEXT.match(text, position, limit)
        yield Link(start, found[found.lastindex or 0], breaks=breaks, in_text=whole[0] if whole else "")
