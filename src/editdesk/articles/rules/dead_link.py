"""Links to articles of the blog that do not exist."""

from collections.abc import Iterator
from dataclasses import replace
from urllib.parse import unquote

from editdesk.articles.addresses import local_part
from editdesk.articles.blog import Blog
from editdesk.articles.markup.sightings import OMITTED
from editdesk.articles.rule import Fault, Page, Rule

_LONGEST_ADDRESS = 500


def _tell(blog: Blog) -> Iterator[str]:
    yield "Link to an article of this site only if you know its exact address."


def _check(page: Page) -> Iterator[Fault]:
    verdicts: dict[str, bool] = {}
    for link in page.reading.document.links if page.gate.url else ():
        target = link.target
        if link.alternative is None and len(target) <= _LONGEST_ADDRESS and OMITTED not in target:
            if target not in verdicts:
                verdicts[target] = page.blog.is_own(target) and _is_dead(target, page)
            if verdicts[target]:
                message = f"No published article is at {target}. Link to one that exists, or drop the link."
                yield Fault(page.reading.line_of(link), message, target)


def _is_dead(target: str, page: Page) -> bool:
    path = unquote(local_part(target))
    places = [
        place if place.language or not language else replace(place, language=language)
        for language, layout in page.blog.address_layouts.items()
        if (place := layout.place(path))
    ]
    is_known = any(page.library.is_published(p) or p.slug.lower() == page.article.slug for p in places)
    return bool(places) and not (is_known or page.blog.page_at(target) or page.blog.may_serve(path))


RULE = Rule("dead-link", _tell, _check)
