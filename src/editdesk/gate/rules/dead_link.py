"""Links to articles of the blog that do not exist."""

import functools
import html
import re
from collections.abc import Iterator
from urllib.parse import unquote

from attrs import evolve

from editdesk.blog.addresses import local_part
from editdesk.blog.blog import Blog
from editdesk.gate.leeway import Leeway, Spot
from editdesk.gate.rule import Finding, Page, Rule
from editdesk.markup.sightings import OMITTED
from editdesk.markup.words import TARGET

_LONGEST_PATH = 2000
"""No article has a longer one, and matching it against the site's pattern would be slow."""
_LINKS = (
    re.compile(rf"\[((?>[^\[\]]|\[[^\[\]]*+\])*+)\]({TARGET.pattern}|\[[^\[\]]*+\])"),
    re.compile(r"(?is)<a\s(?=[^<>]*+>([^<>]*+)</a>)([^<>]*+)>[^<>]*+</a>"),
)
"""Each gives the link's words, and then the part that says where it leads."""


def _check(page: Page) -> Iterator[Finding]:
    is_dead = functools.cache(lambda target: page.blog.is_own(target) and _is_dead(target, page))
    for link in page.reading.document.links if page.gate.url else ():
        if link.alternative is None and OMITTED not in link.target and is_dead(link.target):
            message = f"No published article is at {link.target}. Link to one that exists, or drop the link."
            yield Finding(page.reading.line_of(link), message, link.target)


def _is_dead(target: str, page: Page) -> bool:
    path = unquote(local_part(target))
    if len(path) > _LONGEST_PATH:
        return path.startswith("/")
    places = [
        place if place.language or not language else evolve(place, language=language)
        for language, layout in page.blog.address_layouts.items()
        if (place := layout.place(path))
    ]
    is_known = any(page.library.is_published(p) or p.slug.lower() == page.article.slug for p in places)
    return bool(places) and not (is_known or page.blog.page_at(target) or page.blog.may_serve(path))


def _leeway(spot: Spot) -> Iterator[Leeway]:
    address = spot.excerpt.removesuffix("…")
    links = [found for pattern in _LINKS for found in spot.matches(pattern)]
    dead = [found for found in links if html.unescape(address) in html.unescape(found[2])]
    for found in dead or [found for found in links if found[2].startswith("[")]:
        yield Leeway(*found.span(), functools.partial(_is_relinked, found[1], spot.blog))
    for found in () if dead else spot.matches(re.compile(rf"<?{re.escape(address)}[!#-&*-;=?-~]*+>?")):
        yield Leeway(*found.span(), lambda _, new: new.isascii() and " " not in new)


def _is_relinked(words: str, blog: Blog, old: str, new: str) -> bool:
    """The link's words stay, unless they are taken from the title of the article that it now leads to."""
    if not (link := _LINKS[0].fullmatch(new) or _LINKS[1].fullmatch(new)):
        return new == words
    page = blog.page_at(link[2][1:-1])
    return link[1] == words or bool(page and link[1] and link[1] in page.title)


_TOLD = "Link to an article of this site only if you know its exact address."
_REPAIR = (
    "Take away the link and keep its words, or lead it to an article on the same subject. Its words then "
    "stay, or become that article's exact title. The words around the link stay."
)
RULE = Rule("dead-link", _TOLD, _check, leeway=_leeway, repair=_REPAIR)
