"""The pages that the agent found or opened on the web, as a session's own events show them.

An address that only stands in a page's text is not among them, since anybody can plant one there.
"""

import contextlib
import json
import re
from collections.abc import Iterable, Iterator, Mapping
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

    @classmethod
    def joined(cls, parts: Iterable["Evidence"]) -> "Evidence":
        whole = cls()
        for part in parts:
            whole.seen |= part.seen
            whole.failed |= part.failed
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
        if not pages and lookup.tool != "web_fetch":
            # A search for an invented address may repeat its query, to say that it found nothing.
            self.seen.update(*(_listed_in(text.replace(lookup.query, "", 1)) for text in texts))
            self.is_complete &= bool(texts) or lookup.tool == "mcp"
        elif not pages:
            self.is_complete = False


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


def _listed_in(text: str) -> set[str]:
    """For results that come as text. Each gives its own address first, and then quotes from its page."""
    with contextlib.suppress(ValueError, RecursionError):
        return set(filter(None, map(comparable, _in_fields(json.loads(text)))))
    start = next((pattern for pattern in _NEXT_RESULT if pattern.search(text)), None)
    results = start.split(text)[1:] if start else re.split(r"\n\s*\n|\n(?=https?://)", text)
    firsts = map(_FIRST_ADDRESSES.search, results)
    return addresses_in("\n".join(found[0] for found in firsts if found))


def _in_fields(value: object) -> Iterator[str]:
    for name, item in value.items() if isinstance(value, dict) else ():
        yield from [item] if isinstance(item, str) and name.lower().endswith(_FIELDS) else _in_fields(item)
    if isinstance(value, list):
        for item in value:
            yield from [item] if isinstance(item, str) else _in_fields(item)
