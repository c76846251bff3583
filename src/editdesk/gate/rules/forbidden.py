"""The phrases that a site does not want."""

import functools
import re
from collections.abc import Iterator

from editdesk.blog.blog import Blog
from editdesk.gate.leeway import Leeway, Spot, is_no_longer
from editdesk.gate.rule import Finding, Page, Rule
from editdesk.markup.words import NEGATION, facts_in, prose_only


def _tell(blog: Blog) -> Iterator[str]:
    if phrases := blog.site.gate.forbid:
        yield f"These phrases never appear: {', '.join(phrases)}."


def _check(page: Page) -> Iterator[Finding]:
    for phrase in filter(str.split, page.gate.forbid):
        pattern = re.compile(r"\s+".join(map(re.escape, phrase.split())), re.IGNORECASE)
        for line, _ in page.reading.in_prose(pattern):
            yield Finding(line, f"The site forbids the phrase {phrase!r}. Reword it.")


def _leeway(spot: Spot) -> Iterator[Leeway]:
    """The phrase, with the article, the particles and the punctuation that may have to follow its change."""
    before, after = (
        r"(?:\b(?:an?|the) )?[ 、]?[*_]*+",
        r"[a-z]*+[*_]*+[はがをにのでともなか]?+[,.!?:、。！？]?+ ?",
    )
    for phrase in filter(str.split, spot.blog.site.gate.forbid):
        # In the source, emphasis may begin or end inside the phrase.
        letters = "[*_]*+".join(r"\s+" if c == " " else re.escape(c) for c in " ".join(phrase.split()))
        for found in spot.matches(re.compile(before + letters + after, re.IGNORECASE), prose_only(spot.text)):
            yield Leeway(*found.span(), functools.partial(_is_rewording, phrase))
            if spot.text[found.end() : found.end() + 1].islower():
                yield Leeway(found.end(), found.end() + 1, lambda old, new: new == old.upper())


def _is_rewording(phrase: str, old: str, new: str) -> bool:
    """A forbidden name may give way to another, but no figure, code or address comes with it."""
    own, before, after = (len(NEGATION.findall(text)) for text in (phrase, old, new))
    adds_nothing = facts_in(new, in_words=False) <= facts_in(old, in_words=False) and is_no_longer(old, new)
    return adds_nothing and len(new.split()) <= len(old.split()) + 3 and before - own <= after <= before


_REPAIR = "Replace or remove the phrase itself. The rest of its sentence stays."
RULE = Rule("forbidden", _tell, _check, leeway=_leeway, repair=_REPAIR)
