"""What is particular to each kind of blog. Every module here holds one subclass of `Generator`, named after
it. The module's name is the value of `generator` in sites.toml, and `GENERATORS` lists them.
"""

import functools
import importlib
import json
import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from datetime import date, datetime, tzinfo
from functools import cached_property
from pathlib import PurePosixPath
from typing import Any, ClassVar
from zoneinfo import ZoneInfo

import yaml
from attrs import Factory, frozen

from editdesk.blog.article import Article
from editdesk.front_matter import TRUTH, FrontMatter, Kind
from editdesk.markup.dialect import Dialect
from editdesk.policy.values import GENERATORS

MARKDOWN_SUFFIXES = (".md", ".mdx", ".markdown", ".mdown", ".mkd")
KeyProblem = tuple[str, str]
"""A key of the front matter, and what is wrong with it."""
Values = dict[str, Any]
"""By key: a table of settings, or front matter."""

_PLAIN_COMPILER = r'"(?:remark-parse|remark-html|markdown-it|marked)"'
_MDX_COMPILER = r"mdx|astro|content-?(?:layer|collections)|docusaurus|fumadocs|gatsby|nextra|velite"


@frozen
class Clues:
    """What a generator may look at."""

    sample: str
    """The path that a new article would get."""
    articles: Sequence[Article] = ()
    paths: frozenset[str] = frozenset()
    """Every file in the repository."""
    texts: Mapping[str, str] = Factory(dict)
    """The files that some generator's `settings_files` matches."""

    @property
    def roots(self) -> list[str]:
        """The folders in which the site could begin, nearest first. Each is empty or ends in a slash."""
        return [f"{folder}/".removeprefix("./") for folder in PurePosixPath(self.sample).parents]

    @property
    def package(self) -> str:
        return self.texts.get("package.json", "")

    def settings(self, path: str) -> Values:
        """A settings file with its keys in lower case. A missing or broken one is empty."""
        readers = {".toml": tomllib.loads, ".json": json.loads}
        try:
            loaded = readers.get(PurePosixPath(path).suffix, yaml.safe_load)(self.texts.get(path, ""))
        except (ValueError, yaml.YAMLError, RecursionError):
            return {}
        return table(loaded)


