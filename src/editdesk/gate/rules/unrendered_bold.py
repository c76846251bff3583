"""Bold that does not come out as it was meant."""

import re
from collections.abc import Iterator

from editdesk.gate.leeway import Leeway, Spot
from editdesk.gate.rule import Finding, Page, Rule
from editdesk.markup.bold import has_stray_marks, with_working_bold
from editdesk.markup.search import first_on_each_line
from editdesk.markup.sightings import OMITTED
from editdesk.markup.words import CODE, prose_only

_ADVICE = "Move brackets, punctuation and spaces outside it: 「**必須**」."
_MARKS = re.compile(r"\*{2,}+")
_HARMLESS = re.compile(
    r"(?<!\S)\*++(?!\S)"  # 2 ** 8
    r"|(?<=[A-Za-z0-9)])\*\*(?=-?[A-Za-z0-9(])|(?<=[(（「])\*\*(?=[)）」])"  # 2**n, and （**）
    r"|(?<=/)\*++|\*++(?=/)"  # src/**/*.py
    r"|(?<![^\s(])\*\*(?=[a-z_]\w*+(?![^*]*+\*\*))"  # **kwargs
    rf"|(?<={OMITTED})\*\*(?=[a-z_]*+{OMITTED}(?!\*))"  # <code>**nil</code>
    r"|(?<=[A-Za-z0-9-])\*{4,}+|\*{4,}+(?=\d)|\*{5,}+"  # A masked key.
)
_KRAMDOWN_BOLD = re.compile(r"\*\*(?=[^\s*])(?>[^*]|\*(?!\*))++(?<=\S)\*\*")
_BOLD = re.compile(r"(?:\\?\*){2,}|</?(?:strong|b)>")


def _check(page: Page) -> Iterator[Finding]:
    reading = page.reading
    for block in reading.document.blocks:
        markup = block.markup
        if "**" not in markup:
            continue
        source = reading.document.source[block.start : block.end].decode(errors="replace")
        if "~" in source and "~~" not in source and not has_stray_marks(source):
            continue  # Our parser has taken two signs for "about" as a strikethrough, which few blogs do.
        # kramdown does not mind punctuation beside the marks.
        for pattern in [_KRAMDOWN_BOLD] * reading.dialect.kramdown + [_HARMLESS]:
            markup = pattern.sub(lambda found: found[0].replace("*", "x"), markup)
        for line, _ in first_on_each_line(_MARKS, markup, reading.line(block.start)):
            yield Finding(line, f"`**` will show as typed. {_ADVICE}")
    for offset in () if reading.dialect.kramdown else reading.document.bold_in_bold:
        yield Finding(reading.line(offset), f"These `**` pair up wrongly, so other words are bold. {_ADVICE}")


def _leeway(spot: Spot) -> Iterator[Leeway]:
    """The sentences whose marks do not render, or else the lines. A sentence does not end inside bold."""
    prose = prose_only(spot.text)
    sentences = []
    start = 0
    for end in (found.end() for found in re.finditer(r"[。！？](?!\*)|[.!?](?=\s)|\n|\Z", prose)):
        if prose.count("**", start, end) % 2 == 0 or end == len(prose):
            sentences.append((start, end))
            start = end
    here = [(start, end) for start, end in sentences if end > spot.start and start < spot.end]
    faulty = [(start, end) for start, end in here if has_stray_marks(spot.text[start:end])]
    # With an odd number of marks, the one that is missing or left over could be on any line that has some.
    if not faulty or prose.count("**") % 2:
        faulty = [line.span() for line in re.finditer("[^\n]++", spot.text) if "**" in line[0]]
    return (Leeway(start, end, _has_same_words) for start, end in faulty)


def _has_same_words(old: str, new: str) -> bool:
    """A space may come or go only beside a mark. A single `*` is no mark, but may be made into one."""
    (words, spaces, marks) = _taken_apart(old)
    (new_words, new_spaces, new_marks) = _taken_apart(new)
    if words != new_words:
        return any(new == f"{old[: star.start()]}*{old[star.start() :]}" for star in re.finditer(r"\*", old))
    code = [[found[0] for found in CODE.finditer(text)] for text in (old, new)]
    return spaces ^ new_spaces <= marks | new_marks and code[0] == code[1]


def _taken_apart(text: str) -> tuple[str, set[int], set[int]]:
    """The other characters, and where among them the spaces and the marks stand."""
    rest = list[str]()
    spaces = set[int]()
    marks = set[int]()
    for character in _BOLD.sub("\0", text):
        if character in " \0":
            (spaces if character == " " else marks).add(len(rest))
        else:
            rest.append(character)
    return "".join(rest), spaces, marks


_TOLD = "Bold does not start or end on punctuation: write 「**必須**」, not **「必須」**."
_REPAIR = "Move, add or remove only asterisks and the spaces beside them."
RULE = Rule("unrendered-bold", _TOLD, _check, fix=with_working_bold, leeway=_leeway, repair=_REPAIR)
