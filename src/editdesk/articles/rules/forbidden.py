"""The phrases that a site does not want."""

import functools
import re
from collections.abc import Iterator

from editdesk.articles.blog import Blog
from editdesk.articles.leeway import Leeway, Spot, is_no_longer
from editdesk.articles.markup.words import NEGATION, facts_in
from editdesk.articles.rule import Fault, Page, Rule


def _tell(blog: Blog) -> Iterator[str]:
    if phrases := blog.site.gate.forbid:
        yield f"These phrases never appear: {', '.join(phrases)}."


def _check(page: Page) -> Iterator[Fault]:
    for phrase in filter(str.split, page.gate.forbid):
        for line, _ in page.reading.in_prose(re.compile(_pattern(phrase), re.IGNORECASE)):
            yield Fault(line, f"The site forbids the phrase {phrase!r}. Reword it.")


def _pattern(phrase: str) -> str:
    return r"\s+".join(map(re.escape, phrase.split()))


def _leeway(spot: Spot) -> Iterator[Leeway]:
    """The phrase, with the article, the particles and the punctuation that may have to follow its change."""
    for phrase in filter(str.split, spot.gate.forbid):
        before, after = r"(?:\b(?:an?|the) )?[ 、]?", r"[a-z]*+[ぁ-ん]{0,6}+[,.!?:、。！？]?+ ?"
        for found in spot.matches(re.compile(before + _pattern(phrase) + after, re.IGNORECASE)):
            yield Leeway(*found.span(), functools.partial(_is_rewording, phrase))
            if spot.text[found.end() : found.end() + 1].islower():
                yield Leeway(found.end(), found.end() + 1, lambda old, new: new == old.upper())


def _is_rewording(phrase: str, old: str, new: str) -> bool:
    """A forbidden name may give way to another, but no figure, code or address comes with it."""
    own, before, after = (len(NEGATION.findall(text)) for text in (phrase, old, new))
    adds_nothing = facts_in(new, in_words=False) <= facts_in(old, in_words=False) and is_no_longer(old, new)
    return adds_nothing and before - own <= after <= before


_REPAIR = "Replace or remove the phrase itself. The rest of its sentence stays."
RULE = Rule("forbidden", _tell, _check, leeway=_leeway, repair=_REPAIR)
