"""Markdown, reduced to what the rules judge: prose without code and URLs, links, and raw markup."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from markdown_it import MarkdownIt
from markdown_it.token import Token

OMITTED = "\ufffc"
"""Stands where code or a URL was, so that the words around it do not join up."""

_URL = re.compile(r"https?://[\w!#$%&*+,./:;=?@~-]*[\w/]", re.ASCII)
_TAG = re.compile(r"<[^<>]*>")


class _Parser(MarkdownIt):
    def normalizeLink(self, url: str) -> str:
        return url  # Nothing is rendered, and percent-encoding is the slowest part of a link.

    def normalizeLinkText(self, link: str) -> str:
        return link

    def validateLink(self, url: str) -> bool:
        return True  # A `javascript:` link is for the rules to find, not for the parser to hide.


# Without `text_join`, an escaped character stays apart from markup that failed to parse.
_MARKDOWN = _Parser("commonmark").enable(["table", "strikethrough"]).disable("text_join")
# MDX has no indented code and no opaque HTML blocks: whatever stands there is evaluated.
_MDX = _Parser("commonmark").enable(["table", "strikethrough"]).disable(["text_join", "code", "html_block"])


@dataclass(frozen=True)
class Block:
    line: int
    text: str
    """What a reader reads, with the source's line breaks."""
    markup: str
    """The same with tags, and without escaped characters."""
    source: str
    is_paragraph: bool = False
    """An ordinary one: not a heading, and not in a list, quote or table."""
    is_html: bool = False

    def line_at(self, text: str, offset: int) -> int:
        return self.line + text.count("\n", 0, offset)


@dataclass
class Prose:
    blocks: list[Block] = field(default_factory=list)
    links: list[tuple[int, str]] = field(default_factory=list)
    tables: list[int] = field(default_factory=list)
    unclosed_fences: list[int] = field(default_factory=list)


def read_prose(body: str, first_line: int, *, mdx: bool) -> Prose:
    prose = Prose()
    line, opener = first_line, None
    for token in (_MDX if mdx else _MARKDOWN).parse(body if body.endswith("\n") else body + "\n"):
        line = first_line + token.map[0] if token.map else line
        if token.type == "inline":
            is_paragraph = opener is not None and opener.type == "paragraph_open" and opener.level == 0
            prose.blocks.append(_block(token, line, is_paragraph, prose.links))
        elif token.type == "html_block":
            text = _URL.sub(OMITTED, _TAG.sub(lambda tag: "\n" * tag[0].count("\n"), token.content))
            is_code = token.content.lstrip().lower().startswith(("<pre", "<style", "<script", "<!--"))
            prose.blocks.append(
                Block(line, "" if is_code else text, token.content, token.content, is_html=True)
            )
        elif token.type == "table_open":
            prose.tables.append(line)
        elif (
            token.type == "fence"
            and token.map
            and token.map[1] - token.map[0] < token.content.count("\n") + 2
        ):
            prose.unclosed_fences.append(line)
        opener = token
    return prose


def _block(inline: Token, line: int, is_paragraph: bool, links: list[tuple[int, str]]) -> Block:
    text: list[str] = []
    markup: list[str] = []
    here, in_autolink = line, False
    for token, is_alt in _flattened(inline):
        read = marked = ""
        if token.type == "text":
            read = marked = token.content
            if in_autolink:
                read = OMITTED
            elif "://" in read:
                links += [(here, url) for url in _URL.findall(read)]
                read = marked = _URL.sub(OMITTED, read)
        elif token.type in ("softbreak", "hardbreak"):
            read = marked = "\n"
        elif token.type == "text_special":
            read, marked = token.content.replace("\n", " "), OMITTED
        elif token.type == "code_inline":
            read = marked = OMITTED
        elif token.type == "html_inline":
            read, marked = "\n" * token.content.count("\n"), token.content
        elif token.type in ("link_open", "link_close"):
            in_autolink = token.type == "link_open" and token.markup == "autolink"
            links += [(here, str(token.attrs["href"]))] if token.attrs else []
        here += read.count("\n")
        text.append("\n" * read.count("\n") if is_alt else read)
        markup.append(marked)
    return Block(line, "".join(text), "".join(markup), inline.content, is_paragraph)


def _flattened(token: Token, is_alt: bool = False) -> Iterator[tuple[Token, bool]]:
    for child in token.children or ():
        if child.children:
            yield from _flattened(child, is_alt=True)
        else:
            yield child, is_alt
