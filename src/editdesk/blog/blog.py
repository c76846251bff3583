"""A blog as its repository shows it: the generator, the articles, their form and their addresses."""

import asyncio
import re
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from functools import cached_property
from pathlib import PurePosixPath
from typing import Protocol
from urllib.parse import unquote

from attrs import evolve

from editdesk.blog.addresses import AddressPatterns, learn_addresses, local_part, origin_of
from editdesk.blog.article import Article
from editdesk.blog.conventions import Conventions
from editdesk.blog.form.keys import CATEGORIES
from editdesk.blog.form.new_article import Form, Formed
from editdesk.blog.generators import (
    MARKDOWN_SUFFIXES,
    Clues,
    Generator,
    choose_generator,
    is_settings_file,
)
from editdesk.blog.layout import Layout, Place, filled, generalised
from editdesk.front_matter import Entry, FrontMatter
from editdesk.links import comparable
from editdesk.markup.dialect import Dialect
from editdesk.markup.escapes import escaped
from editdesk.markup.lists import Lists
from editdesk.markup.reading import Reading
from editdesk.policy.config import Site

_PROBE_TIME = datetime(2031, 11, 23, 12)
_PROBE = Place("probeslug", None, "probecategory", _PROBE_TIME.date())
"""A made-up article, whose address shows the pattern of all addresses."""


class Files(Protocol):
    """A repository's files: a branch of our clone, or a folder on disk."""

    async def paths(self) -> list[str]: ...
    async def read(self, paths: Sequence[str]) -> Mapping[str, bytes | OSError]: ...
    async def recently_added(self) -> list[str]: ...
    async def unmerged(self, is_article: Callable[[str], object]) -> dict[str, bytes]: ...


