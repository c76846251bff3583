"""One article's text in one dialect: its prose, its links, and all in it that could take effect."""

import bisect
import re
from collections.abc import Iterator
from functools import cached_property

from editdesk.markup.ambiguities import LINE_PREFIX, find_ambiguities, hidden, is_closed, without_code
from editdesk.markup.attribute_lists import in_attribute_lists, in_fence_line
from editdesk.markup.dialect import Dialect
from editdesk.markup.document import Document, Link, parse
from editdesk.markup.limits import check_size
from editdesk.markup.mdx.javascript import in_braces, in_modules
from editdesk.markup.search import BLANK_LINE, Search, first_on_each_line
from editdesk.markup.sightings import Edit, MarkupFinding, Sighting
from editdesk.markup.tags import Tags
from editdesk.markup.templates.language import Expansion, expand
from editdesk.markup.values import in_address, in_link_starts, in_value

_OPENS_FORMULA = re.compile(rb"(?m)^%s(\${2,}+)[^$\n]*+$" % LINE_PREFIX)
_DOLLAR, _ANGLE = re.compile(rb"\$"), re.compile(rb"<")
_MOST_OPEN_BRACKETS = 10
"""kramdown's time doubles with each `[` of a paragraph that is not closed."""


class Reading:
    """Raises `PastLimit`, at once or from `sightings`."""

    def __init__(self, body: str, first_line: int, dialect: Dialect) -> None:
        self.dialect = dialect
        self._first_line = first_line
        self._source = (body if body.endswith("\n") else body + "\n").encode(errors="replace")
        check_size(self._source)
        self._expansion = expand(self._source, dialect.templates)
        self.document = parse(self._expansion.text, dialect)

    def line(self, offset: int) -> int:
        """For an offset into the document."""
        return self._source_line(self._expansion.source_offset(offset))

    def line_of(self, link: Link) -> int:
        return self.line(link.start) + link.breaks

    def in_prose(self, pattern: re.Pattern[str]) -> Iterator[tuple[int, re.Match[str]]]:
        for block in self.document.blocks:
            if pattern.search(block.text):
                yield from first_on_each_line(pattern, block.text, self.line(block.start))

    @cached_property
    def sightings(self) -> list[tuple[int, Sighting]]:
        """Each with its line."""
        found = [(self._source_line(one.offset), one) for one in self._expansion.sightings]
        found += [(self.line(one.offset), one) for one in Scan(self.document, self.dialect, self._expansion)]
        return sorted(found, key=lambda pair: pair[0])

    def _source_line(self, offset: int) -> int:
        return self._first_line + bisect.bisect_left(self._breaks, offset)

    @cached_property
    def _breaks(self) -> list[int]:
        return [found.start() for found in re.finditer(b"\n", self._source)]


