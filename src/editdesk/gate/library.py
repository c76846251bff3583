"""A site's articles, indexed from the files themselves: published, drafted and held."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property

from attrs import frozen

from editdesk.blog.article import Article
from editdesk.blog.blog import Blog
from editdesk.blog.conventions import USUAL
from editdesk.blog.layout import Place
from editdesk.blog.sentences import fingerprint
from editdesk.gate.citations import Provenance
from editdesk.gate.similarity import Corpus
from editdesk.redaction import one_line

_MOST_NEIGHBOURS = 3
_LEAST_FOR_A_CONVENTION = 10
_NUMBER = re.compile(
    r"\d++|第[一二三四五六七八九十]++|[前中後]編"
    r"|\b(?:first|second|third|(?:four|fif|six|seven|eigh|nin|ten)th|(?<=part )(?:[a-z]{3,5}|[ivx]++))\b"
)
_DATED_NAME = re.compile(r"\d{4}-\d\d-\d\d")


@frozen
class Neighbour:
    article: Article
    score: float

    def is_repeated_by(self, title: str, least: float) -> bool:
        """The parts of a series score highest of all, so titles with different numbers do not count."""
        numbers = [set(_NUMBER.findall(text.casefold())) for text in (title, self.article.title)]
        return self.score >= least and not (all(numbers) and numbers[0] != numbers[1])

    def __str__(self) -> str:
        return f'"{one_line(self.article.title, 100)}" ({self.article.file}, similarity {self.score:.2f})'


class Library:
    def __init__(
        self, blog: Blog, articles: Iterable[Article] | None = None, provenance: Provenance | None = None
    ) -> None:
        """By default the articles are the blog's own. Only a run's gate gives a provenance."""
        self.blog = blog
        self.provenance = provenance
        self.articles = list(blog.articles if articles is None else articles)

    def including(self, articles: Sequence[Article]) -> "Library":
        """With `articles` in place of the files that they are newer copies of."""
        places = {article.place for article in articles if article.place}
        files = {article.file for article in articles}
        kept = (a for a in self.articles if a.place not in places and a.file not in files)
        return Library(self.blog, [*articles, *kept], self.provenance)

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
        conventions = self.blog.conventions
        ranks = {article: rank for rank, article in enumerate(conventions.articles)}
        articles = sorted(self.articles, key=lambda a: ranks.get(a, len(ranks) if a.published else -1))
        pages = (
            page for page in self.blog.pages if conventions.moment(page) or _DATED_NAME.search(page.file)
        )
        return [article for article in [*articles, *pages] if article.title]

    def neighbours(self, articles: Sequence[Article], least: float) -> dict[Article, list[Neighbour]]:
        """For members of this library: the closest other articles in the same language."""
        found: dict[Article, list[Neighbour]] = {}
        wanted = set(articles)
        for language in {article.language for article in articles}:
            peers = [article for article in self.articles if article.language == language and article.subject]
            queries = [index for index, article in enumerate(peers) if article in wanted]
            if len(peers) > 1:
                corpus = Corpus(article.subject for article in peers)
                results = corpus.nearest(queries, least, _MOST_NEIGHBOURS)
                for query, close in zip(queries, results, strict=True):
                    found[peers[query]] = [Neighbour(peers[index], score) for index, score in close]
        return found

    def neighbours_of(self, title: str, subject: str, least: float) -> list[Neighbour]:
        """For a proposal, whose language is not known for sure."""
        best: dict[str, Neighbour] = {}
        for peers, corpus in self._subjects:
            close = corpus.nearest_to(subject, least, _MOST_NEIGHBOURS)
            same_title = [(n, 1.0) for n, a in enumerate(peers) if a.title.casefold() == title.casefold()]
            for index, score in [*close, *same_title]:
                slug = peers[index].slug
                if slug not in best or score >= best[slug].score:
                    best[slug] = Neighbour(peers[index], score)
        return sorted(best.values(), key=lambda neighbour: -neighbour.score)[:_MOST_NEIGHBOURS]

    def articles_saying(self, sentence: str) -> int:
        return self._sentence_counts.get(fingerprint(sentence), 0)

    def is_always_translated(self, source: str, target: str) -> bool:
        """A few articles show no convention, so then the site's `languages` are taken at their word."""
        counts = self._translations
        most = max(counts[source, source], counts[target, target])
        return most < _LEAST_FOR_A_CONVENTION or counts[source, target] >= USUAL * most

    def prepare(self) -> None:
        """Does the slow reading now, so that none of it falls between two turns."""
        _ = self.blog.page_at("/"), self._subjects, [article.sentences for article in self.articles]

    @cached_property
    def _subjects(self) -> list[tuple[list[Article], Corpus]]:
        """For each language."""
        languages = sorted({article.language for article in self.newest_first})
        groups = ([a for a in self.newest_first if a.language == language] for language in languages)
        return [(peers, Corpus(article.subject for article in peers)) for peers in groups]

    @cached_property
    def _by_slug(self) -> dict[str, list[Article]]:
        groups = defaultdict(list)
        for article in self.articles:
            groups[article.slug].append(article)
        return groups

    @cached_property
    def _translations(self) -> Counter[tuple[str, str]]:
        groups = ({article.language for article in group} for group in self._by_slug.values())
        return Counter((source, target) for group in groups for source in group for target in group)

    @cached_property
    def _sentence_counts(self) -> Counter[int]:
        counts = Counter[int]()
        for group in self._by_slug.values():
            counts.update(set().union(*(article.sentences for article in group)))
        return counts
