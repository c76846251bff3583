"""Every `<` outside code: a tag, a link, a comment, or text that only looks like one."""

import re
from collections import Counter
from collections.abc import Iterator

from attrs import frozen

from editdesk.markup.ambiguities import TABLE_RULE, Ambiguities
from editdesk.markup.dialect import Dialect
from editdesk.markup.document import Block, Document
from editdesk.markup.elements import HTML_TAG, JSX_TAG, KNOWN, OPTIONAL_END, VOID, attributes_in
from editdesk.markup.mdx.javascript import in_expression
from editdesk.markup.mdx.jsx import lines_of_tags
from editdesk.markup.search import BLANK_LINE, Search
from editdesk.markup.sightings import OMITTED, Edit, MarkupFinding, PastLimit, Sighting, Span, Use
from editdesk.markup.values import in_address, in_attributes

_MOST_OPEN = 30
_ANGLE = re.compile(rb"\\[\\<]|<")
_AUTOLINK = re.compile(
    rb"<(?:([A-Za-z][A-Za-z0-9+.-]{1,31}:(?!:)[^\s<>`\0]*+)|[\w.+-]++@[A-Za-z0-9][A-Za-z0-9.-]*+)>"
)
_BRACKETED_TARGET = re.compile(rb"(?<=\]\()<(?:https?://|\.{0,2}/)[^<>\n\"'=]*+(?:=[^\s<>\"']*+)?>")
_COMMENT_START = re.compile(rb"<!--")
_COMMENT_END = re.compile(rb"--!?>")
_BEGINS_MARKUP = re.compile(rb"<(?:[A-Za-z/!?]|%s)" % OMITTED.encode())
_CELL_END = re.compile(rb"[|\n]")
_LESS_THAN = re.compile(rb"< ++[^\s|#]")
_TEMPLATE_AS_LINK = b"<%s>" % OMITTED.encode()
_BEFORE_TEMPLATE = re.compile(rb"</?[\w-]*+%s" % OMITTED.encode())
_KRAMDOWN_TAG = re.compile(rb"<[A-Za-z_\x80-\xff][\w\x80-\xff.:-]*+[\s\w\x80-\xff.:-]*+(?:=|/?>)|<<")
_MEANT_AS_TAG = re.compile(rb"<(?:[A-Za-z][\w.:-]*+[\s/][^<>]*?(?:=\s*+[\"'`{]|/>)|[A-Za-z]\w*+/[^<>=]*+=)")
_LOOSE_TAG = re.compile(rb"<!--|<[A-Za-z][\w-]*+\s[^<>=]*+=[^<>]*+>")
"""Our parser may see text in this because it ends a cell or a block inside it, where another does not."""
_JSX_ATTRIBUTE = re.compile(rb"\"[^\"]*+\"|'[^']*+'|\{(\{[^{}]*+\}|[^{}]*+)\}")


@frozen
class _Element:
    start: int
    name: str
    home: tuple[int, int]
    """In JSX, the container and the paragraph that it must also end in."""


