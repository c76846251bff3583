"""What a revision takes out of an article or changes in it, for the person who reviews it."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from editdesk.articles.changes import Change
from editdesk.articles.markup.dialect import Dialect
from editdesk.articles.markup.reading import Reading
from editdesk.articles.markup.sightings import PastLimit
from editdesk.articles.markup.words import FIGURE
from editdesk.front_matter import read_front_matter
from editdesk.redaction import one_line

_MOST_LOST = 0.1
_MOST_LISTED = 30
# Any two Japanese texts have many letters in common, so there a pair of letters stands for a word.
_TERM = re.compile(r"[A-Za-z0-9À-ԯ]++|(?=([^\W_A-Za-z0-9À-ԯ]{2}))")


@dataclass
class _Section:
    heading: str
    terms: Counter[str] = field(default_factory=Counter)
    code: Counter[str] = field(default_factory=Counter)


class _Inventory:
    """Raises `PastLimit`."""

    def __init__(self, text: str) -> None:
        front = read_front_matter(text)
        document = Reading(text[front.length :], 1, Dialect()).document
        self.sections, self.code, self.figures = [_Section("")], Counter[str](), Counter[str]()
        self.links = Counter(link.target for link in document.links)
        for words in (front.text("title"), front.text("description"), *(b.text for b in document.blocks)):
            self.figures.update(FIGURE.findall(words))
        parts = [(b.start, b.text, "heading" if b.is_heading else "prose") for b in document.blocks]
        parts += [(c.start, document.source[c.start : c.end].decode().strip(), "code") for c in document.code]
        for _, words, kind in sorted(parts):
            if kind == "heading":
                self.sections.append(_Section(words.strip()))
            elif kind == "code":
                self.code[words] += 1
                self.sections[-1].code.update(_terms(words))
            else:
                self.sections[-1].terms.update(_terms(words))
        self.headings = Counter(section.heading for section in self.sections[1:])
        self.terms = Counter(term for section in self.sections for term in section.terms.elements())


def reasons_to_wait(change: Change) -> Iterator[str]:
    """A removal may be just what the note asked for, but only a person can tell."""
    before, after = _Inventory(change.before), _Inventory(change.after)
    if removed := list(_removed_sections(before, after)):
        yield f"{change.path}: the revision removes the section {_listed(removed)}."
    if (lost := _size(before.terms - after.terms)) > _MOST_LOST * _size(before.terms):
        yield f"{change.path}: the revision removes {lost / _size(before.terms):.0%} of the prose."


def losses(changes: Iterable[Change]) -> Iterator[str]:
    """One line for each kind of thing that has gone from a file, with what has come in its place."""
    for change in changes:
        try:
            before, after = _Inventory(change.before), _Inventory(change.after)
        except PastLimit as error:
            yield f"{change.path}: what has gone cannot be listed. {error}"
            continue
        for kind in ("headings", "links", "code", "figures"):
            old, new = getattr(before, kind), getattr(after, kind)
            if old - new:
                added = f"; new: {_listed(new - old)}" if new - old else ""
                yield f"{change.path}: {kind} gone or changed: {_listed(old - new)}{added}"


def _removed_sections(before: _Inventory, after: _Inventory) -> Iterator[str]:
    """One that has only been renamed still has most of its text, under a heading that is new."""
    gone, come = before.headings - after.headings, after.headings - before.headings
    renamed = [section.terms + section.code for section in after.sections if section.heading in come]
    filled, still_filled = (
        Counter(section.heading for section in one.sections[1:] if section.terms or section.code)
        for one in (before, after)
    )
    emptied = filled - still_filled
    for section in before.sections:
        content = section.terms + section.code
        if section.heading in gone:
            if not any(2 * _size(content & other) >= _size(content) for other in renamed):
                yield section.heading
        elif section.heading in emptied:
            yield section.heading


def _terms(text: str) -> Iterator[str]:
    return (found[1] or found[0] for found in _TERM.finditer(text.lower()))


def _size(terms: Counter[str]) -> int:
    return sum(len(term) * count for term, count in terms.items())


def _listed(texts: Iterable[str]) -> str:
    shown = [f"«{one_line(text, 80)}»" for text in dict.fromkeys(texts)]
    more = [f"and {len(shown) - _MOST_LISTED} more"] * (len(shown) > _MOST_LISTED)
    return ", ".join([*shown[:_MOST_LISTED], *more])
