"""The pattern of a blog's addresses, where only the blog's own code decides it."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from urllib.parse import unquote

from attrs import frozen

from editdesk.blog.conventions import Conventions
from editdesk.blog.layout import Layout, generalised

_FILES_SEARCHED = 300
_LINK = re.compile(r"""(?:\]\(|\]: |href=["'])((?:https?://[\w.-]+)?/[^\s)"'#?]{1,300})""")
_ROUTE = re.compile(
    r"(?:^|/)(?:app|pages|routes)/(.*?\[[^/]*\])(?:/\+?page|/index)?\.(?:[jt]sx?|astro|vue|svelte)$"
)
_FILE_AS_ROUTE = re.compile(r"(?:src/)?(?:pages(/.+?)(?:/index)?|app(/.+)/page|routes(/.+)/\+page)\.mdx?")
_PARAMETERS = {name: f"{{{name}}}" for name in ("lang", "category", "slug")}
_PARAMETERS |= {"locale": "{lang}", "id": "{slug}"}


@frozen
class AddressPatterns:
    by_language: dict[str, str]
    evidence: str


def origin_of(url: str) -> str:
    found = re.match(r"(?:https?:)?//([^/?#]*)", url, re.IGNORECASE)
    return found[1].lower() if found else ""


def local_part(url: str) -> str:
    return re.sub(r"(?i)^(?:https?:)?//[^/?#]*|[?#].*$", "", url).rstrip("/")


def learn_addresses(
    layout: Layout, conventions: Conventions, paths: Collection[str]
) -> AddressPatterns | None:
    return _from_links(layout, conventions) or _from_routes(layout, paths)


def _from_links(layout: Layout, conventions: Conventions) -> AddressPatterns | None:
    targets = {(a.place.slug, a.language): a for a in conventions.articles if a.place}
    linked: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for article in conventions.articles[:_FILES_SEARCHED]:
        for link in map(unquote, _LINK.findall(article.body)):
            parts = local_part(link).split("/")
            language = next((part for part in parts if part in layout.patterns), article.language)
            if target := targets.get((parts[-1].removesuffix(".html"), language)):
                linked[language][generalised(link, conventions.dated_place(target))].add(target.slug)
    chosen = {}
    count = 0
    for language, patterns in linked.items():
        # One link to another host may end in one of our slugs by chance.
        sizes = {pattern: len(found) for pattern, found in patterns.items() if _is_general(pattern)}
        counts = {p: size for p, size in sizes.items() if size > bool(origin_of(p))}
        # Translations often keep the original's links, so one that names the language is better evidence.
        if counts:
            chosen[language] = max(counts, key=lambda p: counts[p] * (3 if "{lang}" in p else 1))
            count += counts[chosen[language]]
    for language in layout.patterns.keys() - chosen.keys():
        if shared := next((pattern for pattern in chosen.values() if "{lang}" in pattern), None):
            chosen[language] = shared
    evidence = f"the links to {count} articles" if count > 1 else "a link to one article"
    return AddressPatterns(chosen, evidence) if chosen else None


def _is_general(pattern: str) -> bool:
    """A year that is left in it belongs to one article."""
    return "{slug}" in pattern and not re.search(r"/(?:19|20)\d\d\b", pattern)


def _from_routes(layout: Layout, paths: Collection[str]) -> AddressPatterns | None:
    """Next.js, Astro, Nuxt and SvelteKit name their source files after the addresses that they serve."""
    direct = {language: _FILE_AS_ROUTE.fullmatch(pattern) for language, pattern in layout.patterns.items()}
    patterns = {language: _without_groups("".join(f.groups(""))) for language, f in direct.items() if f}
    if patterns:
        return AddressPatterns(patterns, "the articles are in the folder of routes")
    folders = {part for pattern in layout.patterns.values() for part in pattern.split("/")}
    routes = dict(_routes(paths))
    fitting = [pattern for pattern in routes if set(pattern.split("/")) - {"{lang}", "{slug}"} & folders]
    candidates = [p for p in fitting or routes if ("{category}" in p) == layout.has("category")]
    if len(candidates) != 1 or ("{lang}" not in candidates[0] and len(layout.patterns) > 1):
        return None
    best = candidates[0]
    return AddressPatterns(dict.fromkeys(layout.patterns, best), f"the route {routes[best]}")


def _routes(paths: Collection[str]) -> Iterator[tuple[str, str]]:
    for path in sorted(paths):
        if "[" in path and (found := _ROUTE.search(path)):
            pattern = re.sub(r"\[+\.*(\w+)\]+", lambda name: _PARAMETERS.get(name[1], name[0]), found[1])
            if pattern.endswith("{slug}") and "[" not in pattern and not pattern.startswith("api/"):
                yield _without_groups(f"/{pattern}"), path


def _without_groups(route: str) -> str:
    return re.sub(r"/\([^/]*\)", "", route)
