"""From the Markdown that the agent hands back to the file that the blog's generator expects."""

import contextlib
import json
import math
import re
from collections.abc import Callable, Iterator, Mapping
from datetime import datetime
from typing import Any

from attrs import Factory, evolve, frozen

from editdesk.blog.conventions import USUAL, Conventions
from editdesk.blog.form.keys import CATEGORIES, DESCRIPTIONS, LABELS, Key, Keys, is_shared_file
from editdesk.blog.form.stamps import Stamp, Stamper
from editdesk.blog.form.writer import DateText, front_matter_text, with_entry
from editdesk.blog.generators import Generator
from editdesk.blog.layout import Place, filled, has_placeholder
from editdesk.front_matter import TRUTH, Entry, FrontMatter, Kind, read_front_matter
from editdesk.policy.config import Site
from editdesk.redaction import one_line

Stamps = dict[str, dict[str, str]]
"""By language and key, the values that follow the date or the slug. One that differs later is a person's."""
Escape = Callable[[str, bool], str]
"""Takes the text below the front matter, and whether it is fresh from the agent."""


@frozen
class Formed:
    """One article in all its languages."""

    texts: dict[str, str]
    place: Place
    stamps: Stamps = Factory(dict)
    warnings: list[str] = Factory(list)


class Form:
    def __init__(self, site: Site, generator: Generator, conventions: Conventions, escape: Escape) -> None:
        self._site = site
        self._generator = generator
        self._conventions = conventions
        self._escape = escape
        self.keys = Keys(site, generator, conventions)
        self.stamper = Stamper(site, generator, conventions)
        self.format = site.front_matter_format or conventions.format

    def write(
        self, texts: Mapping[str, str], place: Place, now: datetime, *, reviewed: bool = False
    ) -> Formed:
        """A text whose front matter cannot be read stays as it is, for the gate to report.

        In a `reviewed` text any key may be a person's, so only those that steer the build are dropped.
        """
        stamp = self.stamper.stamp(now)
        warnings = [*self.cautions, *stamp.warnings]
        formed = Formed(dict(texts), evolve(place, day=stamp.day), warnings=warnings)
        for language, text in texts.items():
            front = read_front_matter(text)
            here = evolve(formed.place, language=language)
            if front.problem or front.repeated:
                continue
            notes: list[str] = []
            dated = self._stamped(here, stamp, now)
            persons = self._maybe_a_persons(front) if reviewed else {}
            entries = self._entries(front, here, notes, persons) | dated
            order = {key: position for position, key in enumerate(self._conventions.keys or ["title"])}
            ordered = sorted(entries, key=lambda key: order.get(key, len(order)))
            spelled = {self.keys.spelled(key): entries[key] for key in ordered}
            body = self._escape(text[front.length :], not reviewed)
            formed.texts[language] = front_matter_text(spelled, self.format) + body
            formed.stamps[language] = {key: str(entry.value) for key, entry in dated.items()}
            formed.warnings.extend(f"{language}.md: {note}" for note in notes)
        return formed

    def restamp(self, texts: Mapping[str, str], place: Place, stamps: Stamps, now: datetime) -> Formed:
        """For delivery. What is still as editdesk stamped it changes, and what a person added is escaped."""
        fronts = {language: read_front_matter(text) for language, text in texts.items()}
        key = self.stamper.key.lower()
        dates = ((front.text(key), stamps.get(language, {}).get(key)) for language, front in fronts.items())
        by_hand = [written for written, stamped in dates if written and written != stamped]
        stamp = self.stamper.as_written(by_hand[0], now) if by_hand else self.stamper.stamp(now)
        formed = Formed(dict(texts), evolve(place, day=stamp.day), warnings=list(stamp.warnings))
        for language, front in fronts.items():
            # Jekyll and gray-matter see no front matter after a blank line.
            text = texts[language]
            ours = stamps.get(language, {})
            text = (text[: front.length] + self._escape(text[front.length :], False)).lstrip()
            dated = self._stamped(evolve(formed.place, language=language), stamp, now)
            for name, entry in {} if front.problem else dated.items():
                if front.text(name) == ours.get(name) or (name == key and not front.text(key)):
                    text = with_entry(text, self.keys.spelled(name), entry)
            formed.texts[language] = text
        return formed

    @property
    def cautions(self) -> list[str]:
        """Settings that cannot be followed."""
        stamper = self.stamper
        cautions = [
            f"gate.required names `{key}`, which never comes from the agent, so a new article will not "
            "have it. Give it a value in `front_matter`."
            for key in self.keys.unsettled
        ]
        if self._site.date_format not in (None, stamper.format):
            cautions.append(
                f"{self._generator.name.title()} cannot read a date in the format {stamper.wanted_format!r}, "
                f"so it is written as {stamper.format!r}. Set `date_format` to that."
            )
        return cautions

    def _stamped(self, place: Place, stamp: Stamp, now: datetime) -> dict[str, Entry]:
        stamper = self.stamper
        entries = {}
        for key, value in self.keys.fixed.items():
            if isinstance(value, str) and has_placeholder(value):
                entries[key] = self._entry(key, filled(value, place))
        for key, convention in self.keys.dates.items():
            format = self._generator.usable_date_format(
                (convention and convention.date_format) or stamper.format
            )
            text = stamp.text if format == stamper.format else stamper.in_format(now, format).text
            entries[key] = Entry(
                DateText(text), quote=convention.manner.quote if convention else stamper.quote
            )
        if stamper.is_stamped:
            entries[stamper.key.lower()] = Entry(DateText(stamp.text), quote=stamper.quote)
        return entries

    def _entries(
        self, front: FrontMatter, place: Place, notes: list[str], kept: Mapping[str, Any]
    ) -> dict[str, Entry]:
        keys = self.keys
        values = {}
        borrowed = set()
        for name, key in keys.open.items():
            for source in _sources(name, key):
                if (entry := front.get(source)) and (value := accepted(entry, key)) is not None:
                    values[name] = value
                    borrowed.add(source)
                    break
        values = self._generator.completed(values, place.category or "")
        for name, key in keys.open.items():
            if name not in values and (value := self._fallback(name, key, place)) is not None:
                values[name] = value
                if name not in keys.constants:
                    written = one_line(json.dumps(value, ensure_ascii=False), 80)
                    notes.append(f"The agent gave no usable `{key.name}`, so it is {written}.")
        fixed = {name: value for name, value in keys.placed.items() if front.get(name)} | keys.fixed
        values |= {
            name: convention.usual(place.language or "") for name, convention in keys.by_language.items()
        }
        values |= {name: _filled(value, place) for name, value in fixed.items()}
        hiding = self._generator.hiding_key(front)
        values |= {name: value for name, value in kept.items() if name not in values or name == hiding}
        notes += self._dropped(front, values, borrowed)
        return {name: self._entry(name, value) for name, value in values.items()}

    def _maybe_a_persons(self, front: FrontMatter) -> dict[str, Any]:
        """A key that hides the page is among them, so that the gate holds the article."""
        ours = ("slug", "category", "date", self.stamper.key.lower())
        hiding = self._generator.hiding_key(front)
        written = {k.lower(): entry.value for k, entry in front.entries.items() if entry.value is not None}
        return {k: v for k, v in written.items() if k == hiding or not (k in ours or self.keys.steers(k))}

    def _dropped(self, front: FrontMatter, values: Mapping[str, Any], borrowed: set[str]) -> Iterator[str]:
        """The slug, the category and the date are editdesk's own, so losing the agent's is no news."""
        settled = {"slug", "category", self.stamper.key.lower(), *self.keys.dates, *borrowed}
        dropped: dict[str, list[str]] = {}
        for written, entry in front.entries.items():
            if (name := written.lower()) in settled or values.get(name, ...) == entry.value:
                continue
            if self.keys.steers(name) or name in (*self.keys.fixed, *self.keys.by_language):
                cause = "such a key never comes from the agent"
            elif name in self.keys.open or name in self._conventions.keys:
                cause = "the value does not fit the site's other articles"
            else:
                cause = "the site's articles have no such key"
            dropped.setdefault(cause, []).append(f"`{written}`")
        for cause, names in dropped.items():
            yield f"Dropped {one_line(', '.join(names), 300)}: {cause}."

    def _fallback(self, name: str, key: Key, place: Place) -> Any:
        """For a key that the blog's templates may count on. It saves a paid revision."""
        convention = key.convention
        language = place.language or ""
        if convention is None or convention.share < USUAL or name in ("title", *DESCRIPTIONS):
            return None
        if name in LABELS and key.kind == "list":
            return [place.category] if place.category else None
        if name in CATEGORIES and convention.values:
            same = [value for value in convention.values if value.lower() == (place.category or "").lower()]
            category = same[0] if same else convention.commonest_item(language)
            return [category] if key.kind == "list" else category
        is_one_of_few = convention.choices or key.kind == "boolean" or name in self.keys.constants
        return convention.usual(language) if is_one_of_few and not convention.names_files else None

    def _entry(self, name: str, value: Any) -> Entry:
        convention = self._conventions.keys.get(name) or self._conventions.keys.get("title")
        return evolve(convention.manner, value=value) if convention else Entry(value)


