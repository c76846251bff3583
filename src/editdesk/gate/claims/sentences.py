"""The sentences of an article that must be judged. They depend on the text alone, as passages do."""

import bisect
import contextlib
import re
from collections import Counter
from collections.abc import Iterator, Mapping

from attrs import evolve, frozen

from editdesk.blog.blog import Blog
from editdesk.files import digest
from editdesk.front_matter import read_front_matter
from editdesk.gate.citations import is_outside
from editdesk.gate.claims import signs
from editdesk.gate.claims.figures import stated_in
from editdesk.gate.claims.quotations import wording
from editdesk.gate.passages import parsed_plainly
from editdesk.links import IN_TEXT, comparable, spellings
from editdesk.markup.document import Document
from editdesk.markup.sightings import PastLimit
from editdesk.markup.words import CODE, TARGET

_ADDRESS = r"https?://[!#-'*-;=?-Z^-~]*[\w/]"
_NOT_PROSE = re.compile(
    rf"!\[[^][]*+\]|{TARGET.pattern}|(?<=\])\[[^][]*+\]|\[\^[^][]*+\]|<[A-Za-z/!][^<>]*+>|\{{[^{{}}]*+\}}"
    rf"|&#?\w+;|{_ADDRESS}",
    re.ASCII,
)
_FIGURE_AS_CODE = re.compile(r"`+[v^~<>=$ ]*\d[\w.,% -]*`+|`[^` ]*\d\.\d[^` ]*`")
_LINK = re.compile(r"\[[^][]*+\]")
_TITLE = re.compile(r"\[[^][]{12,}+\](?=\0)")
"""The words of a link that may be the title of somebody else's page."""
_END = re.compile(
    r"""(?:[。！？]++|(?<![.!?])[.!?]++(?=[*_"”’)\]\0]*+\s++[^a-z]))[*_"”’)\]」』）\0]*+|(?<=\0)\n(?=\s*+\0)"""
)
_ABBREVIATION = re.compile(
    r"(?:\b(?:[A-Z]|ca?|e\.g|i\.e|vs|cf|Mrs?|Ms|Dr|Prof|St|No|Fig|Inc|Ltd|approx|ver|pp?"
    r"|Jan|Feb|Mar|Apr|Aug|Sept?|Oct|Nov|Dec)|^\W*\d+)\Z"
)
_LINKS = r"(?:\w{1,12}[:：]\s*+)?(?>\[[^][]*+\][\0\s,、]*+|\0[\0\s,、]*+)++"
_CITATION = re.compile(rf"\s*+(?:[(（]{_LINKS}[)）][.。]?\s*+|{_LINKS}[.。]?\s*+\Z)")
_FOOTNOTE = re.compile(rb"(?m)^\[\^([^][]++)\]:(.*)")
_NUMBERING = re.compile(r"\A[\W_]*+(?:(?:Step|Part|ステップ|手順)\s?\d+|\d+[.)．）](?!\d))", re.IGNORECASE)


@frozen
class Sentence:
    id: str
    """Stays the same while its words and its links do."""
    file: str
    line: int
    """0 for the title and the description."""
    text: str
    """As it is written, on one line."""
    block: str
    """A digest of the paragraph around it."""
    figures: Mapping[str, str]
    links: tuple[str, ...]
    """Those to other sites."""
    is_experience: bool
    reported: tuple[str, ...]
    """The words that it says somebody has said or written."""
    was_experience: bool = False
    """Whether it is an altered sentence that told of an experience before the run."""


@frozen
class _Piece:
    line: int
    text: str
    block: str
    targets: tuple[str, ...] = ()
    is_quoted: bool = False


def sentences_to_judge(file: str, text: str, blog: Blog) -> list[Sentence]:
    """Those with a figure, a version, a date, a quotation, an outside link or an experience."""
    front = read_front_matter(text)
    values = [front.text("title"), front.text("description")]
    pieces = [_Piece(0, value[start:end], digest(value)) for value in values for start, end in _spans(value)]
    with contextlib.suppress(PastLimit):  # The gate has stopped such an article already.
        pieces += _pieces(text[front.length :], text.count("\n", 0, front.length) + 1)
    seen = Counter[str]()
    found = []
    for sentence in filter(None, (_sentence(file, piece, blog) for piece in pieces)):
        seen[key := f"{file}\0{wording(sentence.text)}\0{sentence.links}"] += 1
        found.append(evolve(sentence, id=digest(f"{key}\0{seen[key]}")[:8]))
    return found


