"""What a revision starts from: a published article, or a draft that a reviewer sends back."""

import difflib
import re
from collections.abc import Mapping, Sequence, Set
from datetime import datetime

from attrs import evolve, frozen

from editdesk.blog.article import Article
from editdesk.blog.blog import Blog
from editdesk.blog.form.keys import Key
from editdesk.blog.form.new_article import Formed, Stamps
from editdesk.blog.form.revision import in_agents_form, revisable_keys, revised
from editdesk.blog.layout import Place
from editdesk.delivery.repository import Repository
from editdesk.drafts.draft import Draft
from editdesk.drafts.folders import Folders
from editdesk.drafts.migration import in_site_form
from editdesk.errors import GitError, Refused
from editdesk.gate.rules.unseen_source import disputed
from editdesk.git.changes import Change
from editdesk.markup.dialect import Dialect
from editdesk.markup.reading import Reading
from editdesk.markup.sightings import PastLimit
from editdesk.policy.handback import is_category
from editdesk.redaction import one_line


@frozen
class Original:
    blog: Blog
    articles: tuple[Article, ...]
    """As they read now, in the site's form."""
    place: Place
    published: tuple[Article, ...] = ()
    """As the blog had them when the revision began. There are none for the draft of a new article."""
    commit: str | None = None
    stamps: Stamps | None = None
    disputed: Set[str] = frozenset()
    """The links of a draft that its run could not account for."""

    @property
    def languages(self) -> tuple[str, ...]:
        return tuple(article.language for article in self.published) or self.blog.site.languages

    @property
    def keys(self) -> dict[str, Key]:
        return revisable_keys(self.blog, self.articles)

    @property
    def texts(self) -> dict[str, str]:
        """In the form in which the agent reads an article. A language that a draft lacks is empty."""
        found = {article.language: in_agents_form(article, self.keys) for article in self.articles}
        return {language: found.get(language, "---\n---\n") for language in self.languages}

    def formed(self, texts: Mapping[str, str], moment: datetime) -> Formed:
        """A language that a draft lacks is formed as if it were new."""
        kept = [article for article in self.articles if article.language in texts]
        new = {code: text for code, text in texts.items() if code not in {a.language for a in kept}}
        formed = self.blog.form.write(new, self.place, moment) if new else Formed({}, self.place)
        for article in kept:
            code = article.language
            formed.texts[code], warnings = revised(self.blog, article, texts[code], self.keys)
            formed.stamps[code] = (self.stamps or {}).get(code, {})
            formed.warnings.extend(warnings)
        return evolve(formed, texts={code: formed.texts[code] for code in texts})

    def is_same_as(self, formed: Formed) -> bool:
        return all(
            article.text.rstrip() == formed.texts[article.language].rstrip() for article in self.articles
        )

    def changes(self, formed: Formed) -> dict[str, Change]:
        return {a.language: Change(a.file, a.text, formed.texts[a.language]) for a in self.published}


async def published_original(repository: Repository, name: str, commit: str | None) -> Original:
    """`name` is a slug, `category/slug` or a path. By default the commit is the newest."""
    clone = repository.clone
    if not (clone and (commit := commit or clone.tip)):
        raise Refused([f"{repository.name} has no published article to revise. Check its `repo`."])
    try:
        tree = await clone.tree_of(commit)
    except GitError as error:
        fix = "Start the revision again with a new key."
        raise GitError(
            f"{repository.name}: the commit {commit[:12]} is no longer on the remote. {fix}"
        ) from error
    places = {
        path: p for path, entry in tree.items() if entry.is_file and (p := repository.layout.place(path))
    }
    paths = _paths_of(repository, name, places)
    contents = await clone.blobs([tree[path].id for path in paths])
    read = zip(paths, contents, strict=True)
    articles = tuple(Article.from_bytes(path, data, places[path], published=True) for path, data in read)
    _require_readable(articles)
    place = places[paths[0]]
    # These two name the draft's folder and branch, and an old article's may not be fit for that.
    slug = re.sub(r"[^A-Za-z0-9_-]+", "-", place.slug).strip("-_")[:100] or "article"
    category = place.category if is_category(place.category or "") else ""
    return Original(await repository.blog(), articles, Place(slug, category=category), articles, commit)


async def drafted_original(repository: Repository, draft: Draft) -> Original:
    """With the reviewer's edits so far."""
    blog = await repository.blog()
    links = {*draft.disputed, *disputed(draft.findings)}
    if changes := draft.changes:
        pairs = [(published_file(repository, c.path, c.before), c.after) for c in changes.values()]
        articles = tuple(evolve(before, text=after) for before, after in pairs)
        _require_readable([evolve(a, file=draft.path_of(a.language)) for a in articles])
        published = tuple(before for before, _ in pairs)
        return Original(blog, articles, draft.place, published, draft.commit, disputed=links)
    _require_readable(draft.articles)
    if not draft.articles:
        raise Refused([f"{draft.folder} holds no article. Put the files back, or reject the draft."])
    draft, _ = in_site_form(draft, blog)
    return Original(blog, tuple(draft.articles), draft.place, stamps=draft.stamps, disputed=links)


def published_file(repository: Repository, path: str, text: str) -> Article:
    if not (place := repository.layout.place(path)):
        raise Refused(
            [f"{repository.name}: {path} no longer fits `path`. Put that back, or reject the draft."]
        )
    return Article(path, text, place.language or "", place, published=True)


def _require_readable(articles: Sequence[Article]) -> None:
    """A revision changes passages, so no turn could fix a file that cannot be divided into them."""
    found = []
    for article in articles:
        try:
            Reading(article.body, 1, Dialect())
            problem = article.unreadable or article.front.problem
        except PastLimit as error:
            problem = str(error)
        if problem:
            found.append(f"{article.file}: {problem} Then revise it.")
    if found:
        raise Refused(found)


def _paths_of(repository: Repository, name: str, places: Mapping[str, Place]) -> list[str]:
    """One for each language that the article has, in the site's order."""
    site = repository.name
    wanted = name.strip("/").lower()
    names = {path: (p.slug.lower(), f"{p.category}/{p.slug}".lower()) for path, p in places.items()}
    paths = [path for path in places if wanted in names[path]]
    if exact := next((places[path] for path in places if path.lower() == wanted), None):
        same = (exact.slug, exact.category, exact.day)
        paths = [path for path, place in places.items() if (place.slug, place.category, place.day) == same]
    if not paths:
        raise Refused(
            [f"{site} has no published article {one_line(name)!r}. {_advice(repository, wanted, places)}"]
        )
    if len({places[path].language for path in paths}) < len(paths):
        raise Refused(
            [f"{site}: {name!r} could be {one_line(' or '.join(paths), 600)}. Name one by its path."]
        )
    return sorted(paths, key=lambda path: repository.site.languages.index(places[path].language))


def _advice(repository: Repository, wanted: str, places: Mapping[str, Place]) -> str:
    if draft := next(
        (d for d in Folders(repository.config).open([repository.name]) if d.slug == wanted), None
    ):
        return f"It is still a draft, so use `editdesk review revise {draft.name}`."
    slugs = {place.slug.lower(): place.slug for place in places.values()}
    partial = sorted((slug for slug in slugs if wanted in slug), key=len)[:2]
    nearest = dict.fromkeys([*partial, *difflib.get_close_matches(wanted, slugs, cutoff=0)])
    return f"The nearest are: {', '.join(slugs[slug] for slug in nearest)}." if slugs else "Check its `path`."
