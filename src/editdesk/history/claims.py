"""A record's claims for a reviewer. The review page and `review show` take their words from here."""

import re
from collections.abc import Iterable

from attrs import frozen

from editdesk.history.record import Claim

ON_VERIFYS_WORD = (
    "The service's events showed no text of any fetched page, so editdesk could not look for the quotations. "
    "The claims from those pages rest on verify's word."
)
_LINK = re.compile(r"\[([^][]++)\]\(([^()\s]++)\)")


@frozen
class Entry:
    label: str
    claim: Claim

    @property
    def needs_a_look(self) -> bool:
        return self.label not in ("confirmed", "own")

    @property
    def text(self) -> str:
        """A link to the claim's own source shows only its words, since the address follows."""
        return _LINK.sub(lambda link: link[1] if link[2] == self.claim.url else link[0], self.claim.text)

    @property
    def details(self) -> list[tuple[str, str]]:
        claim = self.claim
        named = {"quotation": claim.quote, "source": claim.url, "why": claim.why, "doubt": claim.doubt}
        return [(name, text) for name, text in named.items() if text]


_ORDER = ("unsupported", "unconfirmed", "derived", "unchecked", "confirmed", "own")


def entries(claims: Iterable[Claim]) -> list[Entry]:
    """Those that most need a look come first."""
    return sorted((Entry(_label(claim), claim) for claim in claims), key=lambda one: _ORDER.index(one.label))


def _label(claim: Claim) -> str:
    if claim.doubt:
        return "unconfirmed"
    if claim.verdict != "supported":
        return claim.verdict
    return "confirmed" if claim.confirmed else "unchecked"