def _sentence(file: str, piece: _Piece, blog: Blog) -> Sentence | None:
    """None if it needs no source. Its id is still to be given."""
    written = " ".join(re.sub(r"\n[ \t>]*", " ", piece.text).split())
    bare = IN_TEXT.findall(_without_code_and_images(written)) if "://" in written else []
    addresses = filter(None, map(comparable, [*piece.targets, *(spellings(one)[0] for one in bare)]))
    links = tuple(sorted({address for address in addresses if is_outside(address, blog)}))
    masked = _masked(written)
    prose = _prose(masked)
    figures = stated_in(prose)
    quotations = signs.quotations_in(prose)
    if not (figures or links or quotations or piece.is_quoted or signs.may_state_a_fact(prose)):
        return None
    is_experience = not piece.is_quoted and signs.tells_of_experience(_prose(_TITLE.sub("…", masked)))
    reported = tuple(quotations) if signs.is_attributed(prose) else ()
    return Sentence("", file, piece.line, written, piece.block, figures, links, is_experience, reported)


def _pieces(body: str, first_line: int) -> Iterator[_Piece]:
    document, breaks = parsed_plainly(body)
    source = document.source
    # Any other address is found in its sentence, but that of a reference or a footnote stands elsewhere.
    links = [(link.start, link.target) for link in document.links if source[link.start] == ord("[")]
    notes = {name: IN_TEXT.findall(text.decode()) for name, text in _FOOTNOTE.findall(source)}
    marks = re.finditer(rb"\[\^([^][]++)\](?!:)", source)
    links += ((mark.start(), spellings(url)[0]) for mark in marks for url in notes.get(mark[1], ())[:5])
    links.sort()
    for start, end, is_row in sorted(_blocks(document)):
        block = source[start:end].decode()
        name = digest(block)
        line = bisect.bisect_left(breaks, start)
        margin = source[breaks[line - 1] + 1 if line else 0 : start][:200]
        is_quoted = b">" in margin and not block.startswith("[!")
        for first, last in [(0, len(block))] if is_row else _spans(block):
            stop = start + len(block[first:last].encode())
            here = links[bisect.bisect_left(links, (start,)) : bisect.bisect_left(links, (stop,))]
            targets = tuple(target for _, target in here)
            yield _Piece(first_line + line, block[first:last], name, targets, is_quoted)
            start = stop


def _blocks(document: Document) -> Iterator[tuple[int, int, bool]]:
    """A cell says nothing by itself, so a table is judged by the row."""
    tables = document.tables
    for start, end in tables:
        for row in re.finditer(rb"[^\n|>][^\n]*|\|[^\n]*", document.source[start:end]):
            yield start + row.start(), start + row.end(), True
    for block in document.blocks:
        index = bisect.bisect(tables, block.start, key=lambda table: table[0]) - 1
        if index < 0 or block.start >= tables[index][1]:
            yield block.start, block.end, False


def _spans(block: str) -> list[tuple[int, int]]:
    """They cover the block. No sentence ends inside a link or a quotation, or before its citation."""
    masked = _masked(block)
    inside = signs.QUOTED.sub(_unbroken, _LINK.sub(_unbroken, masked))
    ends = [0]
    for found in _END.finditer(inside):
        is_abbreviation = found[0] == "." and _ABBREVIATION.search(
            inside[max(0, found.start() - 9) : found.start()]
        )
        if not is_abbreviation and found.end() > ends[-1]:
            citation = _CITATION.match(inside, found.end())
            ends.append(citation.end() if citation else found.end())
    return [(start, end) for start, end in zip(ends, [*ends[1:], len(block)], strict=True) if start < end]


def _unbroken(found: re.Match[str]) -> str:
    """An English sentence may end just inside its closing quotation mark."""
    kept = 2 if found[0][-1] in '"”' else 1
    return re.sub(r"[。！？.!?]", ",", found[0][:-kept]) + found[0][-kept:]


def _masked(text: str) -> str:
    """Of the same length, with `…` in place of code, and nulls in place of targets and tags."""

    def code(found: re.Match[str]) -> str:
        return found[0] if _FIGURE_AS_CODE.fullmatch(found[0]) else "…" * len(found[0])

    return _NOT_PROSE.sub(lambda found: "\0" * len(found[0]), CODE.sub(code, text))


def _prose(masked: str) -> str:
    return _NUMBERING.sub("", " ".join(re.sub(r"[][*\0]|\b_+|_+\b", "", masked).split()))


def _without_code_and_images(text: str) -> str:
    return re.sub(rf"!\[[^][]*+\]{TARGET.pattern}|<img\b[^<>]*+>|<code>[^<]*+", " ", CODE.sub(" ", text))
