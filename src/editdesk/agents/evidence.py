"""The pages that the agent found or opened on the web, and their text, as a session's events show them.

An address that only stands in a page's text is not among them, since anybody can plant one there.
"""

import contextlib
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from typing import Any

from attrs import Factory, define, frozen

from editdesk.links import IN_TEXT, addresses_in, comparable

_FIELDS = ("url", "uri", "link", "href", "source")
_NEXT_RESULT = [
    re.compile(f"(?im)^(?={start})") for start in (r"[^\w\n]*(?:url|link|source):", r"\[?\d+[].)]", "[-*#]")
]
"""How a result may begin. A text uses one of these ways, and whatever looks like another is from a page."""
_FIRST_ADDRESSES = re.compile(
    rf"{IN_TEXT.pattern}(?:(?:[^\w\n]{{1,4}}?|,? and ){IN_TEXT.pattern})*", re.IGNORECASE
)
_CUT = re.compile(
    r"(?i)truncated|too (?:large|long)|(?:saved|written) (?:to|in|at)\b[^\n]{0,60}/|preview\b.{0,40}:"
)
"""At either end of a result, a sign that the rest of the page is missing."""
_SPILLED = 100_000
"""In characters. The service moves a longer result to a file, and it is not known what the event then has."""
_LONGEST_PAGE = 5_000_000
_MOST_KEPT = 20_000_000
"""The characters that are kept of one page, and of all the pages of one turn."""


@frozen
class Page:
    address: str
    text: str
    is_whole: bool = False
    """A search shows only excerpts, and a fetch may be cut."""


@define
class Evidence:
    seen: set[str] = Factory(set)
    failed: set[str] = Factory(set)
    """Those whose fetch failed."""
    has_worked: bool = False
    """Whether any call succeeded."""
    is_complete: bool = True
    """False if a call succeeded and its result cannot be read. The agent may then have seen anything."""
    search_error: str | None = None
    """What a search that failed said."""
    fetched: set[str] = Factory(set)
    shows_pages: bool = False
    """Whether the result of any fetch held anything, even in a form that cannot be read."""
    pages: dict[Page, None] = Factory(dict)
    _kept: int = 0

    @classmethod
    def joined(cls, parts: Iterable["Evidence"]) -> "Evidence":
        whole = cls()
        for part in parts:
            whole.seen |= part.seen
            whole.failed |= part.failed
            whole.fetched |= part.fetched
            whole.pages |= part.pages
            whole.shows_pages |= part.shows_pages
            whole.has_worked |= part.has_worked
            whole.is_complete &= part.is_complete
            whole.search_error = part.search_error or whole.search_error
        return whole

    def note(self, lookup: "Lookup", result: Mapping[str, Any]) -> None:
        blocks = result.get("content") or ()
        texts = [text for block in blocks if (text := _text_of(block))]
        if result.get("is_error"):
            if lookup.tool == "web_fetch":
                self.failed |= lookup.fetched
            elif lookup.tool == "web_search":
                self.search_error = " ".join(texts)[:1000] or "no reason given"
            return
        self.has_worked = True
        pages = lookup.fetched | set(filter(None, map(comparable, _pages(blocks))))
        self.seen |= pages
        if lookup.fetched:
            self._note_fetch(lookup, pages, blocks, "\n".join(texts))
        elif pages:
            for block in blocks:
                self._keep(filter(None, map(comparable, _pages([block]))), _excerpt_of(block))
        elif lookup.tool == "web_fetch":
            self.is_complete = False
        else:
            # A search for an invented address may repeat its query, to say that it found nothing.
            for addresses, excerpt in (
                one for t in texts for one in _listed_in(t.replace(lookup.query, "", 1))
            ):
                self.seen |= addresses
                self._keep(addresses, excerpt)
            self.is_complete &= bool(texts) or lookup.tool == "mcp"

    def _note_fetch(
        self, lookup: "Lookup", addresses: Set[str], blocks: Sequence[Mapping[str, Any]], text: str
    ) -> None:
        unread = [block for block in blocks if _is_binary(block)]
        is_cut = len(text) in range(_SPILLED - 1000, _SPILLED + 1) or _CUT.search(
            f"{text[:300]}\n{text[-300:]}"
        )
        self._keep(addresses, text, is_whole=lookup.tool == "web_fetch" and not (unread or is_cut))
        if lookup.tool == "web_fetch":
            self.fetched.update(addresses)
            self.shows_pages |= bool(text.strip() or unread)

    def _keep(self, addresses: Iterable[str], text: str, *, is_whole: bool = False) -> None:
        for address in sorted(addresses):
            if (kept := text[: min(_LONGEST_PAGE, _MOST_KEPT - self._kept)]).strip():
                self._kept += len(kept)
                self.pages[Page(address, kept, is_whole and len(kept) == len(text))] = None


