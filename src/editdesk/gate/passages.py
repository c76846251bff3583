"""An article as a row of passages: paragraphs, list items, headings and other blocks, each of whole lines.

The division depends on the text alone. So any attempt on any machine finds a passage again by its id, for
as long as nobody has changed it.
"""

import bisect
import hashlib
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

from attrs import evolve, field, frozen

from editdesk.blog.blog import Blog
from editdesk.front_matter import FENCED
from editdesk.gate.judge import is_local
from editdesk.gate.leeway import Leeway, Spot, is_within, stretches
from editdesk.gate.rule import Finding
from editdesk.gate.rules import rules
from editdesk.markup.dialect import Dialect
from editdesk.markup.document import Document, parse
from editdesk.markup.limits import check_size
from editdesk.markup.sightings import PastLimit
from editdesk.redaction import one_line, unmasked

LONGEST = 20_000
"""In characters. A longer block is not sent for repair."""
_MARKERS = re.compile(r"(?>[ \t]*+(?:>|(?:[-*+]|\d{1,9}[.)]|#{1,6})(?=[ \t])))*+[ \t]*+")
QUOTATION = re.compile("«([^«»]+)»")
"""How a finding names its place."""


@frozen
class Passage:
    id: str
    file: str
    first: int
    last: int
    """Lines count from 1, and the last one belongs to the passage."""
    text: str = field(eq=False)
    findings: tuple[str, ...] = field(default=(), eq=False)
    joins: tuple[bool, bool] = field(default=(False, False), eq=False)
    """Whether the line above it has text, and whether the line below it has."""
    leeways: tuple[Leeway, ...] | None = field(default=None, eq=False)
    """What its findings let a repair change. None if they are a reader's, and may be about any of it."""


class Passages:
    """Those of one file. Its front matter is not among them, since only a rule's own fix may change that."""

    def __init__(self, file: str, text: str, fixed: str | None = None) -> None:
        """`fixed` is the text after the rules' own fixes. The passages have its words, and keep their id."""
        lines = text.split("\n")
        seen = Counter[str]()
        shown = lines if fixed is None else fixed.split("\n")

        def passage(first: int, last: int) -> Passage:
            words = "\n".join(lines[first - 1 : last])
            seen[words] += 1
            digest = hashlib.sha256(f"{file}\0{words}\0{seen[words]}".encode(errors="replace")).hexdigest()
            above, below = (bool("".join(lines[n - 1 : n]).strip()) for n in (first - 1, last + 1))
            return Passage(
                digest[:12], file, first, last, "\n".join(shown[first - 1 : last]), joins=(above, below)
            )

        front = FENCED.match(text)
        head = front[0] if front else ""
        self._all = [passage(first, last) for first, last in _stretches(text, lines, head)]
        self.front = passage(1, head.rstrip().count("\n") + 1 if head else 0)

    def __iter__(self) -> Iterator[Passage]:
        return iter(self._all)

    def at(self, line: int) -> Passage | None:
        index = bisect.bisect(self._all, line, key=lambda passage: passage.first) - 1
        return self._all[index] if index >= 0 and line <= self._all[index].last else None

    def of(self, finding: Finding, shift: int = 0) -> list[Passage]:
        """There are none for a finding on the front matter or on the article as a whole."""
        if not is_local(finding):
            return []
        found = dict.fromkeys(self.at(line + shift) for line in (finding.line, *finding.also_on))
        return [] if None in found else list(filter(None, found))


def with_findings(pairs: Iterable[tuple[Passage, str]]) -> list[Passage]:
    """Each passage once, with all that was found in it."""
    found: dict[Passage, dict[str, None]] = {}
    for passage, finding in pairs:
        found.setdefault(passage, {})[finding] = None
    return [evolve(passage, findings=tuple(findings)) for passage, findings in found.items()]


def place_findings(
    passages: Passages, findings: Iterable[Finding], blog: Blog, shift: int = 0
) -> tuple[list[Passage], list[Finding]]:
    """The passages that the gate's findings are in, and the findings whose place in the source is not known.

    `shift` is added to the findings' lines.
    """
    leeways: dict[Passage, dict[Leeway, None]] = {}
    pairs = list[tuple[Passage, str]]()
    unplaced = []
    for finding in findings:
        count = len(pairs)
        for passage in passages.of(finding, shift):
            if len(passage.text) > LONGEST:
                continue
            lines = passage.text.split("\n")
            index = min(max(finding.line + shift - passage.first, 0), len(lines) - 1)
            start = sum(len(line) + 1 for line in lines[:index])
            spot = Spot(passage.text, start, start + len(lines[index]), finding.excerpt, blog)
            if found := dict.fromkeys(rules()[finding.rule].leeway(spot)):
                leeways.setdefault(passage, {}).update(found)
                pairs.append((passage, finding.description))
        if len(pairs) == count:
            unplaced.append(finding)
    faulty = (evolve(passage, leeways=tuple(leeways[passage])) for passage in with_findings(pairs))
    return sorted(faulty, key=lambda passage: passage.first), unplaced


