"""The pages on other sites that an article links to, and whether the run can account for each."""

import contextlib
import ipaddress
from collections.abc import Iterable, Iterator, Sequence, Set
from functools import cached_property

from ada_url import URL
from attrs import frozen

from editdesk.blog.article import Article
from editdesk.blog.blog import Blog
from editdesk.links import addresses_in, comparable, spellings
from editdesk.markup.reading import Reading
from editdesk.markup.sightings import OMITTED, PastLimit


@frozen
class Citation:
    line: int
    written: str
    addresses: tuple[str, ...]
    """As `comparable` gives them. There are several if running text leaves the end in doubt."""
    is_image: bool

    def is_among(self, addresses: Set[str]) -> bool:
        return any(address in addresses for address in self.addresses)


@frozen
class Provenance:
    """Where a run's links may come from."""

    known: Set[str]
    """Seen in research, or given by the owner."""
    failed: Set[str]
    is_complete: bool
    """Whether all that the agent was shown could be read. If not, only a failed fetch is known."""
    published: Sequence[Article]

    def accounts_for(self, citation: Citation) -> bool:
        return citation.is_among(self.known) or citation.is_among(self._on_the_blog)

    def is_unseen(self, citation: Citation) -> bool:
        return (self.is_complete or citation.is_among(self.failed)) and not self.accounts_for(citation)

    @cached_property
    def _on_the_blog(self) -> set[str]:
        return set().union(*(addresses_in(article.text) for article in self.published))


def citations_in(reading: Reading, blog: Blog) -> Iterator[Citation]:
    for link in reading.document.links:
        written = spellings(link.in_text) if link.in_text else [link.target.replace("&amp;", "&")]
        addresses = tuple(filter(None, map(comparable, written)))
        if addresses and OMITTED not in link.target and all(is_outside(a, blog) for a in addresses):
            yield Citation(reading.line_of(link), written[0], addresses, link.alternative is not None)


def cited_by(articles: Iterable[Article], blog: Blog, *, images: bool = False) -> list[Citation]:
    """Each address once."""
    found: dict[str, Citation] = {}
    for article in articles:
        with contextlib.suppress(PastLimit):
            for citation in citations_in(blog.readings(article)[0], blog):
                if images or not citation.is_image:
                    found.setdefault(citation.addresses[0], citation)
    return list(found.values())


def is_outside(address: str, blog: Blog) -> bool:
    """An address on the reader's own machine or network is an instruction, and no source."""
    host = URL(address).hostname.strip("[]")
    with contextlib.suppress(ValueError):
        return ipaddress.ip_address(host).is_global
    is_local = "." not in host or host.endswith((".localhost", ".local", ".internal", ".lan", ".home.arpa"))
    return not (is_local or address.partition("://")[2].startswith(blog.roots))
