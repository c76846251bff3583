"""The language that a part of a path names, or that a text is written in."""

import re
from collections.abc import Iterable

_CODES = "ar bg ca cs da de el en es fa fi fr he hi hu id it ja ko nb nl no pl pt ro ru sv th tr uk vi zh"
_OTHER_NAMES = {"jp": "ja", "cn": "zh", "kr": "ko", "english": "en", "japanese": "ja"}
_SCRIPTS = {"ja": "[ぁ-んァ-ン]", "ko": "[가-힣]", "zh": "[一-鿿]", "th": "[ก-๛]"}
_LEAST_SHARE = 0.03


def language_named(text: str) -> str | None:
    found = re.fullmatch(r"([a-z]{2})(?:[-_]([A-Za-z]{2}|[Hh]an[st]))?", _OTHER_NAMES.get(text, text))
    if found is None or found[1] not in _CODES.split():
        return None
    return "-".join(filter(None, found.groups()))


def language_by_script(texts: Iterable[str]) -> str | None:
    """None for a script that many languages share."""
    sample = "".join(text[:3000] for text in texts)
    counts = ((language, len(re.findall(script, sample))) for language, script in _SCRIPTS.items())
    return next((language for language, count in counts if count > _LEAST_SHARE * len(sample)), None)