class Blog:
    def __init__(
        self,
        site: Site,
        articles: Sequence[Article] = (),
        generator: Generator | None = None,
        pages: Sequence[Article] = (),
        recently_added: Sequence[str] = (),
    ) -> None:
        self.site = site
        self.layout = Layout(site.path, site.languages)
        self.articles = articles
        """The files that fit `path`, on the site's branch or on one that waits to be merged."""
        self.pages = pages
        """The other pages, without their text. They are not checked, but their titles and addresses count."""
        clues = Clues(self.layout.path(_PROBE), articles)
        self.generator = generator or choose_generator(site.generator, clues)
        self._recently_added = recently_added

    @cached_property
    def conventions(self) -> Conventions:
        published = [article for article in self.articles if article.published]
        return Conventions(self.site, self.generator, published, self._recently_added)

    @cached_property
    def form(self) -> Form:
        return Form(self.site, self.generator, self.conventions, self.escaped)

    def dialects(self, article: Article | None = None) -> tuple[Dialect, ...]:
        """For a new article, unless one is given."""
        is_new = not (article and article.published)
        is_mdx = (is_new and self.site.writes_mdx) or bool(article and article.file.endswith(".mdx"))
        dialects = self.generator.dialects(is_mdx=is_mdx, is_new=is_new)
        # Until a site says where its articles go or what builds them, they may end up as MDX.
        if not self.site.model_fields_set & {"path", "generator"} and dialects == (Dialect(),):
            return (Dialect(runs_code=True),)
        return dialects

    def readings(self, article: Article) -> list[Reading]:
        first_line = article.text.count("\n", 0, article.front.length) + 1
        return [Reading(article.body, first_line, dialect) for dialect in self.dialects(article)]

    def escaped(self, body: str, is_literal: bool, earlier: Article | None = None) -> str:
        """`earlier` is the version that the text revises, whose escapes the agent has seen and kept."""
        if self.site.gate.severity.get("unsupported-syntax") == "off":
            return body
        dialect = self.dialects(earlier)[0]
        lists = Lists(self.site.gate, dialect)
        return escaped(body, dialect, lists, is_literal=is_literal, has_escapes=earlier is not None)

    def new_articles(self, formed: Formed) -> list[Article]:
        return [
            Article(f"{language}.md", text, language, evolve(formed.place, language=language))
            for language, text in formed.texts.items()
        ]

    @cached_property
    def address_layouts(self) -> dict[str, Layout]:
        """`gate.url` for each language, or for all under the key ''."""
        return {key: Layout(local_part(url), self.site.languages) for key, url in self._urls.items()}

    @property
    def knows_its_host(self) -> bool:
        language = self.site.languages[0]
        by_generator = self._probe(language) if self._generator_knows_addresses else None
        return bool(origin_of(by_generator or self._address_patterns.get(language, "")))

    def is_own(self, address: str) -> bool:
        return origin_of(address) in self._origins

    @cached_property
    def roots(self) -> tuple[str, ...]:
        """How the blog's own addresses begin, after their scheme. Zenn's writers share one host."""
        known = [*self._address_patterns.values(), *map(self.address, self.conventions.articles[:1])]
        parts = [whole.split("/")[2:] for address in known if (whole := comparable(address or ""))]
        return tuple({"/".join([*part[: 2 if part[0] == "zenn.dev" else 1], ""]) for part in parts})

    def may_serve(self, path: str) -> bool:
        """Whether a section, a list of tags or a file that is no article could be at this address."""
        return path.lower().strip("/") in self._other_addresses

    def address(self, article: Article) -> str | None:
        """None if it is not known, or if the page is not built."""
        if self.generator.hiding_key(article.front):
            return None
        pattern = self._address_patterns.get(article.language) if article.place else None
        if self._generator_knows_addresses or not pattern:
            has_file = article.published or article.on_branch
            path = self.layout.path(article.place) if article.place and not has_file else article.file
            if address := self.generator.address(path, article.front, self.conventions.moment(article)):
                return address
        return filled(pattern, self.conventions.dated_place(article)) if pattern else None

    def page_at(self, address: str) -> Article | None:
        return self._by_address.get(unquote(local_part(address)))

    def owner_of(self, place: Place) -> str | None:
        """The file that a new article in this place would replace, hide or share an address with."""
        for language in self.site.languages:
            here = evolve(place, language=language)
            path = PurePosixPath(self.layout.path(here).lower())
            # A page bundle in the folder of a section would hide the section's pages.
            is_bundle = place.slug.lower() in path.parent.name and place.slug.lower() not in path.name
            if owner := self._by_path.get(str(path.parent if is_bundle else path)):
                return owner
            pattern = self._address_patterns.get(language)
            if pattern and (page := self.page_at(filled(pattern, here))):
                return page.file
        return None

    @cached_property
    def learned_addresses(self) -> AddressPatterns | None:
        by_generator = {language: self._probe(language) for language in self.site.languages}
        if None in by_generator.values():
            return learn_addresses(self.layout, self.conventions, self.generator.clues.paths)
        patterns = {language: p for language, p in by_generator.items() if p and "{slug}" in p}
        evidence = f"{self.generator.name.title()}'s rules, with the repository's settings"
        return AddressPatterns(patterns, evidence) if patterns else None

    @property
    def _urls(self) -> Mapping[str, str]:
        url = self.site.gate.url
        return {"": url} if isinstance(url, str) else url

    @cached_property
    def _origins(self) -> set[str]:
        return {"", *map(origin_of, self._urls.values())}

    @cached_property
    def _address_patterns(self) -> Mapping[str, str]:
        if url := self.site.gate.url:
            return dict.fromkeys(self.site.languages, url) if isinstance(url, str) else url
        return self.learned_addresses.by_language if self.learned_addresses else {}

    @cached_property
    def _generator_knows_addresses(self) -> bool:
        """If `gate.url` says otherwise, the site is deployed in a way that its repository does not show."""
        return all(
            local_part(filled(self._probe(language) or "", place)) == local_part(filled(pattern, place))
            for language, pattern in self._address_patterns.items()
            for place in [evolve(_PROBE, language=language)]
        )

    def _probe(self, language: str) -> str | None:
        place = evolve(_PROBE, language=language)
        entries = {"title": Entry("probe title", "probe title")}
        keys = self.form.keys
        categories = {name: ["{category}"] for name in CATEGORIES if name in keys.asked}
        for key, value in (categories | keys.fixed).items():
            values = value if isinstance(value, list) else [value]
            items = [filled(item, place) for item in values if isinstance(item, str)]
            entries[key] = Entry(items if isinstance(value, list) else "".join(items), tuple(items))
        address = self.generator.address(self.layout.path(place), FrontMatter(entries), _PROBE_TIME)
        pattern = generalised(address, place) if address else None
        # Part of the probe is left in a pattern that has no placeholder for it, such as a month's name.
        leftovers = ("probe", "/31/", "/nov", "/Nov", "/327/")
        return "" if pattern and any(part in pattern for part in leftovers) else pattern

    @cached_property
    def _by_address(self) -> dict[str, Article]:
        found: dict[str, Article] = {}
        for page in [*self.pages, *self.articles]:
            if not page.on_branch and (address := self.address(page)):
                known = [*page.front.items("aliases"), *page.front.items("redirect_from"), address]
                found |= {unquote(local_part(one)): page for one in known}
        return found

    @cached_property
    def _other_addresses(self) -> set[str]:
        """Each file and folder outside `path`, as seen from each folder above it."""
        articles = {article.file for article in self.articles}
        found = {
            "tags",
            "categories",
            "archive",
            "archives",
            "feed",
            "rss",
            "index.xml",
            "feed.xml",
            "sitemap.xml",
        }
        for parts in (path.lower().split("/") for path in self.generator.clues.paths - articles):
            tails = ["/".join(parts[start:]) for start in range(len(parts))]
            found.update(tails)
            if parts[-1].endswith((*MARKDOWN_SUFFIXES, ".html", ".astro", ".jsx", ".tsx")):
                found.update(parts[:2], (re.sub(r"(?:/_?index|/page)?\.[^/]+$", "", tail) for tail in tails))
        return found | {folder.rpartition("/")[2].lower() for folder in self.layout.folders}

    @cached_property
    def _by_path(self) -> dict[str, str]:
        """Each file, and each folder with a file in it. Some file systems ignore letter case."""
        found: dict[str, str] = {}
        for path in self.generator.clues.paths:
            name = path.lower()
            while name and name not in found:
                found[name], name = path, name.rpartition("/")[0]
        return found


