"""Sentences that could stand in any article, because they stand in several."""

import re
from collections.abc import Iterator

from editdesk.blog.sentences import LONG_ENOUGH, long_sentences
from editdesk.gate.leeway import Leeway, Spot, adds_no_fact
from editdesk.gate.rule import Finding, Page, Rule
from editdesk.markup.sightings import OMITTED

_ARTICLES = 3
_WHOLE = re.compile(r"[。！？.!?]\Z")


def _check(page: Page) -> Iterator[Finding]:
    """Headings, list items and lead-ins such as "The output is:" recur for good reason."""
    reading = page.reading
    for block in (b for b in reading.document.blocks if b.is_paragraph and len(b.text) >= LONG_ENOUGH):
        for offset, sentence in long_sentences(block.text):
            is_whole = len(sentence) >= LONG_ENOUGH and _WHOLE.search(sentence) and OMITTED not in sentence
            if is_whole and (count := page.library.articles_saying(sentence)) >= _ARTICLES:
                message = f"This sentence stands in {count} articles. Say something particular to this one."
                yield Finding(
                    reading.line(block.start) + block.text.count("\n", 0, offset), message, sentence
                )


def _leeway(spot: Spot) -> Iterator[Leeway]:
    for offset, sentence in long_sentences(spot.text):
        if " ".join(sentence.split()).startswith(spot.excerpt.removesuffix("…")):
            yield Leeway(offset, offset + len(sentence), adds_no_fact)


_TOLD = "No sentence is copied from the blog's other articles."
_REPAIR = "Reword or remove that sentence, and bring no new figure or name."
RULE = Rule("boilerplate", _TOLD, _check, "warning", leeway=_leeway, repair=_REPAIR)
