"""Addresses, attributes, and text that a theme may put on the page without escaping it."""

import html
import re
from collections.abc import Iterable, Iterator
from typing import Any

from editdesk.articles.markup.elements import HTML_TAG, KNOWN, attributes_in, names
from editdesk.articles.markup.sightings import OMITTED, Flaw, Sighting, Use

_ADDRESSES = names("action background cite data formaction href longdesc ping poster src srcset xlink:href")
_IGNORED_IN_SCHEME = re.compile(f"[\x00-\x20\x7f\\\\{OMITTED}]++")
_SCHEME = re.compile(r"[a-z][a-z0-9+.-]*+(?=:)")
_RUNS = re.compile(r"(?i)\s*+(?:(?:java|vb)script:(?:\S|\s*+[\w.]++[(`=])|data:\w++/)")
_LINK_START = re.compile(rb"\]%s(?:\(|:)[\s<>]*+([^\]/?)]*+)" % b"(?:%s)*+" % OMITTED.encode())
_TAG_START = re.compile(rb"<(?:[!?]|/?([A-Za-z][^\s/<>]*+)([^<>]*+))")
_BREAKS_OUT = re.compile(r"(?i)[\"'][\s/]*+(?:on[a-z]++|style|src|srcdoc|href|http-equiv|autofocus)\s*+=")


def in_address(address: str, offset: int) -> Iterator[Use]:
    """Some parsers resolve character references and some leave that to the browser, so both are done."""
    plain = _IGNORED_IN_SCHEME.sub("", _unescaped(address).strip().partition(" ")[0]).lower()
    if scheme := _SCHEME.match(plain):
        yield Use(offset, "schemes", scheme[0])


def in_attributes(attributes: Iterable[tuple[str, str]], offset: int, *, listed: bool) -> Iterator[Sighting]:
    """A component has attributes of its own, so only those that could run something must be `listed`."""
    for name, value in attributes:
        if listed or name.startswith(("on", "dangerously")) or name in ("srcdoc", "style", "as", "ref"):
            yield Use(offset, "attributes", name)
        if name in _ADDRESSES or name in ("to", "url", "link") or _RUNS.match(value):
            for address in value.split(",") if name == "srcset" else [value]:
                yield from in_address(address, offset)


def in_link_starts(text: bytes) -> Iterator[Use]:
    """Parsers differ on what completes a link, so the beginning of one is enough."""
    for found in _LINK_START.finditer(text):
        target = found[1].decode(errors="replace").replace("\n>", "\n")
        # `[1]: Note: more` is a sentence.
        if not re.match(r"(?i)(?!(?:java|vb)script|data)[a-z]++:\s", target):
            yield from in_address(target, found.start())


def in_value(text: str, offset: int) -> Iterator[Sighting]:
    """For a title, alternative text or an argument."""
    if _RUNS.match(_unescaped(text)):
        yield from in_address(text, offset)
    source = text.encode(errors="replace")
    yield from (Use(offset, "schemes", use.name) for use in in_link_starts(source))
    outside = HTML_TAG.sub(b"", source).decode()
    if _BREAKS_OUT.search(outside):
        yield Flaw(offset, "This text could end an attribute and begin another. Reword it.")
    if re.search(r"\{\{[<%]", text):
        yield Flaw(offset, "A theme that renders this text would run the shortcode in it. Reword it.")
    for start in _TAG_START.finditer(source):
        name, tag = (start[1] or b"").decode().lower(), HTML_TAG.match(source, start.start())
        if tag and (name in KNOWN or b"=" in tag[0]):
            yield Use(offset, "elements", name)
            yield from in_attributes(attributes_in((tag["attributes"] or b"").decode()), offset, listed=True)
        elif not tag and (not name or name in KNOWN or b"=" in start[0]):
            yield Flaw(offset, "This text holds the beginning of a tag. Write `&lt;` for `<`.")


def in_data(value: Any) -> Iterator[Sighting]:
    """For a value in the front matter, with all that it holds."""
    for text in texts_in(value):
        yield from in_value(text, 0)
        yield from in_address(text, 0) if re.match(r"[\w+.-]++://", text) else ()


def texts_in(value: Any) -> list[str]:
    if isinstance(value, dict):
        value = [*value, *value.values()]
    if isinstance(value, list):
        return list(dict.fromkeys(text for item in value for text in texts_in(item)))
    return [value] if isinstance(value, str) else []


def _unescaped(text: str) -> str:
    # Python refuses to read a number with thousands of digits, and a browser does not.
    return html.unescape(re.sub(r"(?<=&#)0*+(\d{1,8})\d*+", r"\1", text)) if "&" in text else text
