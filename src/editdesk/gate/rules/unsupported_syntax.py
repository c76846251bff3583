"""Markup that the site has not listed, or that its generator cannot build."""

import re
from collections import Counter
from collections.abc import Iterator

from editdesk.blog.blog import Blog
from editdesk.blog.form.keys import TEXTS
from editdesk.gate.leeway import Leeway, Spot
from editdesk.gate.rule import Finding, Page, Rule
from editdesk.markup.lists import Lists
from editdesk.markup.mdx.javascript import EXPRESSIONS
from editdesk.markup.pieces import markup_spans, without_markup
from editdesk.markup.search import first_on_each_line
from editdesk.markup.sightings import MarkupFinding, Sighting
from editdesk.markup.values import in_data, texts_in
from editdesk.markup.words import CODE, FIGURE, NEGATION, WORD
from editdesk.redaction import one_line

# Control characters, and those that turn the direction of the text around.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202d\u202e\ud800-\udfff\ufffe\uffff]")
_MOST_NEW_WORDS = 5
"""Enough to label a link that takes the place of an embed."""
_NOUNS = {
    "elements": "HTML element",
    "attributes": "attribute",
    "schemes": "URL scheme",
    "components": "component, shortcode or tag",
    "imports": "import",
}


def _tell(blog: Blog) -> Iterator[str]:
    gate = blog.site.gate
    yield "The text is plain Markdown with no HTML, scripts, imports or templates. Links are [text](address)."
    yield "Code is written as the reader should see it. editdesk adds the escapes that the blog needs."
    yield "A code fence has a blank line before it, in a list too, and only a language after its backticks."
    if gate.components:
        yield f"Only these components, shortcodes or tags exist: {one_line(', '.join(gate.components), 300)}."
    if not gate.tables:
        yield "No tables."


def _check(page: Page) -> Iterator[Finding]:
    for line, found in first_on_each_line(_UNPRINTABLE, page.article.text, 1):
        yield Finding(line, _unprintable(found))
    yield from _in_front_matter(page)
    for reading in page.readings:
        lists = Lists(page.gate, reading.dialect)
        for line, sighting in reading.sightings:
            if message := _message(sighting, lists):
                yield Finding(line, message)
    if not page.gate.tables:
        for offset, _ in page.reading.document.tables:
            yield Finding(page.reading.line(offset), "The site does not render tables. Use a list.")


def _in_front_matter(page: Page) -> Iterator[Finding]:
    """A theme may put any value on the page as it is. Those that editdesk sets are the owner's."""
    keys = page.blog.form.keys
    lists = Lists(page.gate, page.reading.dialect)
    for key, entry in page.article.front.entries.items():
        own = keys.fixed.get(key.lower()), keys.constants.get(key.lower())
        if entry.value not in own:
            sightings = in_data(entry.value, is_text=key.lower() in TEXTS)
            messages = [_message(sighting, lists) for sighting in sightings]
            messages += map(_unprintable, filter(None, map(_UNPRINTABLE.search, texts_in(entry.value))))
            for message in dict.fromkeys(filter(None, messages)):
                yield Finding(page.article.line_of(key), f"In `{key}`: {message}")


def _message(sighting: Sighting, lists: Lists) -> str | None:
    if isinstance(sighting, MarkupFinding):
        return sighting.message
    if lists.allow(sighting):
        return None
    if sighting.name == EXPRESSIONS:
        return "MDX runs what stands in braces at build time. Write it as code, or escape it as \\{."
    what = f"The {_NOUNS[sighting.list]} `{one_line(sighting.name[:200], 60)}`"
    return f"{what} is not in the site's `gate.{sighting.list}`. Take it out, or write it as code."


def _unprintable(found: re.Match[str]) -> str:
    return f"The control character U+{ord(found[0]):04X} would reach the reader. Take it out."


def _leeway(spot: Spot) -> Iterator[Leeway]:
    """From the first piece of markup to the last. A table or a code block may have to change as a whole."""
    text = spot.text
    spans = [
        *markup_spans(text),
        *(found.span() for found in re.finditer(rf"[$`\\\[\]]|{_UNPRINTABLE.pattern}", text)),
    ]
    if not spans or re.search(r"\||```|~~~", text):
        spans = [(0, len(text))]
    start, end = min(spans)[0], max(end for _, end in spans)
    yield Leeway(len(text[:start].rstrip(" ")), len(text) - len(text[end:].lstrip(" ")), _keeps_the_words)


def _keeps_the_words(old: str, new: str) -> bool:
    """They keep their order too, unless they were in a table."""
    kept, had, has = (WORD.findall(text) for text in (without_markup(old), old, new))
    remaining = iter(has)
    are_kept = Counter(kept) <= Counter(has) if "|" in old else all(word in remaining for word in kept)
    figures = [set(FIGURE.findall(re.sub(r"(?m)^\s*\d+[.)] |&#\d+;", "", text))) for text in (old, new)]
    code = (WORD.findall(found[0]) for found in CODE.finditer(new))
    is_negated = len(set(NEGATION.findall(new))) > len(set(NEGATION.findall(old)))
    new_words = set(has) - set(had)
    is_extended = len(new_words) > _MOST_NEW_WORDS or not figures[1] <= figures[0]
    return are_kept and not (is_extended or is_negated or any(new_words & set(words[1:]) for words in code))


_REPAIR = "Change only the markup. Every word that a reader sees stays."
RULE = Rule("unsupported-syntax", _tell, _check, leeway=_leeway, repair=_REPAIR)
