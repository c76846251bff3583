"""Where a finding lets a passage change, and into what. Everywhere else a repair must keep its bytes."""

import itertools
import re
from collections.abc import Callable, Iterator, Sequence

from attrs import frozen

from editdesk.blog.blog import Blog
from editdesk.markup.words import WORD, facts_in

Allows = Callable[[str, str], bool]
"""Takes the old and the new text of one stretch."""
_ROOM = 200
"""A stretch may double, and grow by so many characters."""
_MORE_WORDS = 8
_MOST_WAYS = 16
"""So many ways of laying the pieces are followed. That can turn an answer down, but never pass one."""
_ROOM_BESIDE_ANOTHER = 60


@frozen
class Leeway:
    start: int
    end: int
    allows: Allows


@frozen
class Spot:
    """One finding in the text of its passage."""

    text: str
    start: int
    end: int
    """Those of the finding's line."""
    excerpt: str
    blog: Blog

    def matches(self, pattern: re.Pattern[str], text: str | None = None) -> Iterator[re.Match[str]]:
        """Those that touch the line. `text` may be a copy of the passage in which something is hidden."""
        found = pattern.finditer(self.text if text is None else text)
        return (match for match in found if match.end() > self.start and match.start() < self.end)


def adds_no_fact(old: str, new: str) -> bool:
    """For words that the finding is about, whose own facts may go with them."""
    before, after = facts_in(old), facts_in(new)
    keeps_sense = not WORD.search(new) or before["a negation"] == after["a negation"]
    return after <= before and keeps_sense and is_no_longer(old, new)


def stretches(text: str, leeways: Sequence[Leeway]) -> list[tuple[str, Allows | None]]:
    """The text in pieces, each with what it may become. Where two leeways overlap, the narrower one holds."""
    owners: list[Leeway | None] = [None] * len(text)
    for leeway in sorted(leeways, key=lambda leeway: leeway.start - leeway.end):
        owners[leeway.start : leeway.end] = [leeway] * (leeway.end - leeway.start)
    groups = itertools.groupby(zip(owners, text, strict=True), key=lambda pair: pair[0])
    return [("".join(c for _, c in group), owner.allows if owner else None) for owner, group in groups]


def is_within(old: str, new: str, leeways: Sequence[Leeway]) -> bool:
    """Follows every way of laying the old pieces over the new text, since a diff can pair them wrongly."""
    pieces = stretches(old, leeways)
    reached = {0}
    position = 0
    for (text, allows), following in itertools.zip_longest(pieces, pieces[1:]):
        if allows is None:
            reached = {start + len(text) for start in reached if new.startswith(text, start)}
        else:
            spans = ((start, end) for start in reached for end in _ends(new, start, len(text), following))
            reached = {end for start, end in spans if new[start:end] == text or allows(text, new[start:end])}
        position += len(text)
        if following:
            reached = {end for _, end in sorted((abs(end - position), end) for end in reached)[:_MOST_WAYS]}
    return len(new) in reached


def _ends(new: str, start: int, length: int, following: tuple[str, Allows | None] | None) -> Sequence[int]:
    last = min(len(new), start + 2 * length + _ROOM)
    if following is None:
        return [last]
    if following[1] is None:
        return [end for end in range(start, last + 1) if new.startswith(following[0], end)]
    usual = start + length
    return range(max(start, usual - _ROOM_BESIDE_ANOTHER), min(last, usual + _ROOM_BESIDE_ANOTHER) + 1)


def is_no_longer(old: str, new: str) -> bool:
    """Rewording takes a few words more, but has no room for another statement."""
    ends = re.compile(r"[。！？]|[.!?](?!\S)")
    has_more_words = len(WORD.findall(new)) > len(WORD.findall(old)) * 1.2 + _MORE_WORDS
    return not has_more_words and len(ends.findall(new)) <= len(ends.findall(old))
