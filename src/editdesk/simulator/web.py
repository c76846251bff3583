"""The web as one session sees it. As on the service, only an address that has been shown can be fetched."""

import re
from collections.abc import Iterable, Mapping

from editdesk.simulator.basics import Json, text_content
from editdesk.simulator.script import Script

FACT = "A small trial takes 15 minutes."
"""What every page says, unless the script gives it a text."""
_ADDRESS = re.compile(r"""https?://[^\s<>"'`\\()\[\]「」（）、。]+""")


class Web:
    def __init__(self, script: Script) -> None:
        self.read: dict[str, str] = {}
        """By address, the text that this session has been given."""
        self._script = script
        self._shown: set[str] = set()

    def show(self, text: str) -> None:
        """For a message or a result. A mounted file and the system prompt do not count."""
        for address in _ADDRESS.findall(text):
            self._shown |= {address, address.rstrip(".,;:!?")}

    def search(self, addresses: Iterable[str], pages: Mapping[str, str]) -> Json:
        conditions = self._script.conditions
        if conditions.search_results == "error":
            return failure("(simulated) Web search is turned off.")
        excerpts = {
            one: conditions.snippet or self._page(one, pages)[:200].split("\n")[0] for one in addresses
        }
        self._shown.update(excerpts)
        self.read = excerpts | self.read
        block = {"type": "search_result", "title": "(simulated)", "citations": {"enabled": True}}
        forms = {
            "blocks": {"content": [block | {"source": url} | text_content(t) for url, t in excerpts.items()]},
            "text": text_content(
                "\n".join(f"- A simulated page ({url}). {t}" for url, t in excerpts.items())
            ),
            "empty": {},
        }
        return forms[conditions.search_results]

    def fetch(self, address: str, pages: Mapping[str, str]) -> Json:
        conditions = self._script.conditions
        if address not in self._shown:
            return failure("url_not_in_prior_context")
        if not conditions.fetches.get(address, True):
            return failure(f"(simulated) 404 for {address}")
        text = self.read[address] = self._page(address, pages)
        self.show(text)
        sources = {
            "document": {"type": "text", "media_type": "text/plain", "data": text},
            "cut": {"type": "text", "media_type": "text/plain", "data": f"{text[:10]}\n[truncated]"},
            "pdf": {"type": "base64", "media_type": "application/pdf", "data": "JVBERi0xLjcK"},
        }
        source = sources.get(conditions.fetch_results)
        return {"content": [{"type": "document", "source": source}]} if source else {}

    def _page(self, address: str, pages: Mapping[str, str]) -> str:
        return pages.get(address) or f"{FACT}\n\n# Example Domain\n\nThis page is **simulated**.\n"


def failure(text: str) -> Json:
    return {"is_error": True, **text_content(text)}
