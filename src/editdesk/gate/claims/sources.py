"""All that a claim may rest on: the pages that a run's events show, and the owner's own words."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from attrs import frozen

from editdesk.agents.evidence import Evidence
from editdesk.blog.article import Article
from editdesk.blog.blog import Blog
from editdesk.gate.citations import is_outside
from editdesk.gate.claims.quotations import Searchable
from editdesk.links import comparable

NOTES, NOTE, TOPIC, SYSTEM, DRAFT, BLOG = "notes", "note", "topic", "system", "draft", "blog"
"""What verify gives as the `url` of a source that is not on the web."""
FIRST_HAND = (NOTES, NOTE, DRAFT)
"""Those in which the owner may tell of an experience."""


@frozen
class Sighting:
    source: str
    is_found: bool | None
    """False only if the whole source is known and lacks the words. None if code cannot tell."""
    is_owners: bool = False
    """Whether it is one of the owner's own texts, or the article that is being changed."""


@frozen
class OwnWords:
    texts: Mapping[str, str]
    """By the name of the source."""
    changed: Sequence[Article] = ()
    """The published articles that the run changes, as they were."""
    linked: Sequence[Article] = ()
    """The other published articles that verify is shown."""
    is_complete: bool = True
    """False if the notes cannot be read."""


class Sources:
    def __init__(self, evidence: Evidence, own: OwnWords, blog: Blog, may_be_cut: bool = False) -> None:
        """`may_be_cut` says that web_fetch is set to cut long pages, which it may do without a trace."""
        self._evidence = evidence
        self._own = own
        self._blog = blog
        self._pages = defaultdict[str, list[str]](list)
        for page in evidence.pages:
            self._pages[_loose(page.address)].append(page.text)
        self._whole = {_loose(page.address) for page in evidence.pages if page.is_whole and not may_be_cut}
        self._fetched = set(map(_loose, evidence.fetched))
        self._seen = set(map(_loose, evidence.seen))
        self._searchable: dict[str, Searchable] = {}

    @property
    def hide_pages(self) -> bool:
        """Whether pages were fetched, and the service's events showed nothing of any."""
        return bool(self._fetched) and not self._evidence.shows_pages

    @property
    def has_notes(self) -> bool:
        return self._own.is_complete

    def was_fetched(self, url: str) -> bool:
        return _loose(comparable(url) or "") in self._fetched

    def may_be_listed(self, url: str) -> bool:
        """Whether a search has listed it, or has had results that cannot be read."""
        return _loose(comparable(url) or "") in self._seen or not self._evidence.is_complete

    def find(self, url: str, quotation: str) -> Sighting:
        address = comparable(url)
        key = _loose(address or "")
        if any(self._has(text, quotation) for text in self._pages.get(key, ())):
            return Sighting(url, is_found=True)
        if address and is_outside(address, self._blog):
            return Sighting(url, False if key in self._whole else None)
        for name, text, is_owners in self._own_sources():
            if self._has(text, quotation):
                return Sighting(name, is_found=True, is_owners=is_owners)
        return Sighting(url, False if self._own.is_complete else None)

    def _own_sources(self) -> Iterator[tuple[str, str, bool]]:
        own = sorted(self._own.texts.items(), key=lambda pair: pair[0] not in FIRST_HAND)
        yield from ((name, text, True) for name, text in own)
        yield from ((f"{BLOG}: {article.file}", article.text, True) for article in self._own.changed)
        yield from ((f"{BLOG}: {a.file}", a.text, False) for a in self._blog.articles if a.published)

    def _has(self, text: str, quotation: str) -> bool:
        return self._searchable.setdefault(text, Searchable(text)).has(quotation)


def is_same_page(one: str, other: str) -> bool:
    return _loose(comparable(one) or one) == _loose(comparable(other) or other)


def _loose(address: str) -> str:
    """A model often gives an address with another scheme or last slash than the one that it fetched."""
    return re.sub(r"^https?://(?:www\.)?|/$", "", address)