def _sources(name: str, key: Key) -> list[str]:
    """The agent's keys that can fill this one: its `description` serves a blog that has `summary`."""
    synonyms = next((group for group in (DESCRIPTIONS, LABELS) if name in group), ())
    return [name, *synonyms] if key.is_asked else [name]


def accepted(entry: Entry, key: Key) -> Any:
    """The agent's value in the type of the blog's key, or None if it cannot be used."""
    # The agent cannot add a picture, so it may only name one that the blog has.
    pictures = key.convention.values if key.convention and key.convention.names_files else None
    if pictures is not None and not all(name in pictures and is_shared_file(name) for name in entry.items):
        return None
    return _as_kind(entry, key.kind or entry.kind) if entry.items and entry.value is not None else None


def _as_kind(entry: Entry, kind: Kind) -> Any:
    """None if the value cannot have that type."""
    text = ", ".join(entry.items)
    value = entry.value
    if kind == "table" or isinstance(value, dict):
        return value if kind == entry.kind else None
    if isinstance(value, list) and any(isinstance(item, dict | list) for item in value):
        return value if kind == "list" else None
    if kind == "list":
        return list(entry.items) if isinstance(value, list) else re.split(r"\s*[,、]\s*", text)
    if kind == "boolean":
        return TRUTH.get(text.lower())
    if kind in ("integer", "number"):
        with contextlib.suppress(ValueError):
            number = float(text)
            if math.isfinite(number) and abs(number) < 1e15 and (kind == "number" or number.is_integer()):
                return int(number) if kind == "integer" else number
        return None
    return text


def _filled(value: Any, place: Place) -> Any:
    if isinstance(value, list):
        return [_filled(item, place) for item in value]
    if isinstance(value, dict):
        return {key: _filled(item, place) for key, item in value.items()}
    return filled(value, place) if isinstance(value, str) else value