def overreach(passage: Passage, text: str) -> str | None:
    """Why a new text is more than a repair of the passage, if it is."""
    if has_new_stand_in(passage, text):
        return "The new text has a stand-in that the passage did not have."
    if passage.leeways is None:
        return None
    # A passage that is removed takes its list marker along.
    candidates = {text.strip("\n") or _markers(passage.text), text}
    if any(is_within(passage.text, new, passage.leeways) for new in candidates):
        return None
    free = (
        f"«{one_line(words, 60)}»" for words, allows in stretches(passage.text, passage.leeways) if allows
    )
    places = one_line(" and ".join(free), 400)
    return (
        f"The new text changes more than its findings are about. Only {places} may change, "
        "and only as the instructions say. Copy all else exactly."
    )


def has_new_stand_in(passage: Passage, text: str) -> bool:
    """For a text whose own secrets have been put back."""
    return text.count("[withheld-") > passage.text.count("[withheld-")


def quoted_in(objections: Sequence[str], passages: Sequence[Passage], elsewhere: str = "") -> list[Passage]:
    """The passages that the objections quote between « and », if each quotation stands in just one.

    One that also stands `elsewhere`, as in the title, may be about that.
    """
    spaced = [(passage, " ".join(passage.text.split())) for passage in passages]
    pairs = []
    for objection in objections:
        for quotation in QUOTATION.findall(objection) or [""]:
            matches = [passage for passage, text in spaced if quotation.strip() in text]
            if len(matches) != 1 or quotation.strip() in elsewhere:
                return []
            pairs.append((matches[0], objection))
    return with_findings(pairs)


def fitted(passage: Passage, answer: str) -> str:
    """The agent's text, with the secrets that were withheld, and the indent or marker if it left that out."""
    answer = unmasked(re.sub(r"\r\n?", "\n", answer), passage.text)
    text = re.sub(r"\A(?:[ \t]*\n)+", "", answer.rstrip())
    if not text:
        return ""
    old, new = _markers(passage.text), _markers(text)
    if not new.strip():
        text = old + text.lstrip(" \t")
    elif new.strip() == old.strip():
        text = old + text.removeprefix(new)
    # A finding may ask for blank lines around a block. One line break at the end asks for none.
    is_set_off = answer.lstrip(" \t").startswith("\n")
    has_gap = answer[len(answer.rstrip()) :].count("\n") > (not is_set_off)
    above, below = "\n" * (is_set_off and passage.joins[0]), "\n" * (has_gap and passage.joins[1])
    return above + text + passage.text[len(passage.text.rstrip()) :] + below


def spliced(text: str, replacements: Mapping[Passage, str]) -> str:
    lines = text.split("\n")
    for passage in sorted(replacements, key=lambda passage: -passage.first):
        new = [replacements[passage]]
        # A passage that goes takes one of two blank lines along, and leaves one where there was none.
        gap = not (new[0] or any(passage.joins)) and passage.first > 1
        if not (new[0] or (all(passage.joins) and not is_nested(passage))):
            new = []
        lines[passage.first - 1 - gap : passage.last] = new
    return "\n".join(lines)


def answered(file: str, text: str, answers: Mapping[str, str]) -> dict[Passage, str]:
    """The new text of each passage of the file that has an answer."""
    return {p: fitted(p, answers[p.id]) for p in Passages(file, text) if p.id in answers}


def is_nested(passage: Passage) -> bool:
    """Whether it is in a list or a quotation, where a blank line would change the blocks around it."""
    return bool(_markers(passage.text).partition("#")[0])


def _markers(text: str) -> str:
    found = _MARKERS.match(text)
    return found[0] if found else ""


def _stretches(text: str, lines: Sequence[str], head: str) -> Iterator[tuple[int, int]]:
    """The first and the last line of each passage below the `head`, which is the front matter."""
    first_line = len(head.split("\n")) + (head[-1:] not in ("", "\n"))
    owners: dict[int, int] = {}
    try:
        for first, last in _blocks(text[len(head) :], first_line):
            owners |= dict.fromkeys(range(first, last + 1), owners.get(first, first))
    except PastLimit:
        return
    # Lines that are in no block, such as the definitions of links, form passages between blank lines.
    numbers = range(first_line, len(lines) + 1)
    for owner, group in itertools.groupby(numbers, lambda n: owners.get(n, -bool(lines[n - 1].strip()))):
        if owner and (filled := [number for number in group if lines[number - 1].strip()]):
            yield filled[0], filled[-1]


def parsed_plainly(body: str) -> tuple[Document, list[int]]:
    """Whatever the generator, with the offset of each line break. Raises `PastLimit`."""
    source = f"{body}\n".encode(errors="replace")
    check_size(source)
    return parse(source, Dialect()), [found.start() for found in re.finditer(b"\n", source)]


def _blocks(body: str, first_line: int) -> Iterator[tuple[int, int]]:
    document, breaks = parsed_plainly(body)
    code = ((code.start, code.end) for code in document.code if code.is_block)
    prose = ((block.start, block.end) for block in document.blocks)
    for start, end in sorted([*prose, *code, *document.tables, *document.html_blocks]):
        # A block in a list may end in the indent of the next line.
        last = start + max(0, len(document.source[start:end].rstrip()) - 1)
        yield first_line + bisect.bisect_left(breaks, start), first_line + bisect.bisect_left(breaks, last)
