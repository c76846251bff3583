"""Finds a quotation in a page, whatever the Markdown, white space, punctuation and width of either."""

import html
import re
import unicodedata
from functools import cached_property

from editdesk.links import IN_TEXT

_SHORTEST = 8
"""In bytes of its words, so that a Japanese letter counts for three. Less would be found on any page."""
_TARGET = re.compile(r"\]\((?>[^()\n]++|\([^()\n]*+\))*+\)")
_INLINE_TAG = re.compile(r"</?(?:a|b|i|u|em|strong|code|span|mark)(?:\s[^<>]*+)?>")
_OTHER_TAG = re.compile(r"</?(?:br|p|div|li|t[dhr]|su[bp]|img)(?:[\s/][^<>]*+)?>")
_MARGIN = re.compile(r"\n[ \t]*+>[ \t>]*+")
_ENTITY = re.compile(r"&#?\w{1,30};")
_PRODUCT = re.compile(r"\*(?<=\d\*)(?=\d)")
_THOUSANDS = re.compile(r",(?<=\d,)(?=\d{3}(?!\d))")
_UNSEEN = "*`\\\u00ad\u200b\u200c\u200d\u2060\ufeff"
# A figure is one token, so `5` is not found in `25` or `2.5`.
_FIGURE = r"\d++(?>[.,]\d++)*+"
_TOKEN = re.compile(
    rf"[a-zß-öø-ԯ]++|{_FIGURE}|[^\W\d\0-ԯ]++|[%$€£¥≤≥]|-(?<![\w%)-]-){_FIGURE}|[<>](?= ?\d)|\x02\d++"
)
_UNSPACED = "\u0530"
"""From this letter on come the scripts in which a space or a line break may fall anywhere."""
_IDLE_SPACE = re.compile(r" (?<=[^\0-ԯ€≤≥] )(?=[^\0-ԯ€≤≥])")
_OMISSIONS = (re.compile(r"\s…\s"), re.compile(r"…+|\.{3,}|（中略）"))
"""The first is what verify is asked to write. The page may have an ellipsis of its own."""
_FOOTNOTE_MARK = re.compile(r"\[\\?[\[^]\d{1,3}\\?\]|\[\d{1,3}\\?\](?!\()")
_NUMBERING = re.compile(r"\[\\?[\[^]?(\d{1,3})\\?\]|\n[ \t>]*+(\d{1,3})[.)](?= )")
"""Footnote marks and the numbers of a list, which a reader leaves out of a quotation."""


def wording(text: str) -> str:
    """The words and figures alone. Spaces stand around each, so that no part of one passes for it."""
    return _joined(f" {' '.join(_TOKEN.findall(_THOUSANDS.sub('', _unmarked(text).casefold())))} ")


def as_read(quotation: str) -> str:
    """Without the figures that are no part of what it says: those of addresses and footnote marks."""
    return " ".join(IN_TEXT.sub(" ", _unmarked(_FOOTNOTE_MARK.sub(" ]", quotation))).split())


def _unmarked(text: str) -> str:
    text = _TARGET.sub("]", text)
    text = _OTHER_TAG.sub(" ", _INLINE_TAG.sub("", _MARGIN.sub("\n", f"\n{text}")))
    text = _ENTITY.sub(lambda found: html.unescape(found[0]), text)
    text = _PRODUCT.sub(" ", unicodedata.normalize("NFKC", text))
    for character in _UNSEEN:
        text = text.replace(character, "")
    return text.replace("−", "-")


def is_long_enough(quotation: str) -> bool:
    return len(wording(quotation).replace(" ", "").encode()) >= _SHORTEST


def parts_of(quotation: str) -> list[str]:
    return _OMISSIONS[0].split(quotation)


class Searchable:
    """A page, which is prepared only if something is looked for in it."""

    def __init__(self, text: str) -> None:
        self._text = text

    def has(self, quotation: str) -> bool:
        """A quotation may join several places with an ellipsis. Each of them must be there."""
        for omission in _OMISSIONS:
            parts = [part for part in omission.split(quotation) if wording(part).strip()]
            if len(parts) > 1 and all(is_long_enough(part) and self._has(part) for part in parts):
                return True
        return self._has(quotation)

    def _has(self, quotation: str) -> bool:
        if not (words := wording(quotation)).strip():
            return False
        # A page's text often runs two elements together, as in `RegisterAugust 25`.
        may_join = words[1] >= _UNSPACED or quotation.lstrip()[0].isupper()
        words = words[may_join : len(words) - (words[-2] >= _UNSPACED)]
        return any(words in form for form in self._forms)

    @cached_property
    def _forms(self) -> list[str]:
        """With its numbering, and without."""
        marked = wording(_NUMBERING.sub(" \x02\\1\\2]", self._text))
        if "\x02" not in marked:
            return [marked]
        return [marked.replace("\x02", ""), _joined(re.sub(r"\x02\d+ ", "", marked))]


def _joined(words: str) -> str:
    return words if words.isascii() else _IDLE_SPACE.sub("", words)
