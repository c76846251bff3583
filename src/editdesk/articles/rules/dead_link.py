"""Links to articles of the blog that do not exist."""

import re
from collections.abc import Iterator
from dataclasses import replace
from urllib.parse import unquote

from editdesk.articles.addresses import local_part
from editdesk.articles.blog import Blog
from editdesk.articles.leeway import Leeway, Spot
from editdesk.articles.markup.sightings import OMITTED
from editdesk.articles.rule import Fault, Page, Rule

_LONGEST_PATH = 2000
"""No article has a longer one, and matching it against the site's pattern would be slow."""
_LINK = re.compile(r"\[((?>[^\[\]]|\[[^\[\]]*+\])*+)\]\(\s*+<?([^()]*+)\)")
_LONGEST_TITLE = 150


def _tell(blog: Blog) -> Iterator[str]:
    yield "Link to an article of this site only if you know its exact address."


def _check(page: Page) -> Iterator[Fault]:
    verdicts: dict[str, bool] = {}
    for link in page.reading.document.links if page.gate.url else ():
        target = link.target
        if link.alternative is None and OMITTED not in target:
            if target not in verdicts:
                verdicts[target] = page.blog.is_own(target) and _is_dead(target, page)
            if verdicts[target]:
                message = f"No published article is at {target}. Link to one that exists, or drop the link."
                yield Fault(page.reading.line_of(link), message, target)


def _is_dead(target: str, page: Page) -> bool:
    path = unquote(local_part(target))
    if len(path) > _LONGEST_PATH:
        return path.startswith("/")
    places = [
        place if place.language or not language else replace(place, language=language)
        for language, layout in page.blog.address_layouts.items()
        if (place := layout.place(path))
    ]
    is_known = any(page.library.is_published(p) or p.slug.lower() == page.article.slug for p in places)
    return bool(places) and not (is_known or page.blog.page_at(target) or page.blog.may_serve(path))


def _leeway(spot: Spot) -> Iterator[Leeway]:
    address = spot.excerpt.removesuffix("…")
    links = [found for found in spot.matches(_LINK) if found[2].startswith(address)]
    yield from (Leeway(*found.span(), _is_relinked) for found in links)
    for found in () if links else spot.matches(re.compile(rf"<?{re.escape(address)}[!#-&*-;=?-~]*+>?")):
        yield Leeway(*found.span(), lambda _, new: new.isascii() and " " not in new)


def _is_relinked(old: str, new: str) -> bool:
    """A link to another article may bear that one's title. A link that is dropped leaves its words."""
    if link := _LINK.fullmatch(new):
        return len(link[1]) <= max(len(old), _LONGEST_TITLE)
    return _LINK.sub(r"\1", old) == new


_REPAIR = "Link to an article that exists, or take away the link and keep its words."
RULE = Rule("dead-link", _tell, _check, leeway=_leeway, repair=_REPAIR)
