"""Facts about HTML, and one tag read by an HTML parser."""

import functools
import re
from html.parser import HTMLParser


def names(text: str) -> frozenset[str]:
    return frozenset(text.split())


VOID = names("area base br col embed hr img input link meta param source track wbr")
OPTIONAL_END = names("caption colgroup dd dt li option p rp rt tbody td tfoot th thead tr")
PHRASING = names("a abbr b bdi br cite del dfn em i img ins mark q rp rt ruby small span strong sub sup wbr")
"""Every parser reads on through these as if they were not there."""
KNOWN = (
    VOID
    | OPTIONAL_END
    | PHRASING
    | names(
        "acronym address applet article aside audio basefont bdo bgsound big blink blockquote body button "
        "canvas center code data datalist details dialog dir div dl fieldset figcaption figure font footer "
        "form frame frameset h1 h2 h3 h4 h5 h6 head header hgroup html iframe image isindex kbd keygen label "
        "legend listing main map marquee math menu meter nav nobr noembed noframes noscript object ol "
        "optgroup output picture plaintext pre progress s samp script search section select slot strike "
        "style summary svg table template textarea time title tt u ul var video xmp"
    )
)


def _tag_pattern(other_value: bytes) -> re.Pattern[bytes]:
    # No value holds another tag or a backtick, so it does not matter whether a parser saw this tag.
    quoted = b"|".join(rb"%s(?>[^%s<`\0]|<(?![A-Za-z/!?]))*+%s" % (mark, mark, mark) for mark in (b'"', b"'"))
    return re.compile(
        rb"<(?P<closer>/)?(?P<name>[A-Za-z][\w.:-]*+)(?(closer)|"
        rb"(?P<attributes>(?>\s++[A-Za-z_][\w:-]*+(?>\s*+=\s*+(?:%s|%s))?+){0,100}+)\s*+(?P<alone>/)?)\s*+(?<!/\s)>"
        % (quoted, other_value)
    )


HTML_TAG = _tag_pattern(rb"[^\s\"'=<>`\0]++")
"""A tag so regular that Markdown parsers and browsers agree on where it ends."""
JSX_TAG = _tag_pattern(rb"\{[^{}<`\0]*+\}|\{\{[^{}<`\0]*+\}\}")


class _Attributes(HTMLParser):
    found: tuple[tuple[str, str], ...] = ()

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.found = tuple((name, value or "") for name, value in attrs)


@functools.lru_cache(maxsize=256)
def attributes_in(text: str) -> tuple[tuple[str, str], ...]:
    """Names in lower case and values with their character references resolved, as a browser has them."""
    parser = _Attributes()
    parser.feed(f"<a {text} >")
    return parser.found
