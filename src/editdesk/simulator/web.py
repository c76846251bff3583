"""The scripted writer's searches and fetches."""

from collections.abc import Iterator

from editdesk.simulator.basics import Json
from editdesk.simulator.script import Conditions

Call = tuple[str, Json, Json]
"""A tool's name, its input, and the fields of its result."""


def research(pages: list[str], conditions: Conditions) -> Iterator[Call]:
    yield "web_search", {"query": "(simulated)"}, _found(pages, conditions)
    for address, succeeds in conditions.fetches.items():
        failure = {"is_error": True, "content": [_text(f"(simulated) 404 for {address}")]}
        yield "web_fetch", {"url": address}, {} if succeeds else failure


def _found(pages: list[str], conditions: Conditions) -> Json:
    block = {"type": "search_result", "title": "(simulated)", "citations": {"enabled": True}}
    snippet = conditions.snippet
    forms: dict[str, Json] = {
        "blocks": {"content": [block | {"source": page, "content": [_text(snippet)]} for page in pages]},
        "text": {"content": [_text("\n".join(f"- A simulated page ({page}). {snippet}" for page in pages))]},
        "empty": {},
        "error": {"is_error": True, "content": [_text("(simulated) Web search is turned off.")]},
    }
    return forms[conditions.search_results]


def _text(text: str) -> Json:
    return {"type": "text", "text": text}