class Scan:
    """Goes through the source and not the parser's tree, in which something could be missing."""

    def __init__(self, document: Document, dialect: Dialect, expansion: Expansion) -> None:
        self._document = document
        self._dialect = dialect
        self.ambiguities = find_ambiguities(document, dialect, expansion.raw)
        # Only MDX is known to leave a formula alone, and only one that it is sure to see.
        self._prose = without_code(
            document, lambda code: code.kind != "math" or (dialect.jsx and not self.ambiguities.about(code))
        )

    def __iter__(self) -> Iterator[Sighting]:
        document = self._document
        dialect = self._dialect
        prose = self._prose
        yield from self._in_code()
        yield from self._in_links()
        tags = Tags(document, prose, dialect, self.ambiguities)
        yield from tags.sightings()
        yield from in_attribute_lists(prose, dialect)
        if dialect.runs_code:
            sightings, statements = in_modules(document, prose)
            yield from sightings
            yield from in_braces(hidden(prose, [*statements, *(tags.stretches if dialect.jsx else ())]))
        for start, end in document.html_blocks if dialect.html == "dropped" else ():
            if re.sub(rb"<!--.*+|<(?!img)[^<>]*+>", b"", prose[start:end], flags=re.DOTALL).strip():
                yield MarkupFinding(start, f"{dialect.name} leaves out this HTML and its text. Use Markdown.")
        if dialect.jsx and dialect.math:
            yield from _in_dollars(prose, hidden(prose, tags.stretches, b"<"))
        if dialect.kramdown:
            yield from self._in_brackets()

    def _in_code(self) -> Iterator[MarkupFinding]:
        source = self._document.source
        dialect = self._dialect
        reported = set()
        active = _active_in(dialect)
        text_start = len(source) - len(source.lstrip())
        cut = source.find(dialect.excerpt_end, text_start) if dialect.excerpt_end else -1
        for code in self._document.code:
            text = source[code.start : code.end]
            if code.kind == "fence":
                yield from in_fence_line(text.partition(b"\n")[0].decode(), code.start, dialect)
                if not is_closed(text):
                    yield MarkupFinding(
                        code.start,
                        "This code fence is never closed. Close it, or remove it if no code follows.",
                    )
                    return
            is_active = (code.kind != "math" or b"`" in text) and active.search(text)
            ambiguity = self.ambiguities.about(code) if is_active or code.kind == "fence" else None
            if code.start < cut < code.end and active.search(source, code.start, cut):
                message = "The excerpt ends inside this code, and would run it. Put a paragraph before it."
                yield MarkupFinding(code.start, message)
            if ambiguity and (is_active or ambiguity.is_certain) and ambiguity not in reported:
                reported.add(ambiguity)
                yield MarkupFinding(
                    ambiguity.start, f"{dialect.name} may not keep code as text, because {ambiguity.cause}."
                )
        if dialect.jsx and (ambiguity := self.ambiguities.first_of_fences) and ambiguity not in reported:
            yield MarkupFinding(ambiguity.start, f"MDX may read the rest as code, because {ambiguity.cause}.")
        if b"`" in self._prose:
            for found in re.finditer(rb"\\\\|\\?(`++)", self._prose):
                if found[1] and len(found[1]) < 3 and self.ambiguities.over(*found.span(), "spans"):
                    yield MarkupFinding(found.start(), None, Edit(*found.span(), b"&#96;" * len(found[1])))

    def _in_links(self) -> Iterator[Sighting]:
        for link in [*self._document.links, *self._document.definitions]:
            yield from in_address(link.target, link.start)
            for text in filter(None, (link.target, link.title, link.alternative)):
                if re.search("[<\"'\\]]", text):
                    yield from in_value(text, link.start)
        yield from in_link_starts(self._prose)

    def _in_brackets(self) -> Iterator[MarkupFinding]:
        depth = 0
        for found in re.finditer(rb"\\.|[\[\]]|%s" % BLANK_LINE.pattern, self._prose):
            step = {b"[": 1, b"]": -1}.get(found[0], 0)
            depth = 0 if found[0].startswith(b"\n") else max(0, depth + step)
            if step > 0 and depth > _MOST_OPEN_BRACKETS:
                message = "So many open brackets stall Jekyll's build. Write them as code."
                yield MarkupFinding(found.start(), message, Edit(*found.span(), b"&#91;"))


def _active_in(dialect: Dialect) -> re.Pattern[bytes]:
    """What could take effect if a piece of code were read as prose."""
    pattern = rb"(?m)<[A-Za-z/!?]|\][(:]\s*+(?!https?:|[/#.])[^\s)\]]*?[:&]"
    pattern += rb"|<\S|\{|^(?:im|ex)port " * dialect.runs_code + rb"|\{:|\$\$" * dialect.kramdown
    return re.compile(pattern)


def _in_dollars(prose: bytes, without_tags: bytes) -> Iterator[MarkupFinding]:
    """remark-math pairs any two, so those that make no plain formula would swallow the text between them."""
    openers = {found.start(1) for found in _OPENS_FORMULA.finditer(prose)}
    search = Search(without_tags)
    for found in re.finditer(rb"\\[\\$]|\$", without_tags):
        if (start := found.start()) in openers:
            yield MarkupFinding(
                start, "This formula may swallow the text after it. Put each `$$` alone at the margin."
            )
        elif found[0] == b"$":
            next_one = search.start_of(_DOLLAR, found.end())
            swallows = search.start_of(_ANGLE, start) < next_one < search.start_of(BLANK_LINE, start)
            message = "MDX takes this `$` for the start of a formula. Write it as \\$."
            if swallows:
                yield MarkupFinding(start, message)
