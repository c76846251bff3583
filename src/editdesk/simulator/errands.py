"""The scripted writer's answer to a message that lists tool calls to make, and asks for code words."""

import re
from collections.abc import Iterator, Mapping

from editdesk.simulator import web
from editdesk.simulator.script import Conditions

_ERRAND = re.compile(r"^- Call `(\w+)`(?: on ([^\s,]+))?", re.MULTILINE)
_WORD = re.compile(r"code word is (\w+)")


def calls(message: str, mounted: Mapping[str, str], conditions: Conditions) -> Iterator[web.Call]:
    for tool, path in _ERRAND.findall(message):
        if tool == "web_search":
            yield next(web.research(["https://example.com/"], conditions))
        elif path:
            text = mounted.get(path, "(simulated) No such file.")
            result = {"is_error": path not in mounted, "content": [{"type": "text", "text": text}]}
            yield tool, {"file_path": path}, result
        else:
            yield tool, {}, {}


def answer(system: str, mounted: Mapping[str, str]) -> str:
    return " ".join(["(simulated)", *_WORD.findall("\n".join([system, *mounted.values()]))])
