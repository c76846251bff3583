"""The scripted writer's tool calls: those of its research, and the errands that a message lists."""

import re
from collections.abc import Iterator, Mapping

from editdesk.simulator.basics import Json, text_content
from editdesk.simulator.script import Conditions

Call = tuple[str, Json, Json]
"""A tool's name, its input, and the fields of its result."""

_ERRAND = re.compile(r"^- Call `(\w+)`(?: on ([^\s,]+))?", re.MULTILINE)
_WORD = re.compile(r"code word is (\w+)")


def research(pages: list[str], conditions: Conditions) -> Iterator[Call]:
    yield _search(pages, conditions)
    for address, succeeds in conditions.fetches.items():
        yield "web_fetch", {"url": address}, {} if succeeds else _failure(f"(simulated) 404 for {address}")


def errands(message: str, mounted: Mapping[str, str], conditions: Conditions) -> Iterator[Call]:
    for tool, path in _ERRAND.findall(message):
        if tool == "web_search":
            yield _search(["https://example.com/"], conditions)
        elif path:
            result = text_content(mounted[path]) if path in mounted else _failure("(simulated) No such file.")
            yield tool, {"file_path": path}, result
        else:
            yield tool, {}, {}


def code_words(system: str, mounted: Mapping[str, str]) -> str:
    """The answer to a message with errands."""
    return " ".join(["(simulated)", *_WORD.findall("\n".join([system, *mounted.values()]))])


def _search(pages: list[str], conditions: Conditions) -> Call:
    snippet = conditions.snippet
    block = {"type": "search_result", "title": "(simulated)", "citations": {"enabled": True}}
    forms = {
        "blocks": {"content": [block | {"source": page} | text_content(snippet) for page in pages]},
        "text": text_content("\n".join(f"- A simulated page ({page}). {snippet}" for page in pages)),
        "empty": {},
        "error": _failure("(simulated) Web search is turned off."),
    }
    return "web_search", {"query": "(simulated)"}, forms[conditions.search_results]


def _failure(text: str) -> Json:
    return {"is_error": True, **text_content(text)}
