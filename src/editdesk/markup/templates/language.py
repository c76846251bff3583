"""The template language that a generator runs over the whole text, code included, before any Markdown."""

import bisect
import re
from collections import Counter
from collections.abc import Iterator
from typing import Literal

from attrs import Factory, define, frozen

from editdesk.markup.limits import check_inside_marks
from editdesk.markup.search import BLANK_LINE, Search
from editdesk.markup.sightings import OMITTED, Edit, MarkupFinding, Sighting, Span, Use
from editdesk.markup.values import in_setting

Inner = Literal["code", "markdown", "html"]

_FENCE_MARK = re.compile(rb"```|~~~")


@frozen
class Token:
    start: int
    end: int
    kind: Literal["call", "closer", "escape", "broken"]
    name: str = ""
    arguments: str = ""
    needs: tuple[str, ...] = ()
    """The names that the site must list."""
    has_closer: bool | None = False
    """None if only the text can tell."""
    output: bytes = OMITTED.encode()
    prints_html: bool = False
    """Whether the Markdown parser gets tags from it, and so reads on in HTML to the next blank line."""
    is_deliberate: bool = True
    """False for what is more likely a quotation from another template language."""


class Templates:
    name: str
    opener: re.Pattern[bytes]
    built_in: frozenset[str]
    """Allowed on every site."""

    def token_at(self, search: Search, start: int) -> Token:
        raise NotImplementedError

    def escape_at(self, source: bytes, start: int) -> Edit:
        """Makes what begins at an opener reach the reader as it is."""
        raise NotImplementedError

    def problem(self, call: Token) -> str | None:
        """Why the build would fail on a call that is allowed."""
        raise NotImplementedError

    def inner(self, call: Token, source: bytes) -> Inner:
        """How the text between a call and its closer is read."""
        raise NotImplementedError

    def runs_again(self, call: Token) -> re.Pattern[bytes] | None:
        """What would be run a second time between a call and its closer, where no escape helps."""
        return None

    def tokens(self, source: bytes) -> Iterator[Token]:
        search = Search(source)
        position = 0
        while found := self.opener.search(source, position):
            yield (token := self.token_at(search, found.start()))
            position = token.end


@define
class Expansion:
    """The text that the Markdown parser gets, with a stand-in for the output of each call."""

    text: bytes
    sightings: list[Sighting] = Factory(list)
    """With offsets into the source."""
    raw: list[tuple[int, int, str]] = Factory(list)
    """Stretches of `text` that may reach the page as HTML, each with the name of the call around it."""
    _anchors: list[tuple[int, int]] = Factory(lambda: [(0, 0)])

    def source_offset(self, offset: int) -> int:
        here, there = self._anchors[bisect.bisect(self._anchors, offset, key=lambda pair: pair[0]) - 1]
        return there + offset - here

    def offset(self, source_offset: int) -> int:
        here, there = self._anchors[bisect.bisect(self._anchors, source_offset, key=lambda p: p[1]) - 1]
        return here + source_offset - there


def expand(source: bytes, templates: Templates | None) -> Expansion:
    if templates is None:
        return Expansion(source)
    tokens = list(templates.tokens(source))
    check_inside_marks(sum(len(token.arguments) for token in tokens))
    pairs, unpaired = paired(tokens)
    code = dict(code_between(pairs, templates, source))
    expansion = Expansion(b"")
    text = bytearray()
    position = 0
    for token in tokens:
        if token.end <= position:
            continue
        text += source[position : token.start]
        expansion._anchors.append((len(text), token.start))
        text += token.output
        position = code.get(token.start, token.end)
        expansion._anchors.append((len(text), position))
    expansion.text = bytes(text + source[position:])
    search = Search(expansion.text)
    for call, closer in pairs:
        start, end = expansion.offset(call.start), expansion.offset(closer.end)
        if (again := templates.runs_again(call)) and search.start_of(again, start) < end:
            message = f"`{call.name}` may run the shortcodes that are shown inside it. Move them outside."
            expansion.sightings.append(MarkupFinding(call.start, message))
        if templates.inner(call, source) == "markdown":
            # The inner text is parsed apart, so no code can reach across either end.
            expansion.raw += [(start, start + 1, call.name), (end - 1, end, call.name)]
        elif call.start not in code:
            expansion.raw.append((start, end, call.name))
    for token in tokens:
        expansion.sightings += _in_token(token, templates)
        if token.prints_html:
            start = expansion.offset(token.start)
            expansion.raw.append((start, search.start_of(BLANK_LINE, start), token.name))
    for token in unpaired:
        flaw = "closes nothing" if token.kind == "closer" else "is never closed"
        expansion.sightings.append(
            MarkupFinding(token.start, f"This `{token.name}` {flaw}, so the build fails.")
        )
    return expansion


def paired(tokens: list[Token]) -> tuple[list[tuple[Token, Token]], list[Token]]:
    """Each call with its closer, in the order of the calls, and the tokens that lack their other half."""
    pairs = []
    unpaired = []
    stack = []
    open_names = Counter[str]()
    for token in tokens:
        if token.kind == "call" and token.has_closer is not False:
            stack.append(token)
            open_names[token.name] += 1
        elif token.kind == "closer" and not open_names[token.name]:
            unpaired.append(token)
        elif token.kind == "closer":
            while (call := stack.pop()).name != token.name:
                open_names[call.name] -= 1
                unpaired += [call] if call.has_closer else []
            open_names[call.name] -= 1
            pairs.append((call, token))
    pairs.sort(key=lambda pair: pair[0].start)
    return pairs, unpaired + [call for call in stack if call.has_closer]


def code_between(pairs: list[tuple[Token, Token]], templates: Templates, source: bytes) -> Iterator[Span]:
    """The stretches that a call turns into code. One with a fence's mark in it could end a fence instead."""
    search = Search(source)
    for call, closer in pairs:
        if templates.inner(call, source) == "code" and search.start_of(_FENCE_MARK, call.end) > closer.start:
            yield call.start, closer.end


def _in_token(token: Token, templates: Templates) -> Iterator[Sighting]:
    if token.kind == "broken":
        yield MarkupFinding(
            token.start, f"{templates.name} takes this for a template and cannot run it. Escape it."
        )
    elif token.kind == "call":
        yield from (Use(token.start, "components", name) for name in token.needs)
        for quoted in re.finditer(
            r'"((?>[^"\\]|\\.)*+)"|\'([^\']*)\'|`([^`]*)`|[^\s="\'`]+', token.arguments
        ):
            yield from in_setting(quoted[quoted.lastindex or 0].replace('\\"', '"'), token.start)
        if problem := templates.problem(token):
            yield MarkupFinding(token.start, problem)