async def read_blog(site: Site, files: Files) -> Blog:
    layout = Layout(site.path, site.languages)
    paths = await files.paths()
    places = {path: place for path in paths if (place := layout.place(path))}
    contents = await files.read([*places, *filter(is_settings_file, paths)])
    articles = [Article.from_bytes(path, contents[path], places[path], published=True) for path in places]
    clues = clues_of(layout.path(evolve(_PROBE, language=site.languages[0])), articles, paths, contents)
    generator = await asyncio.to_thread(choose_generator, site.generator, clues)
    for path, content in (await files.unmerged(layout.place)).items():
        waiting = Article.from_bytes(path, content, layout.place(path), published=False)
        articles.append(evolve(waiting, on_branch=True))
    folders = layout.folders
    unplaced = (path for path in paths if path.endswith(MARKDOWN_SUFFIXES) and path not in places)
    others = await files.read([path for path in unplaced if generator.is_page(path, folders)])
    recently_added = await files.recently_added()

    def study() -> Blog:
        pages = (Article.from_bytes(path, content, None, published=True) for path, content in others.items())
        headed = [evolve(page, text=page.text[: page.front.length]) for page in pages if page.front.entries]
        blog = Blog(site, articles, generator, headed, recently_added)
        _ = blog.form.keys.open  # This reads all the front matter, which must not hold up other sites.
        return blog

    return await asyncio.to_thread(study)


def clues_of(
    sample: str, articles: Sequence[Article], paths: Sequence[str], contents: Mapping[str, bytes | OSError]
) -> Clues:
    texts = {
        path: data.decode("utf-8-sig", "replace")
        for path, data in contents.items()
        if isinstance(data, bytes) and is_settings_file(path)
    }
    return Clues(sample, articles, frozenset(paths), texts)
