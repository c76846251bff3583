"""The front-matter keys of a new article, and who gives each its value: editdesk, the agent, or nobody."""

import re
from functools import cached_property
from typing import Any

from attrs import frozen

from editdesk.blog.conventions import USUAL, Convention, Conventions
from editdesk.blog.generators import Generator, Values
from editdesk.blog.layout import Layout
from editdesk.front_matter import Kind
from editdesk.policy.config import Site

DESCRIPTIONS = ("description", "summary", "excerpt", "subtitle", "spoiler", "abstract")
LABELS = ("tags", "topics", "keywords", "tag")
CATEGORIES = ("category", "categories")
TEXTS = ("title", *DESCRIPTIONS, *LABELS, *CATEGORIES)
"""The keys that hold words for the reader."""
_ON_A_NEW_BLOG: dict[str, Kind] = {"description": "string", "tags": "list"}
_LEAST_FOR_A_CONSTANT = 3
_COMMON = 0.5


@frozen
class Key:
    """One that the agent may write."""

    name: str
    kind: Kind | None
    """None keeps the type that the agent gave."""
    convention: Convention | None
    is_asked: bool


class Keys:
    """Every dictionary here goes by the key in lower case."""

    def __init__(self, site: Site, generator: Generator, conventions: Conventions) -> None:
        self._site = site
        self._generator = generator
        self._conventions = conventions
        self._types = {key.lower(): kind for key, kind in site.front_matter_types.items()}
        self._date_key = conventions.date_key.lower()
        self._demanded = self._configured("required")
        """The keys that the site's own `gate.required` names, and not those of the default."""
        self._is_new_blog = not (conventions.articles or generator.closed_keys)
        self._has_category_folders = Layout(site.path, site.languages).has("category")

    def spelled(self, key: str) -> str:
        site = self._site
        convention = self._conventions.keys.get(key)
        named = [self._conventions.date_key, *site.front_matter, *site.front_matter_types]
        if convention:
            named.append(convention.key)
        named += [*site.gate.required, *site.gate.values, *site.gate.shared]
        return next((name for name in named if name.lower() == key), key)

    def steers(self, key: str) -> bool:
        return key in self._generator.steering_keys and key != self._date_key

    @cached_property
    def fixed(self) -> Values:
        """What editdesk sets. A text may hold placeholders."""
        listed = {key.lower(): values[0] for key, values in self._site.gate.values.items() if values}
        fixed: Values = {key: value for key, value in listed.items() if self.steers(key)}
        named = {*listed, *self._demanded}
        fixed |= {key: value for key, value in self._generator.visible.items() if key in named}
        fixed |= {key: value for key, value in self.placed.items() if self._is_common(key)}
        fixed |= self._generator.necessary_values()
        fixed |= {k: value for k, value in self.constants.items() if self.steers(k) or _varies(value)}
        return fixed | {key.lower(): value for key, value in self._site.front_matter.items()}

    @cached_property
    def placed(self) -> Values:
        """The keys that repeat the proposal's slug or category."""
        used = [key for key in ("slug", "category") if key in self._conventions.keys or self._is_named(key)]
        placed = {k: f"{{{k}}}" for k in used if k == "slug" or not self._is_label(k)}
        return {key: [value] if self._kind(key) == "list" else value for key, value in placed.items()}

    @cached_property
    def constants(self) -> Values:
        """The values that the recent files agree on."""
        constants = {}
        for key, convention in self._conventions.keys.items():
            value, count = self._conventions.commonest_value(key)
            if (
                value is not None
                and convention.kind != "date"
                and self._is_constant(key, convention, value, count)
            ):
                constants[key] = self._generator.visible.get(key, value)
        return constants

    @cached_property
    def by_language(self) -> dict[str, Convention]:
        """Keys with one value for each language, such as an author's name. editdesk sets them too."""
        return {
            key: convention
            for key, convention in self._conventions.keys.items()
            if convention.share >= USUAL and convention.kind == "string" and convention.follows_language
            if not (key in self.constants or self._is_content(key) or key in self._generator.address_keys)
        }

    @cached_property
    def dates(self) -> dict[str, Convention | None]:
        """Further dates that every article has, such as that of the last change. They are stamped too."""
        keys = self._conventions.keys
        required = [key.lower() for key in self._site.gate.required]
        return {
            key: keys.get(key)
            for key in dict.fromkeys([*keys, *required])
            if self._kind(key) == "date"
            and (key in required or keys[key].share >= USUAL)
            and key not in (self._date_key, *self.fixed)
            and not re.search("expir|unpublish", key)
        }

    @cached_property
    def open(self) -> dict[str, Key]:
        """What the agent may write."""
        gate = self._site.gate
        conventions = self._conventions
        generator = self._generator
        on_a_new_blog = _ON_A_NEW_BLOG if self._is_new_blog else {}
        named = [*self._demanded, *map(str.lower, gate.values), *self._configured("shared")]
        candidates = ["title", *conventions.keys, *self._types, *generator.kinds, *on_a_new_blog, *named]
        found = {}
        for key in candidates:
            kind = self._kind(key) or on_a_new_blog.get(key)
            convention = conventions.keys.get(key)
            is_ours = key in (*self.fixed, *self.placed, *self.by_language, self._date_key)
            if is_ours or self.steers(key) or kind == "date" or (key == "category" and not convention):
                continue
            is_wanted = not convention or (
                convention.share >= _COMMON and not convention.names_files and kind != "table"
            )
            is_asked = is_wanted or key in ("title", *generator.kinds, *map(str.lower, gate.required))
            found[key] = Key(self.spelled(key), "string" if key == "title" else kind, convention, is_asked)
        return found

    @cached_property
    def asked(self) -> dict[str, Key]:
        """Of those, what the agent is asked for."""
        return {name: key for name, key in self.open.items() if key.is_asked}

    @cached_property
    def required(self) -> list[str]:
        """For a new article. A key that nobody writes is left out, since no revision could supply it."""
        settled = {*self.open, *self.fixed, *self.by_language, *self.dates, self._date_key}
        return [key for key in self._site.gate.required if key.lower() in settled]

    @property
    def unsettled(self) -> list[str]:
        """Those that were left out. The default's `description` does not count: not every blog has one."""
        return [k for k in self._site.gate.required if k.lower() in self._demanded and k not in self.required]

    def follows_path(self, key: str) -> bool:
        """Whether `slug` or `category` in the front matter is the one in the path."""
        return key not in self.open and self.fixed.get(key) in (None, self.placed.get(key))

    def _is_constant(self, key: str, convention: Convention, value: Any, count: int) -> bool:
        share = count / len(self._conventions.recent)
        if key in self._generator.visible:
            return convention.share >= _COMMON and convention.kind == "boolean"
        if key in self._generator.address_keys:
            return share > _COMMON and "{slug}" in str(value)
        if self.steers(key):
            # One article alone shows which template a post has, but not that its weight is the rule.
            is_template = key in ("layout", "template", "type")
            is_shown = is_template or len({article.slug for article in self._conventions.recent}) > 1
            is_personal = convention.kind == "list" or re.search("alias|redirect|canonical|menu", key)
            return share > _COMMON and is_shown and not is_personal
        # A picture that lies beside an article, or is named after it, will not be there for a new one.
        if convention.names_files and (_varies(value) or not all(map(is_shared_file, convention.values))):
            return False
        return count >= _LEAST_FOR_A_CONSTANT and share >= USUAL and not self._is_content(key)

    def _is_content(self, key: str) -> bool:
        return key in (*TEXTS, "series", *self._generator.kinds)

    def _kind(self, key: str) -> Kind | None:
        convention = self._conventions.keys.get(key)
        if key == (self._site.updated_key or "").lower():
            return "date"
        return (
            self._types.get(key)
            or self._generator.kinds.get(key)
            or (convention.kind if convention else None)
        )

    def _configured(self, setting: str) -> list[str]:
        gate = self._site.gate
        return [key.lower() for key in getattr(gate, setting)] if setting in gate.model_fields_set else []

    def _is_named(self, key: str) -> bool:
        return self._is_new_blog or key in self._types or key in self._demanded

    def _is_common(self, key: str) -> bool:
        convention = self._conventions.keys.get(key)
        return convention is None or convention.share >= _COMMON or key in self._demanded

    def _is_label(self, key: str) -> bool:
        """Whether the key is a label for readers, which differs by language or from the folder's name."""
        convention = self._conventions.keys.get(key)
        if convention is None or len(convention.uses) < _LEAST_FOR_A_CONSTANT:
            return False
        if not self._has_category_folders:
            return convention.is_translated
        same = sum(bool(a.place and a.place.category in entry.items) for a, _, entry in convention.uses)
        return same * 2 <= len(convention.uses)


def is_shared_file(name: str) -> bool:
    """Whether every article can reach a file by this name."""
    return name.startswith(("/", "https://", "http://", "../", "@", "~/"))


def _varies(value: Any) -> bool:
    return isinstance(value, str) and ("{slug}" in value or value == "{lang}")
