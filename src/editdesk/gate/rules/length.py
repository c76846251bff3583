"""How much prose an article has."""

import re
from collections.abc import Iterator

from editdesk.blog.blog import Blog
from editdesk.gate.rule import Finding, Page, Rule
from editdesk.markup.sightings import OMITTED

_UNSPACED_LANGUAGES = ("ja", "zh", "th")
_CHARACTER = re.compile(rf"[^\s{OMITTED}]")
_WORD = re.compile(rf"[^\W_][^\s{OMITTED}]*+")


def _tell(blog: Blog) -> Iterator[str]:
    site = blog.site
    if unspaced := [language for language in site.languages if language.startswith(_UNSPACED_LANGUAGES)]:
        yield f"In {', '.join(unspaced)} the prose has at least {site.gate.min_chars} characters, code aside."
    if spaced := [language for language in site.languages if language not in unspaced]:
        yield f"In {', '.join(spaced)} the prose has at least {site.gate.min_words} words, code aside."


def _check(page: Page) -> Iterator[Finding]:
    if page.article.language.startswith(_UNSPACED_LANGUAGES):
        pattern = _CHARACTER
        least = page.gate.min_chars
        unit = "characters"
    else:
        pattern = _WORD
        least = page.gate.min_words
        unit = "words"
    text = " ".join(block.text for block in page.reading.document.blocks)
    if least and (count := pattern.subn("", text, least)[1]) < least:
        yield Finding(
            1, f"The prose has {count:,} {unit}; it needs {least:,}. Code and URLs do not count.", ""
        )


RULE = Rule("length", _tell, _check, is_local=False)