class Tags:
    def __init__(self, document: Document, prose: bytes, dialect: Dialect, ambiguities: Ambiguities) -> None:
        self._document = document
        self._prose = prose
        self._dialect = dialect
        self._ambiguities = ambiguities
        self._search = Search(prose)
        self._open = list[_Element]()
        self._pattern = JSX_TAG if dialect.jsx else HTML_TAG
        self._raw = bytearray(len(prose))
        """Marks blocks of HTML, or lines that hold nothing but JSX."""
        for start, end in lines_of_tags(prose) if dialect.jsx else document.html_blocks:
            self._raw[start:end] = b"\1" * (end - start)
        self._closers = Counter(name.lower() for name in re.findall(rb"</([\w.:-]++)", prose))
        self.stretches: list[Span] = []
        """Where the well-formed tags are, once they have been read."""

    def sightings(self) -> Iterator[Sighting]:
        for found in _ANGLE.finditer(self._prose):
            start = found.end() - 1
            if found[0] == b"<" or (found[0] == b"\\<" and self._may_lose_backslash(start)):
                yield from self._at(start, Edit(*found.span(), b"&lt;"))
        yield from map(_unclosed, self._open)

    def _may_lose_backslash(self, offset: int) -> bool:
        return self._is_raw(offset) or bool(self._ambiguities.over(offset, offset + 1, "spans"))

    def _is_raw(self, offset: int) -> bool:
        """Whether a browser may get the text here as it is."""
        is_raw = self._raw[offset] or self._ambiguities.over(offset, offset + 1, "html", "fences")
        return bool(is_raw) and not self._dialect.jsx

    def _at(self, start: int, escape: Edit) -> Iterator[Sighting]:
        prose = self._prose
        dialect = self._dialect
        is_raw = self._is_raw(start)
        if not is_raw and (link := _BRACKETED_TARGET.match(prose, start)) and link[0].count(b"/") > 1:
            return
        if not is_raw and (link := _AUTOLINK.match(prose, start)):
            yield from in_address((link[1] or b"").decode(), start)
            if dialect.jsx:
                yield MarkupFinding(start, "MDX has no links in angle brackets. Write it as [text](address).")
        elif prose.startswith(b"<!--", start) and (end := self._search.next(_COMMENT_END, start + 2)):
            yield from self._in_comment(start, end)
        elif (tag := self._pattern.match(prose, start)) and self._is_whole(tag):
            yield from self._in_tag(tag, escape)
        elif dialect.html != "shown" and not prose.startswith(_TEMPLATE_AS_LINK, start):
            yield from self._in_stray(start, escape)

    def _in_comment(self, start: int, end: re.Match[bytes]) -> Iterator[MarkupFinding]:
        """Its text is judged like any other, so it does not matter whether the generator sees a comment."""
        if self._dialect.jsx:
            yield MarkupFinding(start, "MDX has no HTML comments, and the build fails. Take it out.")
        elif not self._is_whole_comment(start, end):
            yield MarkupFinding(start, "This comment may hide the text after it. Keep it to one paragraph.")

    def _is_whole_comment(self, start: int, end: re.Match[bytes]) -> bool:
        next_comment = self._search.start_of(_COMMENT_START, start + 1)
        if end[0] != b"-->" or not start + 4 <= end.start() < next_comment:
            return False
        if self._search.start_of(BLANK_LINE, start) < end.start():
            return False
        block = self._document.block_at(start)
        return bool(block and end.end() <= block.end) or self._raw.find(0, start, end.end()) < 0

    def _is_whole(self, tag: re.Match[bytes]) -> bool:
        """A tag must not be cut by a blank line, a list item, a cell or the mark of a quote."""
        if b"\n" not in tag[0] and b"|" not in tag[0]:
            return True
        start = tag.start()
        parent = self._document.parent_at(start)
        if BLANK_LINE.search(tag[0]) or parent != self._document.parent_at(tag.end() - 1):
            return False
        if re.search(rb"\n[ \t]*+>", tag[0]) and (self._dialect.kramdown or self._is_quoted(start)):
            return False
        block = None if self._raw[start] else self._document.block_at(start)
        if block and self._dialect.jsx and b"\n" in tag[0] and (parent or self._may_be_table(block)):
            return False
        return block is None or tag.end() <= block.end

    def _may_be_table(self, block: Block) -> bool:
        return self._search.start_of(TABLE_RULE, block.start) < block.end

    def _is_quoted(self, offset: int) -> bool:
        line_start = self._prose.rfind(b"\n", 0, offset) + 1
        return not self._raw[offset] or bool(re.match(rb"[^<]*>", self._prose[line_start:offset][:200]))

    def _in_stray(self, start: int, escape: Edit) -> Iterator[MarkupFinding]:
        prose = self._document.source
        dialect = self._dialect
        if dialect.jsx:
            is_live = not _LESS_THAN.match(prose, start)
        else:
            is_live = bool(
                start in self._document.inline_html
                or _LOOSE_TAG.match(prose, start)
                or _BEFORE_TEMPLATE.match(prose, start)
                or (self._is_raw(start) and _BEGINS_MARKUP.match(prose, start))
                or (dialect.kramdown and _KRAMDOWN_TAG.match(prose, start))
            )
        if prose.startswith(b"<<", start) and not dialect.jsx:
            if is_live:
                yield MarkupFinding(start, None, escape)  # kramdown would print «.
        elif is_live and _MEANT_AS_TAG.match(prose, start, start + 2000):
            yield MarkupFinding(start, "This tag is not well formed. Write it as code, or take it out.")
        elif is_live:
            yield MarkupFinding(
                start, f"{dialect.name} takes this `<` for the start of a tag. Write it as `&lt;`.", escape
            )
        elif dialect.kramdown and _BEGINS_MARKUP.match(prose, start):
            yield MarkupFinding(start, None, escape)

    def _in_tag(self, tag: re.Match[bytes], escape: Edit) -> Iterator[Sighting]:
        start = tag.start()
        written = tag["name"].decode()
        dialect = self._dialect
        is_known = (written if dialect.jsx else written.lower()) in KNOWN
        name = written.lower() if is_known else written
        is_component = not is_known and (written[0].isupper() or "." in written)
        if self._is_lookalike(tag, is_known):
            is_text = dialect.html == "shown" or not (
                dialect.jsx or dialect.kramdown or start in self._document.inline_html or self._is_raw(start)
            )
            message = f"`<{written}>` is taken for a tag, and does not show. Write it as code."
            if self._prose.startswith(b">", tag.end()):
                escape = Edit(escape.start, tag.end(), b"&lt;%s&gt;" % tag[0][1:-1])  # Or `>>` becomes ».
            if not is_text:
                yield MarkupFinding(start, message, escape)
            return
        self.stretches.append(tag.span())
        if not tag["closer"]:
            yield Use(start, "components" if is_component else "elements", name)
            yield from self._in_attributes(tag["attributes"], start, listed=not is_component)
        if dialect.html != "shown":
            yield from self._nested(tag, name, is_known)
        elif name != "br" and not tag["closer"]:
            yield MarkupFinding(
                start, f"{dialect.name} shows this tag as text. Use Markdown, or write it as code."
            )

    def _is_lookalike(self, tag: re.Match[bytes], is_known: bool) -> bool:
        """Such as `List<String>` or `a<b and c>d`: nothing closes it, and it sets no value."""
        is_bare = not (tag["closer"] or tag["alone"] or b"=" in tag[0] or self._closers[tag["name"].lower()])
        name = tag["name"].decode()
        if not is_bare or not is_known:
            return is_bare
        if name.lower() in ("br", "hr", "img", "wbr"):
            return False
        # In the middle of a sentence, even an element's name is a placeholder, as in `cp <source> <dest>`.
        return bool(tag["attributes"]) or not self._raw[tag.start()]

    def _in_attributes(self, text: bytes, start: int, *, listed: bool) -> Iterator[Sighting]:
        if self._dialect.jsx:
            for value in _JSX_ATTRIBUTE.finditer(text):
                if value[1] is not None:
                    yield from in_expression(value[1].decode(), start, None)
            # An expression that is a string counts as that string.
            text = _JSX_ATTRIBUTE.sub(lambda v: v[0] if v[1] is None else _as_quoted(v[1]), text)
        if text:
            yield from in_attributes(attributes_in(text.decode()), start, listed=listed)

    def _nested(self, tag: re.Match[bytes], name: str, is_known: bool) -> Iterator[MarkupFinding]:
        start = tag.start()
        dialect = self._dialect
        block = None if self._raw[start] else self._document.block_at(start)
        paragraph = -1 if block is None else block.end
        # In a footnote, a tag that begins a paragraph may be a block of its own.
        is_in_footnote = self._prose[max(0, start - 20) : start].rstrip(b" \t").endswith(b"]:")
        if block and (is_in_footnote or self._may_be_table(block)):
            paragraph = self._search.start_of(_CELL_END, start)
        home = (self._document.parent_at(start), paragraph) if dialect.jsx else (0, 0)
        if name in VOID:
            if tag["closer"] or (dialect.jsx and not tag["alone"]):
                yield MarkupFinding(start, f"Write this as `<{name} />`, with no closing tag.")
        elif name in OPTIONAL_END and not (dialect.jsx or dialect.kramdown):
            return
        elif not tag["closer"]:
            if len(self._open) >= _MOST_OPEN:
                raise PastLimit(f"More than the limit of {_MOST_OPEN} tags are open at once. Close each one.")
            if not tag["alone"] or (is_known and not (dialect.jsx or dialect.kramdown)):
                self._open.append(_Element(start, name, home))
        elif all(element.name != name for element in self._open):
            yield MarkupFinding(start, f"`</{name}>` closes nothing. Take it out.")
        else:
            while (element := self._open.pop()).name != name:
                yield _unclosed(element)
            if element.home != home:
                yield MarkupFinding(
                    element.start,
                    f"MDX cannot pair this `<{name}>` with its closing tag. "
                    "Put both in one paragraph, or each on a line of its own, indented alike.",
                )


def _unclosed(element: _Element) -> MarkupFinding:
    return MarkupFinding(element.start, f"`<{element.name}>` is never closed. Close it, or write it as code.")


def _as_quoted(expression: bytes) -> bytes:
    text = expression.strip()
    return text if re.fullmatch(rb"\"[^\"]*+\"|'[^']*+'", text) else b'""'