@frozen
class Lookup:
    """A call whose result comes from outside the session."""

    tool: str
    fetched: frozenset[str] = frozenset()
    query: str = ""
    """That of a search, if it holds an address."""

    @classmethod
    def of(cls, call: Mapping[str, Any]) -> "Lookup | None":
        """None for `read` and `bash` too, which can show the agent what it wrote itself."""
        tool = {"agent.tool_use": call.get("name"), "agent.mcp_tool_use": "mcp"}.get(call["type"])
        if tool not in ("web_search", "web_fetch", "mcp"):
            return None
        given = call.get("input") or {}
        if tool != "web_search" and isinstance(url := given.get("url"), str):
            return cls(tool, frozenset(filter(None, [comparable(url) or comparable(f"https://{url}")])))
        texts = [value for value in given.values() if isinstance(value, str) and "://" in value]
        if tool == "web_fetch":
            return cls(tool, frozenset(addresses_in(" ".join(texts))))
        return cls(tool, query=texts[0] if texts else "")


def _pages(blocks: Iterable[Mapping[str, Any]]) -> Iterator[str]:
    for block in blocks:
        source = block.get("source")
        if isinstance(address := source.get("url") if isinstance(source, Mapping) else source, str):
            yield address


def _text_of(block: Mapping[str, Any]) -> str:
    source = block.get("source")
    is_document = isinstance(source, Mapping) and source.get("type") == "text"
    return str((block["source"].get("data") if is_document else block.get("text")) or "")


def _is_binary(block: Mapping[str, Any]) -> bool:
    source = block.get("source")
    return isinstance(source, Mapping) and source.get("type") in ("base64", "file")


def _excerpt_of(block: Mapping[str, Any]) -> str:
    inner = block.get("content")
    texts = map(_text_of, inner if isinstance(inner, list) else [block])
    return "\n".join([str(block.get("title") or ""), *texts]).strip()


def _listed_in(text: str) -> list[tuple[set[str], str]]:
    """For results that come as text. Each gives its own address first, and then quotes from its page."""
    with contextlib.suppress(ValueError, RecursionError):
        listed = ((comparable(url), excerpt) for url, excerpt in _in_fields(json.loads(text)))
        return [({address}, excerpt) for address, excerpt in listed if address]
    start = next((pattern for pattern in _NEXT_RESULT if pattern.search(text)), None)
    results = start.split(text)[1:] if start else re.split(r"\n\s*\n|\n(?=https?://)", text)
    return [(addresses_in(found[0]), one) for one in results if (found := _FIRST_ADDRESSES.search(one))]


def _in_fields(value: object) -> Iterator[tuple[str, str]]:
    """Each address, with the other texts of its object."""
    if isinstance(value, dict):
        texts = {name: item for name, item in value.items() if isinstance(item, str)}
        urls = [name for name in texts if name.lower().endswith(_FIELDS)]
        excerpt = "\n".join(text for name, text in texts.items() if name not in urls)
        yield from ((texts[name], excerpt) for name in urls)
        for item in value.values():
            yield from _in_fields(item)
    elif isinstance(value, list):
        for item in value:
            yield from [(item, "")] if isinstance(item, str) else _in_fields(item)
