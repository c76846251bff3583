"""MDX, made readable to a CommonMark parser. Every byte keeps its offset, so findings point at the source."""

import re
from collections.abc import Iterator

import pyromark

from editdesk.markup.elements import JSX_TAG

TAG_MASK = re.compile("%\x01++%")
_PREFIX = re.compile(rb"(?>[ \t>]|[-*+][ \t]|\d{1,9}[.)][ \t])*+")
_CANDIDATE = re.compile(rb"(?m)^%s(?=[<{])" % _PREFIX.pattern)
_EXPRESSION = re.compile(rb"\{[^{}\n`$]*+\}")
_SPACES = re.compile(rb"[ \t]*+")
MATH_BLOCK = re.compile(rb"(?m)^([ >]*+)\$\$ *+\n((?>\1(?![ \t>]*+(?:\n|```|~~~))[^\n$]*+\n)++)\1\$\$ *+$")
_INDENTED = re.compile(rb"(?m)^(?:[ >]*?    |[ >]*\t)")
_INDENTED_BLOCK = re.compile(rb"\n(    |\t)(?=[ \t]*+(?:>|#++\s|```|~~~|[-*+] |1[.)] ))")
_DEDENTS = 4


def lines_of_tags(source: bytes) -> Iterator[tuple[int, int]]:
    """The lines that hold nothing but tags and expressions. MDX makes a block of each."""
    end = 0
    for line in _CANDIDATE.finditer(source):
        position = line.end()
        if position < end:
            continue
        while piece := JSX_TAG.match(source, position) or _EXPRESSION.match(source, position):
            spaces = _SPACES.match(source, piece.end())
            end = position = spaces.end() if spaces else piece.end()
        if position > line.end() and source.startswith(b"\n", position):
            yield line.end(), position


def as_commonmark(source: bytes, options: pyromark.Options, *, math: bool) -> bytes:
    """Tags become punctuation, so that they hide no Markdown, and a line of them becomes an empty heading."""
    text = bytearray(source)
    for start, end in lines_of_tags(source):
        text[start:end] = re.sub(rb"\S[^\n]*+", lambda line: b"#".ljust(len(line[0])), source[start:end])
    masked = JSX_TAG.sub(lambda tag: b"%%%s%%" % re.sub(rb"[^\n|]", b"\x01", tag[0][1:-1]), bytes(text))
    masked = masked.replace(b"<", b"%")
    if math:
        # A line of a formula may look like a list item or a heading's underline.
        masked = MATH_BLOCK.sub(_as_letters, masked)
    for _ in range(_DEDENTS):
        if not _INDENTED.search(masked) or (dedented := _dedented(masked, options)) == masked:
            break
        masked = dedented
    return masked


def _as_letters(block: re.Match[bytes]) -> bytes:
    lines = block[0].split(b"\n")
    return b"\n".join([lines[0], *(block[1].ljust(len(line), b"x") for line in lines[1:-1]), lines[-1]])


def _dedented(source: bytes, options: pyromark.Options) -> bytes:
    """MDX has no indented code, so four spaces of each such line move to the end of the line before."""
    text = bytearray(source)
    for event, span in pyromark.events_with_range(source.decode(), options=options):
        if event == {"Start": {"CodeBlock": "Indented"}}:
            start, end = max(0, source.rfind(b"\n", 0, span["start"])), span["end"]
            text[start:end] = re.sub(rb"\n(    |\t)", rb"\1\n", source[start:end])
        elif event in ("SoftBreak", "HardBreak") and (line := _INDENTED_BLOCK.match(source, span["end"] - 1)):
            text[line.start() : line.end()] = line[1] + b"\n"
    return bytes(text)
