"""Makes bold render where punctuation beside its marks keeps it from doing so."""

import re
import unicodedata

import pyromark

from editdesk.markup.words import prose_only

_MARKS = re.compile(r"\*{2,}+")
_CELL = re.compile(r"[^|\n]++")
_OPENERS = '「『（【“"([`$¥€£#@'
_IN_BRACKETS = re.compile(r"「[^「」]++」|『[^『』]++』|（[^（）]++）|【[^【】]++】|“[^“”]++”")
_TAIL = re.compile(r"(?:[。、，．：；！？:,.!?]++[ \t]*+|（[^（）]*+）|(?: |(?<=[^!-~]))\([^()]*+\))\Z")
"""What reads as well after the bold as inside it."""


def has_stray_marks(text: str) -> bool:
    """By CommonMark alone, to which a `~` is no markup."""
    return "**" in pyromark.html(prose_only(text).strip())


def with_working_bold(text: str) -> str:
    """Moves marks or adds a space, and changes no other character. What is not certain stays."""
    prose = prose_only(text)
    is_table = "\n" in text and all("|" in line for line in prose.split("\n"))
    spans = [cell.span() for cell in _CELL.finditer(prose)] if is_table else [(0, len(text))]
    for start, end in reversed(spans):
        text = text[:start] + _fixed(text[start:end], prose[start:end]) + text[end:]
    return text


def _fixed(text: str, prose: str) -> str:
    """The marks are paired in their order, so one that is left over leaves them all in doubt."""
    marks = list(_MARKS.finditer(prose))
    if len(marks) % 2 or any(mark[0] != "**" for mark in marks):
        return text
    pieces = []
    position = 0
    for opening, closing in zip(marks[::2], marks[1::2], strict=True):
        start, end = opening.start(), closing.end()
        pair = _pair(text[max(0, start - 1) : start], text[start + 2 : end - 2], text[end : end + 1])
        if pair is None:
            return text
        pieces += [text[position:start], pair]
        position = end
    return "".join([*pieces, text[position:]])


def _pair(before: str, words: str, after: str) -> str | None:
    """The bold words as they must be written between those two characters. None if they may be no bold."""
    tail = _TAIL.search(words)
    if words[0].isspace() or (words[-1].isspace() and not tail):
        return None
    cannot_open = _is_stuck(words[0], before)
    cannot_close = _is_stuck(words[-1], after) or words[-1].isspace()
    # Such marks may be powers, patterns or footnotes, as in 2**(n-1), src/**/a and p<0.01**.
    if cannot_open and (before.isascii() or words[0] not in _OPENERS):
        return None
    if cannot_close and words[-1] in ")/" and after.isascii():
        return None
    if (cannot_open or cannot_close) and _IN_BRACKETS.fullmatch(words) and words[1:-1] == words[1:-1].strip():
        return f"{words[0]}**{words[1:-1]}**{words[-1]}"
    rest = " " * cannot_close
    if cannot_close and tail and words[: tail.start()].strip():
        end = len(words[: tail.start()].rstrip())
        words, rest = words[:end], words[end:]
    return f"{' ' * cannot_open}**{words}**{rest}"


def _is_stuck(inside: str, outside: str) -> bool:
    """A mark with punctuation on its inside needs a space, or punctuation too, on its outside."""
    return _is_punctuation(inside) and bool(outside.strip()) and not _is_punctuation(outside)


def _is_punctuation(character: str) -> bool:
    return unicodedata.category(character)[0] in "PS"
