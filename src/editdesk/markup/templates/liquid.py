"""Liquid, which Jekyll and Eleventy run over every article."""

import re
from collections.abc import Collection
from functools import cached_property

from attrs import evolve

from editdesk.markup.search import Search
from editdesk.markup.sightings import Edit
from editdesk.markup.templates.language import Inner, Templates, Token

_WHOLE = re.compile(rb"\{\{([^{}]*+)\}\}|\{%([^{}]*+)(?<=.%)\}")
_RAW_END = re.compile(rb"\{%-?\s*+endraw(\s*+%\})?")
_SPACES = re.compile(rb"\s*+")
_QUOTED = r"\"[^\"]*+\"|'[^']*+'"
_LITERAL = re.compile(rf"({_QUOTED})(\s*+\|\s*+(?:relative|absolute)_url)?")
_GLOBALS = ("site", "page", "layout", "content", "jekyll", "paginator", "theme")
_BLOCKS = ("capture", "case", "comment", "for", "highlight", "if", "tablerow", "unless")
_BRANCHES = {"else": "if", "elsif": "if", "when": "case"}


class Liquid(Templates):
    name = "Liquid"
    opener = re.compile(rb"\{[{%]")
    built_in = frozenset({"highlight", "link", "post_url", "site.baseurl", "site.url"})

    def __init__(self, paths: Collection[str]) -> None:
        self._paths = paths
        """From the folder in which the site begins."""

    def token_at(self, search: Search, start: int) -> Token:
        source = search.source
        for mark in (b"{{", b"{%"):
            if source.startswith((b'{{ "%s" }}' % mark, b"{{ '%s' }}" % mark), start):
                return Token(start, start + 10, "escape", output=mark)
        whole = _WHOLE.match(source, start)
        if whole is None:
            return Token(start, start + 2, "broken")
        inside = whole[0][2:-2].decode()
        words = inside.removeprefix("-").removesuffix("-").strip()
        token = _output(start, whole.end(), words) if whole[2] is None else _tag(start, whole.end(), words)
        if token.name == "raw":
            return _raw(search, token) if inside.strip() == "raw" else Token(start, start + 2, "broken")
        if token.kind == "broken":
            return evolve(token, end=start + 2)
        # A hyphen makes Liquid drop the white space on that side, which can join two lines.
        while inside.startswith("-") and source[start - 1 : start].isspace():
            start -= 1
        spaces = _SPACES.match(source, token.end) if inside.endswith("-") else None
        return evolve(token, start=start, end=spaces.end() if spaces else token.end)

    def escape_at(self, source: bytes, start: int) -> Edit:
        whole = _WHOLE.match(source, start)
        if whole and not re.search(rb"\n|endraw", whole[0]):
            return Edit(start, whole.end(), b"{%% raw %%}%s{%% endraw %%}" % whole[0])
        return Edit(start, start + 2, b'{{ "%s" }}' % source[start : start + 2])

    def problem(self, call: Token) -> str | None:
        if call.name == "highlight":
            is_valid = re.fullmatch(r'[\w.+#-]+(?>\s+\w+(?:=\w+|="[\d ]+")?)*+', call.arguments, re.ASCII)
            return None if is_valid else "`highlight` takes a language, or the build fails. Use a code fence."
        wanted = call.arguments.strip("/")
        if call.name in ("link", "post_url") and self._paths and wanted not in self._targets[call.name]:
            return f"Jekyll has no file {wanted!r}, so the build fails. Link to one that exists."
        return None

    def inner(self, call: Token, source: bytes) -> Inner:
        # Anywhere but at the margin, kramdown reads the highlighted text as Markdown again.
        begins_line = source[call.start - 1 : call.start] in (b"", b"\n")
        is_at_margin = begins_line and source[call.start + 2] != ord("-")
        return "code" if call.name == "highlight" and is_at_margin else "html"

    @cached_property
    def _targets(self) -> dict[str, set[str]]:
        unpublished = re.compile(r"[_.][^/]*$|_(?:includes|layouts|data)/")
        links = {path for path in self._paths if not unpublished.match(path)}
        names = (path.rpartition(".")[0] for path in self._paths if "_posts/" in path)
        posts = {name.rpartition(mark)[2] for name in names for mark in ("/", "_posts/")}
        return {"link": links, "post_url": posts}


def _output(start: int, end: int, words: str) -> Token:
    if (literal := _LITERAL.fullmatch(words)) and literal[2]:
        return Token(start, end, "escape", output=literal[1][1:-1].encode())
    names = _names(words)
    if not re.match(r"[A-Za-z_]", words):
        return Token(start, end, "broken")
    is_deliberate = names[0].partition(".")[0] in _GLOBALS
    return Token(start, end, "call", "", words, names, is_deliberate=is_deliberate)


def _names(words: str) -> tuple[str, ...]:
    """The variables and filters. One of the page's own variables counts with all its parts."""
    paths = re.findall(r"[A-Za-z_][\w.\[\]-]*+", re.sub(_QUOTED, "", words))
    names = (path.split(".")[: 2 if path.partition(".")[0] in _GLOBALS else 1] for path in paths)
    return tuple(dict.fromkeys(map(".".join, names)))


def _tag(start: int, end: int, words: str) -> Token:
    found = re.fullmatch(r"([A-Za-z_]\w*+)\s*+(.*)", words, re.DOTALL | re.ASCII)
    if found is None:
        return Token(start, end, "broken")
    name, arguments = found.groups()
    prints_html = name.removeprefix("end") not in (*_BLOCKS, *_BRANCHES, *Liquid.built_in, "assign")
    if name.startswith("end"):
        return Token(start, end, "closer", name.removeprefix("end"), prints_html=prints_html)
    needs = (_BRANCHES.get(name, name),)
    return Token(start, end, "call", name, arguments, needs, name in _BLOCKS or None, prints_html=prints_html)


def _raw(search: Search, opener: Token) -> Token:
    end = search.next(_RAW_END, opener.end)
    if end and end[1] and not end[0].startswith(b"{%-"):
        inner = search.source[opener.end : end.start()]
        # An open `{{` would take the brace after the closer for its own end.
        if not (search.source.startswith(b"}", end.end()) and inner.rfind(b"{{") > inner.rfind(b"}")):
            return Token(opener.start, end.end(), "escape", output=inner)
    return Token(opener.start, opener.start + 2, "broken")
