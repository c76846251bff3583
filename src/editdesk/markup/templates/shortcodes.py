"""Hugo's shortcodes."""

import re
from collections.abc import Collection, Mapping
from functools import cached_property

from editdesk.markup.search import Search
from editdesk.markup.sightings import Edit
from editdesk.markup.templates.language import Inner, Templates, Token

NOTHING = b"{{% x.inline %}}{{% /x.inline %}}"
"""An empty inline shortcode. It prints nothing, whether or not the site has turned such shortcodes on.

Hugo's usual escape needs a closing mark, so this splits an opening mark that has none.
"""
TEMPLATE_FILE = r"layouts/_?shortcodes/(.+?)(?:\.[\w-]+)?\.(?:html|md)"

_WORD = rb"[\w\x80-\xff.-]++"
_QUOTED = rb'"(?>[^"\\\n]|\\.)*+"|`[^`]*+`'
_NAMED = rb"%s\s*+=\s*+(?:%s|[^\s\"`{}]++(?=\s))" % (_WORD, _QUOTED)
_CALL = re.compile(
    rb"\{\{(?:(?P<angle><)|%%)\s*+(?P<closer>/\s*+)?(?P<name>\w(?>[\w.-]|/(?=\w))*+)"
    rb"(?P<arguments>(?>\s++%s){1,50}+|(?>\s++(?:%s|%s)){0,50}+)\s*+(?P<alone>/\s*+)?(?(angle)>|%%)\}\}"
    % (_NAMED, _QUOTED, _WORD)
)
_ON_ONE_LINE = re.compile(rb"\{\{(?:(<)|%)((?:[^{}\n*]|\*(?!/)){2,500}?)(?(1)>|%)\}\}")
_COMMENT_ENDS = {b"<": re.compile(rb"\*/>\}\}"), b"%": re.compile(rb"\*/%\}\}")}
_HIGHLIGHTING = re.compile(
    r"(?i)[\w+#.-]++ ?(?>(?:linenos=(?:true|false|table|inline)|linenostart=\d++|hl_lines=[\d -]++"
    r"|(?:style|hl_inline|noclasses|anchorlinenos|lineanchors)=[\w-]++)[, ]*+)*+"
)
_OPENING_MARK = re.compile(rb"\{\{[<%]")
_SUMMARY_MARK = b"<!--more-->"
_SUMMARY = re.compile(_SUMMARY_MARK)
_COLON = re.compile(rb"\s*+:")
_WITHOUT_INNER = ("figure", "gist", "instagram", "param", "ref", "relref", "tweet", "vimeo", "x", "youtube")


class Shortcodes(Templates):
    name = "Hugo"
    # Hugo cuts the text at its first summary mark, even in code.
    opener = re.compile(rb"\{\{[<%]|<!--more-->|HAHAHUGO(?=SHORTCODE)")
    built_in = frozenset({"highlight", "ref", "relref"})

    def __init__(self, paths: Collection[str], texts: Mapping[str, str]) -> None:
        self._paths = paths
        # The site's own templates come last, since they replace the theme's.
        ordered = sorted(texts, key=lambda path: "themes/" not in path)
        self._templates = {
            found[1]: texts[path] for path in ordered if (found := re.search(f"{TEMPLATE_FILE}$", path))
        }

    def token_at(self, search: Search, start: int) -> Token:
        source = search.source
        if source.startswith(NOTHING, start):
            return Token(start, start + len(NOTHING), "escape", output=b"")
        if source.startswith(_SUMMARY_MARK, start):
            if search.start_of(_SUMMARY, 0) < start:
                return Token(start, start + len(_SUMMARY_MARK), "escape", output=_SUMMARY_MARK)
            # In a list or a quote the cut loses text, and a colon after it makes the mark a list's term.
            line = source[max(0, start - 5000) : start].rpartition(b"\n")[2]
            end = start + len(_SUMMARY_MARK)
            name = _SUMMARY_MARK.decode()
            if not (re.match(rb"[\s>|:#]|[-*+]\s|\d++[.)]\s|\[\^", line) or _COLON.match(source, end)):
                return Token(start, end, "call", name, output=_SUMMARY_MARK, prints_html=True)
        if source.startswith((b"{{</*", b"{{%/*"), start):
            close = search.next(_COMMENT_ENDS[source[start + 2 : start + 3]], start + 5)
            if close and close.start() > start + 6:
                output = source[start : start + 3] + source[start + 5 : close.start()] + close[0][2:]
                return Token(start, close.end(), "escape", output=output)
        call = _CALL.match(source, start)
        if call is None or (call["closer"] and (call["arguments"] or call["alone"])):
            return Token(start, start + 3, "broken")
        name, arguments = call["name"].decode(), call["arguments"].decode()
        prints_html = not call["angle"] and name not in self.built_in
        if call["closer"]:
            return Token(start, call.end(), "closer", name, prints_html=prints_html)
        has_closer = not call["alone"] and self._closes(name)
        return Token(start, call.end(), "call", name, arguments, (name,), has_closer, prints_html=prints_html)

    def escape_at(self, source: bytes, start: int) -> Edit:
        if whole := _ON_ONE_LINE.match(source, start):
            return Edit(start, whole.end(), b"%s/*%s*/%s" % (whole[0][:3], whole[2], whole[0][-3:]))
        return Edit(start, start + 2, source[start : start + 2] + NOTHING)

    def problem(self, call: Token) -> str | None:
        words = call.arguments.replace('"', " ").replace("`", " ").split()
        if call.name in self._templates or call.name not in self.built_in:
            return None
        if not words:
            return f"`{call.name}` needs an argument, or the build fails."
        if call.name == "highlight":
            is_valid = _HIGHLIGHTING.fullmatch(" ".join(words))
            return None if is_valid else "`highlight` takes a language and Hugo's options. Use a code fence."
        target = " ".join(words[1:2] if words[0] == "path=" else words).partition("#")[0]
        names_a_page = target.strip("/") or "#" in target
        if self._paths and names_a_page and _page_name(target) not in self._page_names:
            return f"Hugo has no page {target!r}, so the build fails. Link to one that exists."
        return None

    def inner(self, call: Token, source: bytes) -> Inner:
        if call.name == "highlight":
            return "code"
        template = self._templates.get(call.name, "")
        return "markdown" if re.search("markdownify|RenderString", template) else "html"

    def runs_again(self, call: Token) -> re.Pattern[bytes] | None:
        is_unknown = call.name not in (*self._templates, "highlight")
        return _OPENING_MARK if is_unknown or self.inner(call, b"") == "markdown" else None

    def _closes(self, name: str) -> bool | None:
        if name in self._templates:
            return ".Inner" in self._templates[name]
        return {"highlight": True, **dict.fromkeys(_WITHOUT_INNER, False)}.get(name)

    @cached_property
    def _page_names(self) -> set[str]:
        """Hugo takes a page's whole path, or its end if that is a path from a folder above."""
        suffixes = (".md", ".markdown", ".html")
        pages = (path.partition("content")[2] for path in self._paths if path.endswith(suffixes))
        names = [_page_name(path.partition("/")[2]).split("/") for path in pages]
        runs = (
            (parts, start, end) for parts in names for end in range(len(parts) + 1) for start in range(end)
        )
        return {"/".join(parts[start:end]) for parts, start, end in runs}


def _page_name(path: str) -> str:
    return re.sub(r"^(?>\.*+/)++|(?:/_?index)?(?:\.[a-z-]++){0,2}/?$", "", path.lower()[:500])
