"""How a blog writes its front matter, learned from its articles. The newest ones count most."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from datetime import UTC, datetime
from functools import cached_property
from typing import Any, TypeVar

from attrs import evolve, frozen

from editdesk.blog.article import Article
from editdesk.blog.form.dates import format_of, read_date
from editdesk.blog.generators import Generator
from editdesk.blog.layout import Place, generalised
from editdesk.front_matter import Entry, FrontMatterFormat, Kind
from editdesk.policy.config import Site

H = TypeVar("H", bound=Hashable)

RECENT = 40
"""How many of the newest files show what a blog does today."""
USUAL = 0.9
"""The share of those files that makes a key or a value the blog's rule."""
_FOR_DATE_FORMAT = 5
_DATE_KEYS = re.compile(
    r"date|(?:pub|publish|published|created?|post|posted)_?(?:date|datetime|at|on)?|date_?published"
)
_UPDATED_KEYS = re.compile(r"lastmod|.*(?:updated?|modified).*|mod_?date(?:time)?")
_FILE = re.compile(r"\S+\.(?:png|jpe?g|gif|webp|avif|svg|mp[34]|pdf)", re.IGNORECASE)


@frozen
class Convention:
    """The use of one key."""

    uses: Sequence[tuple[Article, str, Entry]]
    """Newest first, each with the key as it is spelled there."""
    share: float
    """The share of the recent files that have the key."""
    is_word_list: bool = False

    @cached_property
    def key(self) -> str:
        return commonest(spelled for _, spelled, _ in self.uses[:RECENT])

    @cached_property
    def kind(self) -> Kind:
        kinds = ("date" if _is_date(entry) else entry.kind for entry in self._latest)
        return "list" if self.is_word_list else commonest(kinds)

    @cached_property
    def manner(self) -> Entry:
        """An entry without a value, quoted and laid out as the blog does it."""
        quote, is_block = commonest((entry.quote, entry.is_block) for entry in self._latest)
        return Entry(None, "", quote, is_block)

    @cached_property
    def values(self) -> Counter[str]:
        return Counter(item for _, _, entry in self.uses for item in self._items(entry))

    @cached_property
    def names_files(self) -> bool:
        return commonest(any(_FILE.search(item) for item in entry.items) for entry in self._latest)

    @cached_property
    def choices(self) -> list[str]:
        """The values, if the key only ever has one of a few."""
        is_choice = self.kind == "string" and len(self.values) <= min(8, len(self.uses) // 3)
        return [value for value, _ in self.values.most_common()] if is_choice else []

    @cached_property
    def date_format(self) -> str | None:
        formats = [format_of(entry.items[0]) for _, _, entry in self.uses[:RECENT] if _is_date(entry)]
        return commonest(formats[:_FOR_DATE_FORMAT]) if formats else None

    @cached_property
    def is_translated(self) -> bool:
        texts = defaultdict(list)
        for article, _, entry in self.uses[:RECENT]:
            texts[article.slug].append(entry.text)
        pairs = [len(set(group)) > 1 for group in texts.values() if len(group) > 1]
        return sum(pairs) * 2 > len(pairs)

    @cached_property
    def follows_language(self) -> bool:
        """Whether each language has a value of its own, and keeps to it."""
        latest = [[entry.text for entry in group[:RECENT]] for group in self._by_language.values()]
        is_kept = all(len(uses) > 2 and uses.count(commonest(uses)) >= USUAL * len(uses) for uses in latest)
        return is_kept and len(set(map(commonest, latest))) > 1

    def commonest_item(self, language: str) -> str:
        items = [item for entry in self._by_language.get(language, ()) for item in self._items(entry)]
        return commonest(items or self.values.elements())

    def usual(self, language: str) -> Any:
        """The commonest value in this language's newest articles."""
        entries = self._by_language.get(language, [])[:RECENT] or self._latest
        text = commonest(entry.text for entry in entries)
        return next(entry.value for entry in entries if entry.text == text)

    @cached_property
    def _by_language(self) -> dict[str, list[Entry]]:
        groups = defaultdict(list)
        for article, _, entry in self.uses:
            groups[article.language].append(entry)
        return groups

    def _items(self, entry: Entry) -> Sequence[str]:
        return entry.text.split() if self.is_word_list and isinstance(entry.text, str) else entry.items

    @cached_property
    def _latest(self) -> list[Entry]:
        """An empty value says nothing about a key's type, so it counts only if there is no other."""
        entries = [entry for _, _, entry in self.uses[:RECENT]]
        return [entry for entry in entries if entry.items and entry.value is not None] or entries


class Conventions:
    def __init__(
        self, site: Site, generator: Generator, articles: Sequence[Article], recently_added: Sequence[str]
    ) -> None:
        readable = [article for article in articles if article.front.entries]
        shown = [article for article in readable if not generator.hiding_key(article.front)] or readable
        self._site = site
        self._word_lists = generator.word_lists
        if "date_key" in site.model_fields_set:
            self.date_key = site.date_key
        else:
            self.date_key = (generator.needs_date and _date_key(shown)) or generator.date_key

        added = {path: position for position, path in enumerate(recently_added)}
        self.articles = sorted(shown, key=lambda article: added.get(article.file, len(added)))
        """Newest first: by date, or on a blog without dates by when git got the file."""
        moments = {article: self.moment(article) for article in shown}
        if sum(map(bool, moments.values())) * 2 > len(shown):
            self.articles.sort(key=lambda article: _comparable(moments[article]), reverse=True)
        self.recent = self.articles[:RECENT]

    def moment(self, article: Article) -> datetime | None:
        day = article.place.day if article.place else None
        written = read_date(article.front.text(self.date_key), self._site.date_format)
        return written or (datetime(day.year, day.month, day.day) if day else None)

    def dated_place(self, article: Article) -> Place:
        place = article.place or Place(article.slug)
        moment = self.moment(article)
        return evolve(place, day=moment.date()) if moment else place

    @cached_property
    def keys(self) -> dict[str, Convention]:
        """By the key in lower case, in the order in which the newest articles have them."""
        uses = defaultdict(list)
        for article in self.articles:
            for key, entry in article.front.entries.items():
                uses[key.lower()].append((article, key, entry))
        recent = Counter(key for article in self.recent for key in set(map(str.lower, article.front.entries)))
        count = len(self.recent)
        return {k: Convention(found, recent[k] / count, k in self._word_lists) for k, found in uses.items()}

    @property
    def format(self) -> FrontMatterFormat:
        return commonest(article.front.format for article in self.recent[:10]) if self.recent else "yaml"

    @property
    def updated_key(self) -> str | None:
        dates = [one for key, one in self.keys.items() if _UPDATED_KEYS.fullmatch(key) and one.kind == "date"]
        return max(dates, key=lambda convention: len(convention.uses)).key if dates else None

    def commonest_value(self, key: str) -> tuple[Any, int]:
        """Among the recent files, with how many have it. It may be a pattern, such as `/blog/{slug}`."""
        values = [
            generalised(value, self.dated_place(article)) if isinstance(value, str) else value
            for article in self.recent
            if (value := article.front.value(key)) is not None
        ]
        if not values:
            return None, 0
        typed, count = Counter(map(repr, values)).most_common(1)[0]
        return next(value for value in values if repr(value) == typed), count


def commonest(values: Iterable[H]) -> H:
    """The first of equals wins, which is the newest."""
    return Counter(values).most_common(1)[0][0]


def _is_date(entry: Entry) -> bool:
    return isinstance(entry.value, str) and format_of(entry.value) is not None


def _date_key(articles: Sequence[Article]) -> str | None:
    entries = (item for article in articles for item in article.front.entries.items())
    dated = Counter(key for key, entry in entries if _DATE_KEYS.fullmatch(key.lower()) and _is_date(entry))
    plain = Counter({key: count for key, count in dated.items() if key.lower() == "date"})
    if plain.total() * 2 >= len(articles):
        dated = plain
    return next((key for key, count in dated.most_common(1) if count * 2 >= len(articles)), None)


def _comparable(moment: datetime | None) -> datetime:
    moment = moment or datetime(1000, 1, 1)
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
