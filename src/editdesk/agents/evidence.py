"""The addresses that the agent met on the web, as a session's own events show them."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from editdesk.links import addresses_in, comparable

_MOST_MENTIONED = 50_000
"""For one turn. Past it, only the pages that were themselves found or fetched are kept."""


@dataclass
class Evidence:
    seen: set[str] = field(default_factory=set)
    failed: set[str] = field(default_factory=set)
    """Those whose fetch failed."""
    is_readable: bool = False
    """Whether a search showed an address or a fetch succeeded. If not, the agent may have seen anything."""

    @classmethod
    def joined(cls, parts: Iterable["Evidence"]) -> "Evidence":
        whole = cls()
        for part in parts:
            whole.seen |= part.seen
            whole.failed |= part.failed
            whole.is_readable |= part.is_readable
        return whole

    def note(self, lookup: "Lookup", result: Mapping[str, Any]) -> None:
        if result.get("is_error"):
            self.failed |= lookup.fetched
            return
        blocks = result.get("content") or ()
        pages = lookup.fetched | set(filter(None, map(comparable, _pages(blocks))))
        # A search for an invented address may repeat its query, to say that it found nothing.
        mentioned = addresses_in("\n".join(_texts(blocks)).replace(lookup.query, " ", 1))
        self.seen |= pages | mentioned if len(self.seen) < _MOST_MENTIONED else pages
        self.is_readable |= lookup.tool != "mcp" and bool(pages or mentioned)


@dataclass(frozen=True)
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
        if tool == "web_fetch" and isinstance(url := given.get("url"), str):
            return cls(tool, frozenset(filter(None, [comparable(url) or comparable(f"https://{url}")])))
        texts = [value for value in given.values() if isinstance(value, str) and "://" in value]
        if tool == "web_fetch":
            return cls(tool, frozenset(addresses_in(" ".join(texts))))
        return cls(tool, query=texts[0] if texts and tool == "web_search" else "")


def _pages(blocks: Iterable[Mapping[str, Any]]) -> Iterator[str]:
    for block in blocks:
        source = block.get("source")
        if isinstance(address := source.get("url") if isinstance(source, Mapping) else source, str):
            yield address


def _texts(blocks: Iterable[Mapping[str, Any]]) -> Iterator[str]:
    for block in blocks:
        source = block.get("source")
        if isinstance(source, Mapping) and source.get("type") == "text":
            yield source.get("data") or ""
        yield from (block.get(name) or "" for name in ("text", "title", "context"))
        yield from _texts(block.get("content") or ())
