"""A blog that Hugo builds."""

import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime, tzinfo
from functools import cached_property
from pathlib import PurePosixPath
from typing import ClassVar
from zoneinfo import ZoneInfo

from editdesk.blog.form.dates import RFC_3339, format_of
from editdesk.blog.generators import Generator, KeyProblem, Values, table, zone_named
from editdesk.front_matter import FrontMatter
from editdesk.markup.dialect import Dialect
from editdesk.markup.templates.shortcodes import TEMPLATE_FILE, Shortcodes

_SUFFIXES = ("toml", "yaml", "yml", "json")
_MAIN_NAMES = ("hugo", "config", "config/_default/hugo", "config/_default/config")
_MAIN_FILES = [f"{name}.{suffix}" for name in _MAIN_NAMES for suffix in _SUFFIXES]
_LONGEST_FOLDER_NAME = 255
_OWN_FOLDERS = ("archetypes/", "layouts/", "themes/")
# Hugo gives the year 1 to a date in any other form, such as one with minutes and no seconds.
_READABLE_DATE = re.compile(
    r"(?:%Y-%m-%d|%F)(?:[T ](?:%H:%M:(?:%S|00)|%T)(?:\.0+)?(?: ?%:?z|Z|[+-][\d:]+)?)?|%d %b %Y"
)
_DATE_TOKENS = {
    "year": "%Y",
    "month": "%m",
    "day": "%d",
    "monthname": "%B",
    "weekdayname": "%A",
    "2006": "%Y",
    "06": "%y",
    "01": "%m",
    "02": "%d",
    "1": "%-m",
    "2": "%-d",
    "yearday": "%-j",
}


