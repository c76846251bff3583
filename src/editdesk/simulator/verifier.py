"""The scripted verdict. It compares a sentence's digits with the first line of the page that it links to."""

import json
import re
from collections.abc import Mapping

from editdesk.simulator.basics import Json
from editdesk.simulator.script import Mishap
from editdesk.simulator.writer import listed_in

_SOURCE = re.compile(r"^===== (\S+).* =====\n\n((?s:.*?))(?=^===== |\Z)", re.MULTILINE)
_LATER_PAGE = re.compile(r'^\{"url": .*\}$', re.MULTILINE)
_LINK = re.compile(r"https?://[^\s<>\"()]*[\w/]", re.ASCII)


def verdict(message: str, mounted: Mapping[str, str], read: Mapping[str, str], mishap: Mishap | None) -> str:
    """It knows the sources that are `mounted`, and the pages that its own session has `read`."""
    sources = dict(_SOURCE.findall("\n".join(mounted.values())))
    sources |= {page["url"]: page["text"] for page in map(json.loads, _LATER_PAGE.findall(message))}
    sources |= read
    scripted = mishap.claims if mishap else {}
    claims = {}
    for sentence in listed_in(message):
        text = sentence["text"]
        if answer := next((scripted[words] for words in scripted if words in text), _judged(text, sources)):
            claims[sentence["id"]] = answer
    is_ok = not (mishap and mishap.kind == "reject")
    findings = [mishap.objection] if mishap and mishap.kind in ("reject", "remark") else []
    return json.dumps({"ok": is_ok, "findings": findings, "claims": claims}, ensure_ascii=False)


def _judged(sentence: str, sources: Mapping[str, str]) -> Json:
    if not (found := _LINK.search(sentence)):
        return {"verdict": "own"}
    link = found[0]
    if link not in sources:
        lines = ((name, line) for name, text in sources.items() for line in text.split("\n") if link in line)
        url, quote = next(lines, (link, "(simulated) The page could not be read."))
        return {"verdict": "supported", "url": url, "quote": quote}
    quote = re.sub(r"^\(simulated\)\n|^- A simulated page \S+ ", "", sources[link]).strip().split("\n")[0]
    if set(re.findall(r"\d+", _LINK.sub("", sentence))) <= set(re.findall(r"\d+", quote)):
        return {"verdict": "supported", "url": link, "quote": quote}
    return {"verdict": "unsupported", "why": f"(simulated) The page says: {quote}"}
