"""Attributes that are written in braces, and the first line of a code fence."""

import re
from collections.abc import Iterator

from editdesk.markup.dialect import Dialect
from editdesk.markup.elements import attributes_in
from editdesk.markup.sightings import Edit, MarkupFinding, Sighting
from editdesk.markup.values import in_attributes

_KRAMDOWN_START = re.compile(rb"\\\\|\\?\{:")
_PAIR = rb"[\w:-]++=(?:\"[^\"{}\\\n]*+\"|'[^'{}\\\n]*+'|[\w-]++)"
_ITEMS = rb"((?>[ ,]*+(?:\n *+)?(?:[.#][\w:-]++|(?:no_)?toc\b|%s))++) *+\}" % _PAIR
_KRAMDOWN_LIST = re.compile(rb"\{:%s" % _ITEMS)
_HUGO_LIST = re.compile(rb"\{%s" % _ITEMS)
_HUGO_START = re.compile(rb"(?m)\{[^{}\n]*+\}(?=[ \t#]*+$)")
_HEADING = re.compile(rb"(?>[ \t>]|[-*+] |\d++[.)] )*+(?:#{1,6}[ \t]|$)")
_LANGUAGE = re.compile(r"[^\s\"'<>&\\`]*+(?:\s[^<>]*+)?")
_HUGO_OPTION = (
    r"(?:linenos=\"?(?:true|false|table|inline)\"?|linenostart=\d++"
    r"|hl_lines=(?:\[[\d\", -]*+\]|\"[\d -]*+\"|\d++)"
    r"|(?:noclasses|anchorlinenos|hl_inline|guesssyntax)=(?:true|false)"
    r"|(?!on|linenos|hl_|tabwidth|noclasses|anchor|guess)\w++=(?:\"[^\"\\]*+\"|(?!null)\w++)|[.#][\w-]++)"
)
_HUGO_OPTIONS = re.compile(rf"(?i)[^{{]*+(?:\{{(?>[ ,]*+{_HUGO_OPTION})*+ *+\}})?")


def in_attribute_lists(prose: bytes, dialect: Dialect) -> Iterator[Sighting]:
    if dialect.kramdown:
        yield from _in_kramdown_lists(prose)
    line_start = position = 0
    for found in _HUGO_START.finditer(prose) if dialect.attribute_lists else ():
        start = found.start()
        line_start = max(line_start, prose.rfind(b"\n", position, start) + 1)
        position = start
        is_underlined = re.match(rb" *+\n[ >]*+[=-]++ *+\n", prose[found.end() : found.end() + 200])
        if not (is_underlined or _HEADING.match(prose, line_start, start)):
            continue
        # Hugo fails on a number where it expects text.
        if (items := _HUGO_LIST.match(prose, start)) and not re.search(
            rb"=[^\"']", re.sub(rb'"[^"]*+"', b'""', items[0])
        ):
            yield from _in_items(items)
        elif b"=" in found[0] or found[0] == b"{}":
            message = "Hugo takes these braces for attributes. Write the first as `&#123;`."
            yield MarkupFinding(start, message, Edit(start, start + 1, b"&#123;"))


def _in_kramdown_lists(prose: bytes) -> Iterator[Sighting]:
    for found in _KRAMDOWN_START.finditer(prose):
        start = found.start()
        if found[0] != b"{:":
            continue
        if items := _KRAMDOWN_LIST.match(prose, start):
            yield from _in_items(items)
        elif re.match(rb"\{:(?:[:/]|[^}]*?\w=[\"'])", prose[start : start + 500]):
            yield MarkupFinding(
                start, "kramdown takes this for an instruction. Take it out, or write it as code."
            )
        else:
            message = "kramdown takes `{:` for the start of attributes. Write it as code."
            follows_word = re.fullmatch(rb"[A-Za-z,] ", prose[max(0, start - 2) : start])
            yield MarkupFinding(start, None if follows_word else message, Edit(start, start + 1, b"&#123;"))


def _in_items(items: re.Match[bytes]) -> Iterator[Sighting]:
    pairs = re.findall(_PAIR, items[1])
    return in_attributes(attributes_in(b" ".join(pairs).decode()), items.start(), listed=True)


def in_fence_line(line: str, offset: int, dialect: Dialect) -> Iterator[MarkupFinding]:
    """Generators copy the language into an attribute, and some do not escape it."""
    info = line.lstrip("`~").strip()
    if not _LANGUAGE.fullmatch(info):
        yield MarkupFinding(
            offset, "Only the name of a language may follow the fence's mark. Take out the rest."
        )
    elif dialect.kramdown and len(info.split()) > 1:
        yield MarkupFinding(
            offset, "Jekyll sees no fence if more than one word follows its mark. Keep the language."
        )
    elif dialect.attribute_lists and not _HUGO_OPTIONS.fullmatch(info):
        yield MarkupFinding(
            offset, "Recent versions of Hugo fail on the options in these braces. Take them out."
        )
