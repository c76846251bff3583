"""Keys. This rule reads code and front matter too, since that is where they leak."""

import re
from collections.abc import Iterator

from editdesk.gate.leeway import Leeway, Spot
from editdesk.gate.rule import Finding, Page, Rule
from editdesk.redaction import SECRET

_PLACEHOLDER = re.compile(
    r"(?i)example|placeholder|redacted|replace|your[-_]?(?:\w*key|api|token|secret)|x{8}"
)
_COUNTING = re.compile(r"(?i)(?!sk-ant-).*?(?:123456789|abcdefghij)")
"""Any other key that counts up is made up. One of the kind that editdesk holds gets no such trust."""
# The lines of a key have 64 characters. Headers, quotes or `\n` may come before the first.
_KEY_LINE = re.compile(r"-----(?:[^-]|-(?!----)){0,200}?[A-Za-z0-9+/]{48}", re.DOTALL)


def _check(page: Page) -> Iterator[Finding]:
    text = page.article.text
    line = 1
    position = 0
    for found in SECRET.finditer(text):
        if found[0].startswith("-----"):
            is_real = bool(_KEY_LINE.match(text, text.index("-----", found.start() + 5)))
        else:
            is_placeholder = _PLACEHOLDER.search(found[0][:200]) or _COUNTING.match(found[0][:200])
            is_real = not is_placeholder and len(set(found[0][-16:])) > 2
        if is_real:
            line, position = line + text.count("\n", position, found.start()), found.start()
            yield Finding(line, "This looks like a real key. Use a placeholder such as YOUR_API_KEY.")


def _leeway(spot: Spot) -> Iterator[Leeway]:
    def allows(old: str, new: str) -> bool:
        return bool(re.fullmatch(r"(?:-----BEGIN[A-Z ]+-----\s*)?[!-~]{1,80}\s*", new))

    return (Leeway(*found.span(), allows) for found in spot.matches(SECRET))


_TOLD = "Nothing looks like a real key; write placeholders such as YOUR_API_KEY."
RULE = Rule("secret", _TOLD, _check, leeway=_leeway, repair="Replace only the stand-in.")
