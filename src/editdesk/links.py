"""Web addresses: finding them in any text, and telling whether two are the same to a browser."""

import re
from urllib.parse import quote, unquote_to_bytes

from ada_url import normalize_url

IN_TEXT = re.compile(
    r"""https?://(?:(?!\]\(|(?<![/=])https?:)[^\s<>"`\\\x00-\x1f\ufffc、。，「」『』（）【】«»“”…]){1,2000}""",
    re.IGNORECASE,
)
_IN_MARKDOWN = re.compile(r"\]\(\s*+(?:<([^<>\n]{1,2000})>|((?>(?:\\.|[^\s()]|\([^\s()]*+\)){1,2000})))")
_NEXT_WORD = re.compile(r"を|(?<=[!-~])[はにでとのがかへもや]|\|")
"""A particle, since Japanese has no space after an address, or the edge of a table's cell."""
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
    *origin, rest = parsed.removesuffix("?").split("/", 3)
    pieces = (
        piece.upper() if index % 2 else quote(unquote_to_bytes(piece), safe="&+/;=?")
        for index, piece in enumerate(_DELIMITER.split(rest))
    )
    return "/".join([*origin, "".join(pieces)])


def spellings(found: str) -> list[str]:
    """What an address in running text may be, the likeliest first, since nothing marks where it ends."""
    depth = 0
    for bracket in re.finditer(r"[][()]", found):
        if (depth := depth + (1 if bracket[0] in "([" else -1)) < 0:
            found = found[: bracket.start()]
            break
    before_a_word = _NEXT_WORD.split(found, maxsplit=1)[0]
    in_ascii = re.sub(r"(?<=[A-Za-z0-9])[^!-~].*", "", before_a_word)
    trimmed = (spelling.rstrip(_ENDS_A_SENTENCE) for spelling in (before_a_word, found, in_ascii))
    return list(dict.fromkeys([*trimmed, found]))


def addresses_in(text: str) -> set[str]:
    """Each as `comparable` gives it. The text may be prose, Markdown, HTML or JSON."""
    for escape, character in _ESCAPES.items():
        text = text.replace(escape, character)
    written = {spelling for found in set(IN_TEXT.findall(text)) for spelling in spellings(found)}
    written |= {re.sub(r"\\(\W)", r"\1", "".join(found)) for found in _IN_MARKDOWN.findall(text)}
    return set(filter(None, map(comparable, written)))
