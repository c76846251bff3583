"""A blog that Jekyll builds, as GitHub Pages does."""

import re
from collections.abc import Mapping, Sequence
from datetime import UTC, date, datetime, tzinfo
from functools import cached_property
from typing import ClassVar
from zoneinfo import ZoneInfo

from attrs import evolve

from editdesk.blog.generators import Generator, Values, table, zone_named
from editdesk.front_matter import FrontMatter
from editdesk.markup.dialect import Dialect
from editdesk.markup.templates.liquid import Liquid

_SETTINGS_NAMES = ("_config.yml", "_config.yaml", "_config.toml")
_POST = re.compile(r"(?P<above>(?:.*/)?)_posts/(?:.*/)?\d{4}-\d\d?-\d\d?-(?P<name>[^/]+)\.\w+")
_STYLES = {
    "date": "/:categories/:year/:month/:day/:title:output_ext",
    "pretty": "/:categories/:year/:month/:day/:title/",
    "ordinal": "/:categories/:year/:y_day/:title:output_ext",
    "weekdate": "/:categories/:year/W:week/:short_day/:title:output_ext",
    "none": "/:categories/:title:output_ext",
}
_DATE_TOKENS = {
    "year": "%Y",
    "month": "%m",
    "day": "%d",
    "i_month": "%-m",
    "i_day": "%-d",
    "y_day": "%j",
    "short_year": "%y",
    "short_month": "%b",
    "long_month": "%B",
    "short_day": "%a",
    "week": "%V",
    "hour": "%H",
    "minute": "%M",
    "second": "%S",
}


