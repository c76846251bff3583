"""Long sentences, and a fingerprint by which one is known again in another article's source."""

import re
from collections.abc import Iterator

LONG_ENOUGH = 30
# It starts with one set of characters, which lets the search skip all others.
_SENTENCE_END = re.compile(
    r"[。！？.!?\n](?:(?<=[。！？])|(?<=[.!?])(?=\s)|(?<=\n)(?=[ \t]*+(?:[-*+>#|\n]|\d++\.)))"
)
_MARKUP = re.compile(r"\]\([^()]*+\)|[*_`\[\]>#]")


def long_sentences(text: str) -> Iterator[tuple[int, str]]:
    """Offset and text of each."""
    start = 0
    for end in _SENTENCE_END.finditer(text + "\n\n"):
        if end.end() - start >= LONG_ENOUGH:
            sentence = text[start : end.end()]
            yield start + len(sentence) - len(sentence.lstrip()), sentence.strip()
        start = end.end()


def fingerprint(sentence: str) -> int:
    text = "".join(sentence.split())
    return hash(_MARKUP.sub("", text).lstrip("-+0123456789."))
