"""Web addresses: finding them in any text, and telling whether two are the same to a browser."""

import re
from collections.abc import Set
from urllib.parse import quote, unquote_to_bytes

from ada_url import normalize_url

IN_TEXT = re.compile(
    r"""https?://(?:(?!\]\(|[,;|]https?:)[^\s<>"`\\\x00-\x1f\ufffc、。，「」『』（）【】«»“”…]){1,2000}""",
    re.IGNORECASE,
)
_ESCAPES = {"\\/": "/", "\\u0026": "&", "&amp;": "&"}
_DELIMITER = re.compile(r"(%(?:2[356BF]|3[BDF]))", re.IGNORECASE)
"""An escaped `#%&+/;=?`, which does not mean what the character itself does."""
_ENDS_A_SENTENCE = ".,;:!?*_~'"


def comparable(address: str) -> str | None:
    """As the URL Standard parses it, without its fragment and with one spelling for each escape.

    None unless it is a whole address on the web.
    """
    try:
        parsed = normalize_url(re.sub(r"^\s*[/\\]{2}", "https://", address)).partition("#")[0]
    except ValueError:
        return None
    if not parsed.startswith(("http://", "https://")):
        return None
    pieces = _DELIMITER.split(parsed.removesuffix("?"))
    return "".join(
        piece.upper() if index % 2 else quote(unquote_to_bytes(piece), safe="&+/;=?:@[]")
        for index, piece in enumerate(pieces)
    )


def spellings(found: str) -> list[str]:
    """What an address in running text may be, the likeliest first, since nothing marks where it ends."""
    depth = 0
    for bracket in re.finditer(r"[][()]", found):
        if (depth := depth + (1 if bracket[0] in "([" else -1)) < 0:
            found = found[: bracket.start()]
            break
    # Japanese has no space between an address and the next word.
    in_ascii = re.sub(r"[^!-~].*", "", found)
    return list(dict.fromkeys([found.rstrip(_ENDS_A_SENTENCE), found, in_ascii.rstrip(_ENDS_A_SENTENCE)]))


def addresses_in(text: str, besides: Set[str] = frozenset()) -> set[str]:
    """Each as `comparable` gives it. The text may be prose, Markdown, HTML or JSON."""
    for escape, character in _ESCAPES.items():
        text = text.replace(escape, character)
    each = (set(filter(None, map(comparable, spellings(found)))) for found in set(IN_TEXT.findall(text)))
    return set().union(*(addresses for addresses in each if addresses.isdisjoint(besides)))