class Jekyll(Generator):
    priority = 20
    settings_files = r"_config\.(?:ya?ml|toml)"
    steering_keys = Generator.steering_keys | {"render_with_liquid", "excerpt_separator", "pagination", "ext"}
    visible: ClassVar[Mapping[str, bool]] = {"published": True}
    word_lists = ("tags", "categories")
    reads_slug = True
    hides_future = True
    takes_repeated_keys = True

    def evidence(self) -> str | None:
        # Hexo has `_config.yml` and `_posts` as well.
        is_hexo = any(f"{root}scaffolds/post.md" in self.clues.paths for root in self.clues.roots)
        if is_hexo or "source_dir" in self._settings:
            return None
        if any(map(_POST.fullmatch, [self.clues.sample, *(a.file for a in self.clues.articles[:1])])):
            return "the articles are dated files in _posts"
        is_inside = self._settings_file and self.clues.sample.startswith(f"{self._root}_")
        return f"{self._settings_file} is Jekyll's" if is_inside else None

    @cached_property
    def dialect(self) -> Dialect:
        cut = str(self._settings.get("excerpt_separator", "\n\n")).encode()
        liquid = Liquid([path.removeprefix(self._root) for path in self.clues.paths])
        return Dialect("Jekyll", kramdown=True, math=True, excerpt_end=cut, templates=liquid)

    def dialects(self, *, is_mdx: bool, is_new: bool) -> tuple[Dialect, ...]:
        if str(self._settings.get("markdown") or "kramdown").lower() == "kramdown":
            return (self.dialect,)
        # GitHub Pages has CommonMark too, and falls back on kramdown for a name that it does not know.
        return (evolve(self.dialect, kramdown=False, math=False), self.dialect)

    @property
    def zone(self) -> ZoneInfo | None:
        return zone_named(self._settings.get("timezone"))

    @property
    def language(self) -> str | None:
        return self._settings.get("lang") or self._settings.get("locale")

    def reading_zone(self, date_format: str) -> tzinfo:
        # With seconds it is a YAML timestamp, which is in UTC whatever `timezone` says.
        return UTC if "%S" in date_format or "%T" in date_format else self.zone or UTC

    def slug(self, proposed: str, day: date) -> str:
        # Jekyll passes over a post whose name has no date, so the slug brings one if `path` does not.
        lacks_date = "_posts/" in self.clues.sample and not _POST.fullmatch(self.clues.sample)
        if lacks_date and not re.match(r"\d{4}-\d\d-\d\d-.", proposed):
            return f"{day}-{proposed}"[:100]
        return super().slug(proposed, day)

    def necessary_values(self) -> Values:
        has_layout = f"{self._root}_layouts/post.html" in self.clues.paths or "theme" in self._settings
        return {"layout": "post"} if has_layout and "layout" not in self._defaults(self.clues.sample) else {}

    def is_page(self, path: str, folders: Sequence[str]) -> bool:
        is_left_out = re.search(r"(?:^|/)(?:[_.]|node_modules/|vendor/)", path.removeprefix(self._root))
        return path.startswith(self._root) and bool(_POST.fullmatch(path) or not is_left_out)

    def address(self, path: str, front: FrontMatter, moment: datetime | None) -> str | None:
        settings = self._settings
        local = path.removeprefix(self._root)
        defaults = self._defaults(path)
        posts = table(table(settings.get("collections")).get("posts"))
        style = posts.get("permalink") or settings.get("permalink")
        style = _STYLES.get(str(style or "date"), str(style))
        rule = front.text("permalink") or str(defaults.get("permalink") or "")
        if post := _POST.fullmatch(local):
            rule = rule or style
            name = front.text("slug") or post["name"]
            categories = "/".join(dict.fromkeys(_categories(post["above"], front, defaults))).lower()
            tokens = {
                "title": _slugified(name, r"._~!$&'()+,;=@"),
                "slug": _slugified(name).lower(),
                "categories": categories,
                "slugified_categories": _slugified(categories, "/"),
            }
        elif local.startswith("_") and not rule:
            return None  # A collection of the site's own has rules of its own.
        else:
            rule = rule or "/:path" + ("/" if style.endswith("/") else ":output_ext")
            tokens = {"path": local.rpartition(".")[0]}
        if moment and moment.tzinfo:
            moment = moment.astimezone(self.zone or UTC)
        tokens |= {token: moment.strftime(format) for token, format in _DATE_TOKENS.items() if moment}
        tokens |= {"output_ext": ".html", "collection": "posts"}
        url = re.sub(r":([a-z]+(?:_[a-z]+)?)", lambda found: tokens.get(found[1], ""), rule)
        url = re.sub("/+", "/", f"/{settings.get('baseurl') or ''}/{url}")
        return str(settings.get("url") or "").rstrip("/") + re.sub(r"/index(?:\.html|/)$", "/", url)

    @cached_property
    def _settings_file(self) -> str:
        names = (root + name for root in self.clues.roots for name in _SETTINGS_NAMES)
        return next((name for name in names if name in self.clues.texts), "")

    @cached_property
    def _settings(self) -> Values:
        return self.clues.settings(self._settings_file)

    @cached_property
    def _root(self) -> str:
        source = str(self._settings.get("source") or "").strip("./")
        folders = [self._settings_file.rpartition("/")[0], source]
        return "".join(f"{folder}/" for folder in folders if folder)

    def _defaults(self, path: str) -> Values:
        """The front matter that the settings give to this file."""
        values: Values = {}
        kind = "posts" if _POST.fullmatch(path) else "pages"
        rules = self._settings.get("defaults")
        for rule in map(table, rules if isinstance(rules, list) else ()):
            scope = table(rule.get("scope"))
            is_inside = path.startswith(self._root + str(scope.get("path") or "").lstrip("./"))
            if is_inside and scope.get("type") in (None, kind):
                values |= table(rule.get("values"))
        return values


def _categories(folders: str, front: FrontMatter, defaults: Values) -> list[str]:
    names = folders.split("/")
    for key in ("category", "categories"):
        value = front.value(key) or defaults.get(key) or []
        names += value if isinstance(value, list) else str(value).split() if key == "categories" else [value]
    return [str(name) for name in names if name]


def _slugified(text: str, kept: str = "") -> str:
    return re.sub(rf"(?:(?![{re.escape(kept)}a])[\W_])+", "-", text).strip("-")
