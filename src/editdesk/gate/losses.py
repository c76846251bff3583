"""What a revision takes out of an article or changes in it, for the person who reviews it."""

import difflib
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from attrs import Factory, define

from editdesk.front_matter import read_front_matter
from editdesk.git.changes import Change
from editdesk.markup.dialect import Dialect
from editdesk.markup.reading import Reading
from editdesk.markup.sightings import PastLimit
from editdesk.markup.words import FIGURE
from editdesk.redaction import one_line

_MOST_LOST = 0.1
_LEAST_LEFT = 0.25
"""A section that keeps its heading, but less of its length than this, counts as removed."""
_MOST_LISTED = 30
_QUANTITY = re.compile(
    rf"{FIGURE.pattern}(?: ?(?:[KMGT]i?[Bb]|[kKMB]|ms|[kcm]?m|[km]?g)\b|[年月日時分秒個人件回])?"
)
# Any two Japanese texts have many letters in common, so there a pair of letters stands for a word.
_TERM = re.compile(r"[A-Za-z0-9À-ԯ]++|(?=([^\W_A-Za-z0-9À-ԯ]{2}))")


@define
class _Section:
    heading: str
    content: Counter[str] = Factory(Counter)


class _Inventory:
    """Raises `PastLimit`."""

    def __init__(self, text: str) -> None:
        front = read_front_matter(text)
        document = Reading(text[front.length :], 1, Dialect()).document
        self.sections = [_Section("")]
        self.code = Counter[str]()
        self.prose, self.content, self.sizes = Counter[str](), Counter[str](), Counter[str]()
        """The terms of the prose, those of prose and code, and the size of the text under each heading."""
        self.links = Counter(link.target for link in document.links)
        self.texts = [front.text("title"), front.text("description"), *(b.text for b in document.blocks)]
        parts = [(b.start, b.text, "heading" if b.is_heading else "prose") for b in document.blocks]
        parts += [(c.start, document.source[c.start : c.end].decode().strip(), "code") for c in document.code]
        for _, words, kind in sorted(parts):
            if kind == "heading":
                self.sections.append(_Section(words.strip()))
                continue
            self.sections[-1].content.update(_terms(words))
            if kind == "code":
                self.code[words] += 1
            else:
                self.prose.update(_terms(words))
        self.headings = Counter(section.heading for section in self.sections[1:])
        for section in self.sections:
            self.content.update(section.content)
            self.sizes[section.heading] += _size(section.content)

    def figures_apart_from(self, other: "_Inventory") -> list[str]:
        """With their units, and only those of the blocks that differ."""
        same = set(other.texts)
        return [figure for text in self.texts if text not in same for figure in _QUANTITY.findall(text)]


def reasons_to_wait(change: Change) -> Iterator[str]:
    """A removal may be just what the note asked for, but only a person can tell."""
    before, after = _Inventory(change.before), _Inventory(change.after)
    if removed := list(_removed_sections(before, after)):
        yield f"{change.path}: the revision removes the section {_listed(removed)}."
    if (lost := _size(before.prose - after.prose)) > _MOST_LOST * _size(before.prose):
        yield f"{change.path}: the revision removes {lost / _size(before.prose):.0%} of the prose."


def losses(changes: Iterable[Change]) -> Iterator[str]:
    """One line for each kind of thing that has gone from a file, with what has come in its place."""
    for change in changes:
        try:
            before, after = _Inventory(change.before), _Inventory(change.after)
        except PastLimit as error:
            yield f"{change.path}: what has gone cannot be listed. {error}"
            continue
        kinds = {
            "headings": (before.headings - after.headings, after.headings - before.headings),
            "links": (before.links - after.links, after.links - before.links),
            "code": (before.code - after.code, after.code - before.code),
            "figures": _in_order(before.figures_apart_from(after), after.figures_apart_from(before)),
        }
        for kind, (gone, come) in kinds.items():
            if gone:
                added = f"; new: {_listed(come)}" if come else ""
                yield f"{change.path}: {kind} gone or changed: {_listed(gone)}{added}"


def _removed_sections(before: _Inventory, after: _Inventory) -> Iterator[str]:
    """One that has only been renamed still has most of its words, and there is a new heading for it."""
    gone, come = before.headings - after.headings, after.headings - before.headings
    lost = before.content - after.content
    has_fewer = gone.total() > come.total()
    for section in before.sections[1:]:
        name = section.heading
        content = section.content
        is_mostly_lost = 2 * _size(content & lost) > _size(content)
        if name in gone:
            is_removed = is_mostly_lost or has_fewer
        else:
            is_removed = is_mostly_lost and after.sizes[name] < _LEAST_LEFT * before.sizes[name]
        if is_removed:
            yield name


def _in_order(old: Sequence[str], new: Sequence[str]) -> tuple[list[str], list[str]]:
    """What has gone and what has come. Two figures that have changed places count as both."""
    changes = [one for one in difflib.SequenceMatcher(None, old, new).get_opcodes() if one[0] != "equal"]
    gone = [item for _, start, end, _, _ in changes for item in old[start:end]]
    return gone, [item for _, _, _, start, end in changes for item in new[start:end]]


def _terms(text: str) -> Iterator[str]:
    return (found[1] or found[0] for found in _TERM.finditer(text.lower()))


def _size(terms: Counter[str]) -> int:
    return sum(len(term) * count for term, count in terms.items())


def _listed(texts: Iterable[str]) -> str:
    shown = [f"«{one_line(text, 80)}»" for text in dict.fromkeys(texts)]
    more = [f"and {len(shown) - _MOST_LISTED} more"] * (len(shown) > _MOST_LISTED)
    return ", ".join([*shown[:_MOST_LISTED], *more])
