"""A site's articles, indexed from the files themselves: published, drafted and held."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from editdesk.articles.article import Article
from editdesk.articles.blog import Blog
from editdesk.articles.layout import Place
from editdesk.articles.similarity import nearest
from editdesk.redaction import one_line

BOILERPLATE_LENGTH = 30
_MOST_NEIGHBOURS = 3
# It starts with one set of characters, which lets the search skip all others.
_SENTENCE_END = re.compile(
    r"[。！？.!?\n](?:(?<=[。！？])|(?<=[.!?])(?=\s)|(?<=\n)(?=[ \t]*(?:[-*+>#|\n]|\d+\.)))"
)
_DATED_NAME = re.compile(r"\d{4}-\d\d-\d\d")
_LINK_TARGET = re.compile(r"\]\([^()\s]*\)")
_MARKUP = re.compile(r"[*_`\[\]>#]")


@dataclass(frozen=True)
class Neighbour:
    article: Article
    score: float

    def __str__(self) -> str:
        return f'"{one_line(self.article.title, 100)}" ({self.article.file}, similarity {self.score:.2f})'


class Library:
    def __init__(self, blog: Blog, articles: Iterable[Article] | None = None) -> None:
        """By default the articles are the blog's own."""
        self.blog = blog
        self.articles = list(blog.articles if articles is None else articles)

    def including(self, articles: Sequence[Article]) -> "Library":
        """With `articles` in place of the files that they are newer copies of."""
        places = {article.place for article in articles if article.place}
        files = {article.file for article in articles}
        kept = (a for a in self.articles if a.place not in places and a.file not in files)
        return Library(self.blog, [*articles, *kept])

    def languages_of(self, slug: str) -> list[Article]:
        return self._by_slug.get(slug.lower(), [])

    def is_published(self, place: Place) -> bool:
        return any(
            article.published
            and article.place is not None
            and article.place.slug == place.slug
            and place.language in (None, article.language)
            and place.category in (None, article.place.category or place.category)
            for article in self.languages_of(place.slug)
        )

    def owner_of(self, place: Place) -> str | None:
        """What keeps a new article from having this slug, in words."""
        for article in self.languages_of(place.slug):
            if article.published or article.on_branch:
                return article.file + ", on a branch that waits to be merged" * article.on_branch
        return self.blog.owner_of(place)

    @cached_property
    def newest_first(self) -> list[Article]:
        """All that have a title: drafts, then articles, then the dated pages that do not fit `path`."""
        habits = self.blog.habits
        ranks = {article: rank for rank, article in enumerate(habits.articles)}
        articles = sorted(self.articles, key=lambda a: ranks.get(a, len(ranks) if a.published else -1))
        pages = (page for page in self.blog.pages if habits.moment(page) or _DATED_NAME.search(page.file))
        return [article for article in [*articles, *pages] if article.title]

    def neighbours(self, articles: Sequence[Article], least: float) -> dict[Article, list[Neighbour]]:
        """For members of this library: the closest other articles in the same language."""
        found: dict[Article, list[Neighbour]] = {}
        wanted = set(articles)
        for language in {article.language for article in articles}:
            peers = [article for article in self.articles if article.language == language and article.subject]
            queries = [index for index, article in enumerate(peers) if article in wanted]
            if len(peers) > 1:
                results = nearest([article.subject for article in peers], queries, least, _MOST_NEIGHBOURS)
                for query, close in zip(queries, results, strict=True):
                    found[peers[query]] = [Neighbour(peers[index], score) for index, score in close]
        return found

    def neighbours_of(self, title: str, subject: str, least: float) -> list[Neighbour]:
        """For a proposal, whose language is not known for sure."""
        best: dict[str, Neighbour] = {}
        for language in sorted({article.language for article in self.newest_first}):
            peers = [article for article in self.newest_first if article.language == language]
            close = next(
                nearest([*(a.subject for a in peers), subject], [len(peers)], least, _MOST_NEIGHBOURS)
            )
            same_title = [(n, 1.0) for n, a in enumerate(peers) if a.title.casefold() == title.casefold()]
            for index, score in [*close, *same_title]:
                neighbour = Neighbour(peers[index], score)
                best[peers[index].slug] = max(
                    neighbour, best.get(peers[index].slug, neighbour), key=lambda n: n.score
                )
        return sorted(best.values(), key=lambda neighbour: -neighbour.score)[:_MOST_NEIGHBOURS]

    def articles_saying(self, sentence: str) -> int:
        return self._sentence_counts.get(_fingerprint(sentence), 0)

    @cached_property
    def _by_slug(self) -> dict[str, list[Article]]:
        groups = defaultdict(list)
        for article in self.articles:
            groups[article.slug].append(article)
        return groups

    @cached_property
    def _sentence_counts(self) -> dict[int, int]:
        """From the raw text: parsing every old article to judge one new one would take seconds."""
        counts: defaultdict[int, int] = defaultdict(int)
        for group in self._by_slug.values():
            for fingerprint in {
                _fingerprint(s) for article in group for _, s in long_sentences(article.body)
            }:
                counts[fingerprint] += 1
        return counts


def long_sentences(text: str) -> Iterator[tuple[int, str]]:
    """Offset and text of each sentence that is long enough to be boilerplate."""
    start = 0
    for end in _SENTENCE_END.finditer(text + "\n\n"):
        if end.end() - start >= BOILERPLATE_LENGTH:
            sentence = text[start : end.end()]
            yield start + len(sentence) - len(sentence.lstrip()), sentence.strip()
        start = end.end()


def _fingerprint(sentence: str) -> int:
    return hash(_MARKUP.sub("", _LINK_TARGET.sub("", "".join(sentence.split()))).lstrip("-+0123456789."))
