"""Patterns such as `content/{lang}/{category}/{slug}.mdx`, for paths and addresses, in both directions."""

import contextlib
import re
from collections.abc import Mapping, Sequence
from datetime import date

from attrs import field, frozen

_FIELD = re.compile(r"\{(lang|category|slug|date|year|month|day)\}")
_DATE_FORMATS = {"date": "%Y-%m-%d", "year": "%Y", "month": "%m", "day": "%d"}
_DATE_PATTERNS = ("{date}", "{year}/{month}/{day}", "{year}{month}{day}", "{year}/{month}", "{year}")
_NOT_ARTICLES = re.compile(r"(?:^|/)(?:_index|readme)\.[^/]+$", re.IGNORECASE)


@frozen
class Place:
    slug: str
    language: str | None = None
    category: str | None = None
    day: date | None = field(default=None, eq=False)


class Layout:
    """One pattern for all languages, or a table with one for each."""

    def __init__(self, patterns: str | Mapping[str, str], languages: Sequence[str]) -> None:
        if isinstance(patterns, str):
            self.patterns = dict.fromkeys(languages, patterns)
            owners = [(languages[0] if len(languages) == 1 else None, patterns)]
        else:
            self.patterns = dict(patterns)
            # The longest goes first, or `{slug}.md` would match `tea.ja.md`.
            owners = sorted(patterns.items(), key=lambda pair: -len(_FIELD.sub("", pair[1])))
        self._expressions = [(language, _expression(pattern, languages)) for language, pattern in owners]

    @property
    def folders(self) -> list[str]:
        """For each language, the folder that all its articles are in."""
        known = (pattern.replace("{lang}", language) for language, pattern in self.patterns.items())
        return sorted({_FIELD.split(pattern)[0].rpartition("/")[0] for pattern in known})

    def has(self, name: str) -> bool:
        return any(f"{{{name}}}" in pattern for pattern in self.patterns.values())

    def path(self, place: Place) -> str:
        return filled(self.patterns.get(place.language or "") or next(iter(self.patterns.values())), place)

    def place(self, path: str, *, anywhere: bool = False) -> Place | None:
        """`anywhere` lets the path start above the repository's root."""
        if _NOT_ARTICLES.search(path):
            return None
        for language, expression in self._expressions:
            if found := re.search(("(?:^|/)" if anywhere else r"\A") + expression + r"\Z", path):
                fields = found.groupdict()
                return Place(
                    fields["slug"], fields.get("lang", language), fields.get("category"), _day(fields)
                )
        return None


def filled(pattern: str, place: Place) -> str:
    fields = {"lang": place.language, "category": place.category, "slug": place.slug}
    day = place.day or date.today()

    def value(found: re.Match[str]) -> str:
        return (fields[found[1]] or "") if found[1] in fields else day.strftime(_DATE_FORMATS[found[1]])

    return _FIELD.sub(value, pattern)


def generalised(text: str, place: Place) -> str:
    """The pattern that gives `text` for this place, such as `/blog/{year}/{slug}` for `/blog/2026/tea`."""
    if text == place.language:
        return "{lang}"
    before, slug, after = text.rpartition(place.slug)
    if not slug or before[-1:].isalnum() or after[:1].isalnum() or " " in text:
        return text
    if place.day:
        for pattern in _DATE_PATTERNS:
            before = re.sub(rf"(?<![0-9A-Za-z]){filled(pattern, place)}(?![0-9A-Za-z])", pattern, before)
    names = {place.category: "{category}", place.language: "{lang}"}
    return "/".join(names.get(part, part) for part in before.split("/")) + "{slug}" + after


def has_placeholder(text: str) -> bool:
    return bool(_FIELD.search(text))


def _expression(pattern: str, languages: Sequence[str]) -> str:
    choices = {
        "lang": "|".join(map(re.escape, languages)),
        "category": "[^/]+",
        "slug": "[^/]+",
        "date": r"\d{4}-\d\d?-\d\d?",
        "year": r"\d{4}",
        "month": r"\d\d?",
        "day": r"\d\d?",
    }
    expression = ""
    for position, part in enumerate(_FIELD.split(pattern)):
        if position % 2 == 0:
            expression += re.escape(part)
        else:
            expression += f"(?P={part})" if f"<{part}>" in expression else f"(?P<{part}>{choices[part]})"
    return expression


def _day(fields: Mapping[str, str]) -> date | None:
    with contextlib.suppress(KeyError, ValueError):
        names = ("year", "month", "day")
        parts = fields["date"].split("-") if "date" in fields else [fields[name] for name in names]
        return date(*map(int, parts))
    return None
