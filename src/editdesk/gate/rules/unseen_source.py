"""Links to other sites that neither the run's research nor the owner has shown the agent."""

import re
from collections.abc import Iterable, Iterator

from editdesk.gate.citations import citations_in
from editdesk.gate.leeway import Leeway, Spot, adds_no_fact
from editdesk.gate.rule import Finding, Page, Rule
from editdesk.links import addresses_in
from editdesk.markup.words import TARGET, prose_only

_SENTENCE = re.compile(r"(?>[^。！？.!?\n]|[.!?](?!\s))++[。！？.!?]?[ \t]?")
_TARGET = re.compile(rf"{TARGET.pattern}|https?://[!-~]*[\w/]", re.ASCII)
_LINK = re.compile(rf"\[[^\[\]]*+\]|{_TARGET.pattern}", re.ASCII)


def disputed(findings: Iterable[str]) -> set[str]:
    """The addresses that this rule's findings name."""
    return addresses_in("\n".join(f.rsplit("«", 1)[0] for f in findings if f"[{RULE.name}]" in f))


def _check(page: Page) -> Iterator[Finding]:
    if not (provenance := page.library.provenance):
        return
    for citation in citations_in(page.reading, page.blog):
        if provenance.is_unseen(citation):
            has_failed = citation.is_among(provenance.failed)
            cause = "Research could not open" if has_failed else "No search or fetch of this run showed"
            fix = "Link to a page that research found, or drop the link and what rests on it alone."
            yield Finding(citation.line, f"{cause} {citation.written}. {fix}", citation.written)


def _leeway(spot: Spot) -> Iterator[Leeway]:
    """The sentence, since what it says may rest on the link alone. The rule judges any other address anew."""

    def allows(old: str, new: str) -> bool:
        # A link to another page may bear that page's name.
        links = _LINK if "](" in new else _TARGET
        return adds_no_fact(*(links.sub("", text) for text in (old, new)))

    sentences = list(spot.matches(_SENTENCE, prose_only(spot.text)))
    linking = [s for s in sentences if spot.excerpt.removesuffix("…") in spot.text[s.start() : s.end()]]
    for sentence in linking or sentences:
        # A sentence that is dropped from the end of a paragraph takes the space before it along.
        yield Leeway(sentence.start() - spot.text.endswith(" ", 0, sentence.start()), sentence.end(), allows)


_TOLD = "Link to another site only at an exact address that research or the owner has shown you."
_REPAIR = "Change only the sentence with the link. You may drop it, but bring no new figure or name."
RULE = Rule("unseen-source", _TOLD, _check, needs_research=True, leeway=_leeway, repair=_REPAIR)
