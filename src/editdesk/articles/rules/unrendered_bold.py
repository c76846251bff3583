"""Bold that does not come out as it was meant."""

import re
from collections.abc import Iterator

from editdesk.articles.blog import Blog
from editdesk.articles.markup.sightings import OMITTED
from editdesk.articles.rule import Fault, Page, Rule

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


def _tell(blog: Blog) -> Iterator[str]:
    yield "Bold does not start or end on punctuation: write 「**必須**」, not **「必須」**."


def _check(page: Page) -> Iterator[Fault]:
    reading = page.reading
    for block in (block for block in reading.document.blocks if "**" in block.markup):
        markup = block.markup
        # kramdown does not mind punctuation beside the marks.
        for pattern in [_KRAMDOWN_BOLD] * reading.dialect.kramdown + [_HARMLESS]:
            markup = pattern.sub(lambda found: found[0].replace("*", "x"), markup)
        for line, _ in reading.lines_with(_MARKS, block, markup):
            yield Fault(line, f"`**` will show as typed. {_ADVICE}")
    for offset in () if reading.dialect.kramdown else reading.document.bold_in_bold:
        yield Fault(reading.line(offset), f"These `**` pair up wrongly, so other words are bold. {_ADVICE}")


RULE = Rule("unrendered-bold", _tell, _check)