class Hugo(Generator):
    priority = 30
    settings_files = (
        r"(?:hugo|config|config/_default/(?:permalinks|languages(?:\.[\w-]+)?))\.(?:toml|ya?ml|json)"
        rf"|config/_default/markup\.(?:toml|ya?ml|json)|{TEMPLATE_FILE}"
    )
    steering_keys = Generator.steering_keys | {"type", "kind", "lang", "build", "_build", "cascade", "sites"}
    steering_keys |= {"headless", "markup", "menus", "outputs", "resources", "translationkey"}
    steering_keys |= {"publishdate", "pubdate", "expirydate", "unpublishdate"}
    address_keys = (*Generator.address_keys, "translationkey")
    visible: ClassVar[Mapping[str, bool]] = {"draft": False, "headless": False}
    ignores_key_case = True
    reads_slug = True
    hides_future = True

    def evidence(self) -> str | None:
        clues = self.clues
        if self._main_file:
            return f"{self._main_file} is Hugo's"
        is_zola = any("base_url" in clues.settings(f"{root}config.toml") for root in clues.roots)
        in_toml = sum(article.front.format == "toml" for article in clues.articles)
        return "the front matter is TOML" if in_toml * 2 > len(clues.articles) and not is_zola else None

    @cached_property
    def dialect(self) -> Dialect:
        goldmark = table(table(self._settings.get("markup")).get("goldmark"))
        drops_html = self._main_file and not table(goldmark.get("renderer")).get("unsafe")
        return Dialect(
            "Hugo",
            math=bool(table(table(goldmark.get("extensions")).get("passthrough")).get("enable")),
            attribute_lists=True,
            html="dropped" if drops_html else "kept",
            templates=Shortcodes(self.clues.paths, self.clues.texts),
        )

    @property
    def zone(self) -> ZoneInfo | None:
        return zone_named(self._settings_of(self._default_language).get("timezone"))

    @property
    def language(self) -> str | None:
        usual = "en" if self._languages else self._settings.get("languagecode")
        return self._settings.get("defaultcontentlanguage") or usual

    def reading_zone(self, date_format: str) -> tzinfo:
        return self.zone or UTC

    def usable_date_format(self, wanted: str) -> str:
        return wanted if _READABLE_DATE.fullmatch(wanted) else RFC_3339

    def reads_date(self, text: str) -> bool:
        is_padded = not re.search(r"[-T ]\d\b", text)
        return is_padded and bool(_READABLE_DATE.fullmatch(format_of(text) or ""))

    def necessary_values(self) -> Values:
        # Without a slug, Hugo would fill `:slug` with the title.
        rules = [settings.get("permalinks") for settings in (self._settings, *self._languages.values())]
        return {"slug": "{slug}"} if re.search(r":slug\b", str(rules)) else {}

    def findings(self, front: FrontMatter) -> Iterator[KeyProblem]:
        for key in ("tags", "categories", "series"):
            for item in front.items(key):
                if ".." in item.split("/") or len(item.encode()) > _LONGEST_FOLDER_NAME:
                    cause = f"Hugo makes a folder for each of `{key}`, and cannot for {item[:50]!r}."
                    yield key, f"{cause} Change it."

    def is_page(self, path: str, folders: Sequence[str]) -> bool:
        return self._located(path) is not None

    def address(self, path: str, front: FrontMatter, moment: datetime | None) -> str | None:
        if (located := self._located(path)) is None:
            return None
        language, parts = located
        settings = self._settings_of(language)
        in_subfolder = language != self._default_language or settings.get("defaultcontentlanguageinsubdir")
        prefix = f"/{language}" if in_subfolder and "baseurl" not in self._languages.get(language, {}) else ""
        base = str(settings.get("baseurl") or "").rstrip("/")
        if url := front.text("url"):
            return base + ("" if url.startswith("/") else f"{prefix}/") + url
        local = re.sub(r"[^\w./+~@-]", "", re.sub(r"\s+", "-", _permalink(parts, front, moment, settings)))
        local = re.sub("/+", "/", f"/{local}" if settings.get("disablepathtolower") else f"/{local.lower()}")
        if not local.endswith(".html"):
            local = local.rstrip("/") + (".html" if settings.get("uglyurls") is True else "/")
        return base + prefix + local

    @cached_property
    def _main_file(self) -> str | None:
        clues = self.clues
        for root, name in itertools.product(clues.roots, _MAIN_FILES):
            if root + name not in clues.texts:
                continue
            # Other programs have a `config.toml` too. Zola's, which is the most alike, has `base_url`.
            keys = clues.settings(root + name).keys()
            folders = tuple(root + own for own in _OWN_FOLDERS)
            is_in_content = clues.sample.startswith(f"{root}content/")
            has_folders = is_in_content and any(path.startswith(folders) for path in clues.paths)
            is_hugos = not name.startswith("config.") or keys & {"baseurl", "languagecode"} or has_folders
            if is_hugos and "base_url" not in keys:
                return root + name
        return None

    @cached_property
    def _root(self) -> str:
        if self._main_file:
            return re.sub(r"(?:config/_default/)?[^/]+$", "", self._main_file)
        sample = self.clues.sample
        return next((root for root in self.clues.roots if sample.startswith(f"{root}content/")), "")

    @cached_property
    def _settings(self) -> Values:
        settings: Values = {}
        for name in reversed(_MAIN_FILES):
            settings |= self.clues.settings(self._root + name)
        for key, suffix in itertools.product(("languages", "markup", "permalinks"), _SUFFIXES):
            if own_file := self.clues.settings(f"{self._root}config/_default/{key}.{suffix}"):
                settings[key] = own_file
        language_file = rf"{re.escape(self._root)}config/_default/languages\.([\w-]+)\.\w+"
        for path in self.clues.texts:
            if found := re.fullmatch(language_file, path):
                languages = table(settings.get("languages"))
                settings["languages"] = languages | {found[1]: self.clues.settings(path)}
        return settings

    @cached_property
    def _languages(self) -> dict[str, Values]:
        return {code: table(settings) for code, settings in table(self._settings.get("languages")).items()}

    @property
    def _default_language(self) -> str:
        return str(self._settings.get("defaultcontentlanguage") or "en").lower()

    def _settings_of(self, language: str) -> Values:
        return self._settings | self._languages.get(language, {})

    def _located(self, path: str) -> tuple[str, list[str]] | None:
        """The file's language, and its folders and name below the content folder."""
        folders = {
            code: f"{self._root}{PurePosixPath(str(self._settings_of(code).get('contentdir') or 'content'))}/"
            for code in (self._default_language, *self._languages)
        }
        holding = (code for code in folders if path.startswith(folders[code]))
        language = max(holding, key=lambda code: len(folders[code]), default=None)
        if language is None:
            return None
        *parents, name = path.removeprefix(folders[language]).rpartition(".")[0].split("/")
        stem, _, code = name.rpartition(".")
        has_code = stem and code.lower() in folders
        return (code.lower(), [*parents, stem]) if has_code else (language, [*parents, name])


def _permalink(parts: list[str], front: FrontMatter, moment: datetime | None, settings: Values) -> str:
    if parts[-1] == "_index" or parts == ["index"]:
        return "/".join(parts[:-1])
    *folders, name = parts[:-1] if parts[-1] == "index" else parts
    slug = front.text("slug")
    title = front.text("title")
    section = next(iter(folders), "")
    if ":filename" in str(settings.get("frontmatter")) and re.match(r"\d{4}-\d\d-\d\d.", name):
        slug = slug or name[10:].strip(" -_")
    rules = table(settings.get("permalinks"))
    rule = (rules | table(rules.get("page"))).get(section.lower() or "/")
    if not isinstance(rule, str):
        return "/".join([*folders, slug or name])
    tokens = {
        "section": section,
        "sections": "/".join(folders),
        "title": title,
        "slug": slug or title,
        "filename": name,
        "contentbasename": name,
        "slugorfilename": slug or name,
        "slugorcontentbasename": slug or name,
    }
    tokens |= {token: moment.strftime(format) for token, format in _DATE_TOKENS.items() if moment}
    return re.sub(r":([a-z0-9]+)", lambda found: tokens.get(found[1], ""), rule)