class Generator:
    """The defaults suit a blog whose own code decides what becomes of a Markdown file."""

    priority = 0
    """If several generators recognise a blog, the highest wins."""
    settings_files = "(?!)"
    """A regular expression for the names of the files that this generator reads."""
    steering_keys = frozenset(
        re.split(
            r"\s+",
            "alias aliases url permalink path slug route canonical canonicalurl canonical_url redirect "
            "redirects redirect_from redirect_to layout template draft published hidden unlisted private "
            "noindex robots sitemap weight order pin pinned sticky menu head script scripts css js setup "
            "id guid uuid abbrlink disqus_identifier dsq_thread_id wordpress_id wordpress_url blogger_id",
        )
    )
    """Keys that steer the build or identify a page, in lower case. They never come from the agent."""
    address_keys: tuple[str, ...] = ("url", "permalink", "path", "route", "slug", "id", "guid")
    """Steering keys whose value no two articles may share."""
    visible: ClassVar[Mapping[str, bool]] = {"draft": False, "published": True}
    """The value that each of these keys must have if the page is to be built."""
    kinds: ClassVar[Mapping[str, Kind]] = {}
    """Keys that the agent writes on every blog of this kind."""
    hints: ClassVar[Mapping[str, str]] = {}
    """What the agent is told about a key."""
    word_lists: tuple[str, ...] = ()
    """Keys whose text the generator splits at spaces into a list."""
    closed_keys = False
    """Whether the generator accepts only keys that it knows, so that a new blog starts with no others."""
    date_key = "date"
    needs_date = True
    takes_repeated_keys = False
    ignores_key_case = False
    reads_slug = False
    """Whether a `slug` key may give a page another address than its file name would."""
    hides_future = False
    """Whether the build leaves out a page with a future date. Such a build also reads RFC 3339."""
    fixed_path: str | None = None
    """The one pattern of paths that this generator allows."""

    def __init__(self, clues: Clues) -> None:
        self.clues = clues

    @property
    def name(self) -> str:
        return type(self).__module__.rpartition(".")[2]

    def evidence(self) -> str | None:
        """Why the blog is of this kind, or None if it is not."""
        raise NotImplementedError

    @cached_property
    def dialect(self) -> Dialect:
        return Dialect()

    def dialects(self, *, is_mdx: bool, is_new: bool) -> tuple[Dialect, ...]:
        """The ways in which a text may be read. It must pass in each, and the first gives the escapes."""
        if not is_mdx:
            return (self.dialect,)
        package = self.clues.package
        mdx = Dialect("MDX", jsx=True, runs_code=True, math="remark-math" in package)
        if not re.search(_PLAIN_COMPILER, package) or re.search(_MDX_COMPILER, package):
            return (mdx,)
        # Such a blog compiles its .mdx files as Markdown. A new one must still be what its name says.
        plain = Dialect(math=mdx.math)
        return (mdx, plain) if is_new else (plain,)

    @property
    def zone(self) -> ZoneInfo | None:
        """The time zone that the generator's own settings name."""
        return None

    @property
    def language(self) -> str | None:
        """The main language that the generator's own settings name."""
        return None

    def reading_zone(self, date_format: str) -> tzinfo | None:
        """The zone in which the build reads a date that has no offset."""
        return self.zone

    def usable_date_format(self, wanted: str) -> str:
        return wanted

    def reads_date(self, text: str) -> bool:
        return True

    def slug(self, proposed: str, day: date) -> str:
        """A slug that works, so that no turn is paid for to get one."""
        return f"{proposed}-article" if proposed.lower() in ("index", "readme") else proposed

    def path_problem(self, path: str) -> str | None:
        """Why the generator would build no page from a file at `path`, and the fix."""
        return None

    def necessary_values(self) -> Values:
        """Front matter that a new page needs, if neither sites.toml nor the other articles say otherwise."""
        return {}

    def completed(self, values: Values, category: str) -> Values:
        """The agent's values, with a fix where the generator would refuse them."""
        return values

    def findings(self, front: FrontMatter) -> Iterator[KeyProblem]:
        """One for each value that the generator would refuse."""
        return iter(())

    def hiding_key(self, front: FrontMatter) -> str | None:
        wrong = (key for key in self.visible if TRUTH.get(front.text(key).lower()) is (not self.visible[key]))
        return next(wrong, None)

    def is_page(self, path: str, folders: Sequence[str]) -> bool:
        """Whether a Markdown file that does not fit `path` becomes a page as well."""
        return any(folder and path.startswith(f"{folder}/") for folder in folders)

    def address(self, path: str, front: FrontMatter, moment: datetime | None) -> str | None:
        """Where the page is served, or None if only the blog's own code knows."""
        return None


@functools.cache
def generators() -> dict[str, type[Generator]]:
    return {name: getattr(importlib.import_module(f"{__name__}.{name}"), name.title()) for name in GENERATORS}


def choose_generator(name: str | None, clues: Clues) -> Generator:
    if name:
        return generators()[name](clues)
    candidates = (kind(clues) for kind in sorted(generators().values(), key=lambda kind: -kind.priority))
    return next(generator for generator in candidates if generator.evidence())


def is_settings_file(path: str) -> bool:
    return bool(_settings_files().search(path))


def table(value: Any) -> Values:
    """A table of someone else's settings, with its keys in lower case. Anything else is an empty table."""
    return {str(key).lower(): item for key, item in value.items()} if isinstance(value, dict) else {}


def zone_named(name: Any) -> ZoneInfo | None:
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, TypeError, OSError):
        return None


@functools.cache
def _settings_files() -> re.Pattern[str]:
    return re.compile(f"(?:^|/)(?:{'|'.join(kind.settings_files for kind in generators().values())})$")
