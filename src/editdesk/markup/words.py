"""The words of a piece of Markdown, apart from its code and markup, and the facts among them."""

import re
from collections import Counter

from editdesk.links import IN_TEXT

CODE = re.compile(r"(?<!`)(`++).+?(?<!`)\1(?!`)", re.DOTALL)
FIGURE = re.compile(r"[$€£¥]?\d++(?>[.,:/-]\d++)*+(?:[%％]|[十百千万億兆]*+[円倍]?)")
NEGATION = re.compile(
    r"ません|(?<!間違い)(?<![少危])[な無](?:い|かっ|く)|(?<![必まはわ])ず(?![つっ])"
    r"|(?i:n['’]t\b|\b(?:not?|never|cannot|without)\b)"
)
TARGET = re.compile(r"(?<=\])\((?>[^()]|\([^()]*+\))*+\)")
"""What follows the words of a link."""
WORD = re.compile(r"[A-Za-z0-9]++|[^\W_]")
"""A word where there are spaces between words, and a letter where there are none."""
_ADDRESS = re.compile(rf"(?<=\]\()[^()\s]++|{IN_TEXT.pattern}", re.IGNORECASE)
_NAME = re.compile(
    r"(?<![\w-])--?[a-z][\w-]*+"  # An option.
    r"|(?<=[a-z,] )[A-Z][A-Za-z]++|(?<![A-Za-z])[A-Za-z][a-z]*+[A-Z][A-Za-z]*+"
    r"|(?<=[ぁ-ヶ一-龠「（、。])[A-Za-z]++|(?<![A-Za-z])[A-Za-z]++(?= ?[ぁ-ヶ一-龠」）、。])|[ァ-ヶー]{3,}+"
)
_NOT_PROSE = re.compile(
    rf"\\.|{CODE.pattern}|{TARGET.pattern}|\$\$[^$]++\$\$|\{{[^{{}}]*+\}}"
    r"|<(?:code|kbd|samp)\b[^<>]*+>[^<>]*+<[^<>]*+>|<[A-Za-z/!][^<>]*+>"
    r"|https?://[!-)+-~]++(?:(?<=[/=_#-])[^\s*、。）」]++)?",  # An address may go on in Japanese.
    re.DOTALL,
)


def prose_only(text: str) -> str:
    """Of the same length, with `x` in place of code, addresses, tags and escapes, but for their edges."""

    def blanked(found: re.Match[str]) -> str:
        edge = found[0][-1].replace("*", "\\")
        return found[0][0] + "x" * (len(found[0]) - 2) + edge

    return _NOT_PROSE.sub(blanked, text)


def facts_in(text: str, *, in_words: bool = True) -> Counter[str]:
    """Code, addresses, figures, names and negations: what a slip of the pen would make untrue.

    Names and negations are the facts `in_words`.
    """
    found = Counter[str]()
    for pattern in (CODE, _ADDRESS, FIGURE, *[_NAME] * in_words):
        found.update(match[0] for match in pattern.finditer(text))
        text = pattern.sub(" ", text)
    return found + Counter({"a negation": len(NEGATION.findall(text)) * in_words})
