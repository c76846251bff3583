"""What MDX runs at build time: expressions in braces, imports and exports."""

import re
from collections.abc import Iterator

from editdesk.markup.document import Document
from editdesk.markup.sightings import Edit, MarkupFinding, Sighting, Span, Use

EXPRESSIONS = "{}"
"""The name under which `gate.expressions` allows them all."""

_BRACE = re.compile(rb"\\[\\{]|\{(?:([^{}\n\0]*+)\})?")
_VALUE = r"(?:-?(?:0|[1-9]\d*+)(?:\.\d++)?|true|false|null|\"[^\"\\\n]*+\"|'[^'\\\n]*+')"
_LITERAL = re.compile(_VALUE, re.ASCII)
_LITERALS = re.compile(
    rf"\[\s*+(?>{_VALUE}\s*+(?:,\s*+|(?=\])))*+\]"
    rf"|\{{\s*+(?>[A-Za-z]\w*+\s*+:\s*+{_VALUE}\s*+(?:,\s*+|(?=\}})))*+\}}",
    re.ASCII,
)
_COMMENT = re.compile(r"/\*(?>[^*]|\*(?!/))*+\*/")
_KEYWORD_LINE = re.compile(rb"(?m)^(?:import|export)(?=[\s\"'{*])")
_MODULE = re.compile(
    rb"import\s*+[\"'{*]|import\s[\w\s{},*$]{1,2000}?\bfrom\s*+[\"']"
    rb"|export\s++(?:(?:const|let|var|function|default|class|async)\b|\{|\*)"
)
_NAMES = rb"\{\s*+(?>[\w$]++(?:\s++as\s++[\w$]++)?\s*+(?:,\s*+|(?=\})))*+\}|\*\s*+as\s++[\w$]++"
_IMPORT = re.compile(
    rb"import (?:[\w$]++\s*+,\s*+(?:%s)|[\w$]++|%s)\s++from\s*+([\"'])([^\"'\\\s]++)\1;?[ \t]*+\n"
    % (_NAMES, _NAMES)
)


def in_expression(code: str, offset: int, escape: Edit | None) -> Iterator[Sighting]:
    """One in prose has an `escape`, and one in an attribute has none."""
    code = code.strip()
    if _LITERAL.fullmatch(code) or (_COMMENT if escape else _LITERALS).fullmatch(code):
        yield MarkupFinding(offset, None, escape)
    else:
        is_name = re.fullmatch(r"(?:props|frontmatter)(?>\.\w++)++", code)
        yield Use(offset, "components", code if is_name else EXPRESSIONS, escape)


def in_braces(prose: bytes) -> Iterator[Sighting]:
    """`prose` has neither code, nor tags, nor imports."""
    for found in _BRACE.finditer(prose):
        if found[0].startswith(b"{"):
            start = found.start()
            yield from in_expression((found[1] or b"").decode(), start, Edit(start, start + 1, b"\\{"))


def in_modules(document: Document, prose: bytes) -> tuple[list[Sighting], list[Span]]:
    """What was found, and where the statements are."""
    sightings: list[Sighting] = []
    statements = []
    end = 0
    for line in _KEYWORD_LINE.finditer(prose):
        start = position = line.start()
        if start < end:
            continue
        sources = []
        while statement := _IMPORT.match(document.source, position):
            sources.append(Use(position, "imports", statement[2].decode()))
            end = position = statement.end()
        block = document.block_at(start)
        begins_block = block is None or block.start == start
        message = (
            "MDX runs a paragraph that begins with `import` or `export`. Reword it, or fence it as code."
        )
        if sources and begins_block and re.match(rb"[ \t]*+(?:\n|\Z)", prose[end : end + 100]):
            sightings += sources
            statements.append((start, end))
        elif _MODULE.match(document.source, start):
            sightings.append(MarkupFinding(start, message))
        else:
            escape = Edit(start, start + 1, b"&#%d;" % prose[start])
            is_run = begins_block and prose.startswith(b" ", line.end())
            sightings.append(MarkupFinding(start, message if is_run else None, escape))
    return sightings, statements
