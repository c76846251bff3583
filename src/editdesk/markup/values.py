"""Addresses, attributes, and text that a theme may put on the page without escaping it."""

import html
import re
from collections.abc import Iterable, Iterator
from typing import Any

from editdesk.markup.elements import HTML_TAG, KNOWN, OPTIONAL_END, VOID, attributes_in, names
from editdesk.markup.sightings import OMITTED, MarkupFinding, Sighting, Use

_ADDRESSES = names("action background cite data formaction href longdesc ping poster src srcset xlink:href")
_IGNORED_IN_SCHEME = re.compile(f"[\x00-\x20\x7f\\\\{OMITTED}]++")
_SCHEME = re.compile(r"[a-z][a-z0-9+.-]*+(?=:)")
_RUNS = re.compile(r"(?i)\s*+(?:(?:java|vb)script:(?:\S|\s*+[\w.]++[(`=])|data:\w++/)")
_IS_ONLY_A_SCRIPT = re.compile(r"(?i)\s*+(?:(?:java|vb)script:[!-~]++\s*+\Z|data:\w++/)")
_LINK_START = re.compile(
    rb"(\[\^[\w-]{1,50})?\]%s([(:])([\s<>]*+)([^\]/?)]*+)" % b"(?>%s)*+" % OMITTED.encode()
)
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
        is_footnote = found[1] and b"<" not in found[3]
        is_definition = found[2] == b":"
        target = found[4].decode(errors="replace").replace("\n>", "\n")
        for use in in_address(target, found.start()):
            # Most text after `]:` is a sentence. The definitions that the parser found are judged in full.
            is_sentence = re.match(r"\w++:\s", target) and (is_footnote or use.name == "data")
            if not is_definition or (use.name in ("javascript", "vbscript", "data") and not is_sentence):
                yield use


def in_value(text: str, offset: int) -> Iterator[Sighting]:
    """For words that a reader is to see, such as a title or alternative text."""
    if _IS_ONLY_A_SCRIPT.match(_unescaped(text)):
        yield from in_address(text, offset)
    source = text.encode(errors="replace")
    yield from (Use(offset, "schemes", use.name) for use in in_link_starts(source))
    outside = HTML_TAG.sub(b"", source).decode()
    if _BREAKS_OUT.search(outside):
        yield MarkupFinding(offset, "This text could end an attribute and begin another. Reword it.")
    if re.search(r"\{\{[<%]", text):
        yield MarkupFinding(
            offset, "A theme that renders this text would run the shortcode in it. Reword it."
        )
    opened, closed = (set(re.findall(rf"{mark}([a-z]\w*+)", text.lower())) for mark in ("<", "</"))
    for start in _TAG_START.finditer(source):
        name = (start[1] or b"").decode().lower()
        tag = HTML_TAG.match(source, start.start())
        if tag and (name in KNOWN or b"=" in tag[0]):
            yield Use(offset, "elements", name)
            if name not in VOID | OPTIONAL_END and (name in closed) != (name in opened):
                yield MarkupFinding(offset, f"This text leaves `<{name}>` unpaired. Write `&lt;` for `<`.")
            yield from in_attributes(attributes_in((tag["attributes"] or b"").decode()), offset, listed=True)
        elif not tag and (not name or name in KNOWN or b"=" in start[0]):
            yield MarkupFinding(offset, "This text holds the beginning of a tag. Write `&lt;` for `<`.")


def in_setting(text: str, offset: int) -> Iterator[Sighting]:
    """For an argument or a value that may be words or an address."""
    yield from in_value(text, offset)
    if _RUNS.match(_unescaped(text)) or re.fullmatch(r"[\w+.-]++://\S*+", text):
        yield from in_address(text, offset)


def in_data(value: Any, *, is_text: bool) -> Iterator[Sighting]:
    """For a value in the front matter, with all that it holds."""
    for text in texts_in(value):
        yield from in_value(text, 0) if is_text else in_setting(text, 0)


def texts_in(value: Any) -> list[str]:
    if isinstance(value, dict):
        value = [*value, *value.values()]
    if isinstance(value, list):
        return list(dict.fromkeys(text for item in value for text in texts_in(item)))
    return [value] if isinstance(value, str) else []


def _unescaped(text: str) -> str:
    # Python refuses to read a number with thousands of digits, and a browser does not.
    return html.unescape(re.sub(r"(?<=&#)0*+(\d{1,8})\d*+", r"\1", text)) if "&" in text else text
