"""From a draft to a commit on the site's remote. Runs and approvals both come through here."""

import asyncio
import random
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import PurePosixPath

from editdesk.articles.article import Article
from editdesk.articles.blog import Blog
from editdesk.articles.clone import Clone, Publication
from editdesk.articles.drafts import Draft
from editdesk.articles.gate import errors
from editdesk.articles.layout import Place
from editdesk.articles.library import Library
from editdesk.articles.site_articles import SiteArticles
from editdesk.errors import GitError, UsageError

PUSHES = 12


@dataclass(frozen=True)
class Delivery:
    publication: Publication | None = None
    objections: Sequence[str] = ()
    """Why the article is held instead."""
    warnings: Sequence[str] = ()


async def deliver(collection: SiteArticles, draft: Draft, fence: Callable[[], Awaitable[None]]) -> Delivery:
    """Safe to repeat, since it first looks for a commit with the run's key. It never forces a push.

    For a site with no repository it only runs the gate.
    """
    clone, manifest = collection.clone, draft.manifest
    failure = GitError(f"{collection.name}: the push was accepted, but the commit is not on the remote.")
    heads: dict[str, str] | None = None
    warnings: list[str] = []
    for pushes in range(PUSHES + 1):
        if clone:
            await clone.fetch()
            if publication := await collection.publication(manifest.key):
                return Delivery(publication, warnings=warnings)
            if clone.heads == heads or pushes == PUSHES:
                break  # Nobody else pushed first, so trying again would change nothing.
            heads = clone.heads
        library = await collection.library(manifest.key)
        articles, warnings = await asyncio.to_thread(as_delivered, draft, library.blog)
        files = {collection.layout.path(article.place): article.text for article in articles if article.place}
        objections = await _taken(clone, library, articles, list(files)) if clone else []
        objections = objections or [*map(str, errors(await collection.gate(articles, library)))]
        if objections or not clone:
            return Delivery(objections=objections)
        subject = f"Add {articles[0].title or manifest.title}"
        commit = await clone.commit(files, subject, manifest.key, manifest.topic)
        branch = clone.article_branch(manifest.slug) if collection.site.publish == "branch" else clone.branch
        await fence()
        try:
            await clone.push(commit, branch)
        except GitError as error:
            failure = error
            await asyncio.sleep(random.uniform(0, 0.3 * pushes))
    raise failure


def as_delivered(draft: Draft, blog: Blog) -> tuple[list[Article], list[str]]:
    """A draft's articles as they would be committed now, and warnings about their form."""
    articles, manifest, now = draft.articles(), draft.manifest, datetime.now(UTC)
    if not articles:
        raise UsageError(f"{draft.folder} holds no article. Put the files back, or reject the draft.")
    texts = {article.language: article.text for article in articles}
    if manifest.stamps is None:
        formed = blog.form.upgrade(texts, manifest.place, now)
    else:
        formed = blog.form.restamp(texts, manifest.place, manifest.stamps, now)
    pairs = zip(articles, blog.new_articles(formed), strict=True)
    return [replace(new, file=old.file, unreadable=old.unreadable) for old, new in pairs], formed.warnings


async def _taken(clone: Clone, library: Library, articles: Sequence[Article], paths: list[str]) -> list[str]:
    # Folded, because the site may be built on a file system that ignores case.
    tree = {path.lower() for path in await clone.tree()}
    folders = {str(folder) for path in tree for folder in PurePosixPath(path).parents}
    taken = (path for path in paths if path.lower() in tree or path.lower() in folders)
    objections = [f"{path} exists already. It is never overwritten." for path in taken]
    for folder in {str(folder) for path in paths for folder in PurePosixPath(path.lower()).parents} & tree:
        objections.append(f"{folder} is a link, a file or a submodule, so nothing is written below it.")
    place, blog = articles[0].place or Place(articles[0].slug), library.blog
    if not objections and (owner := library.owner_of(place) or clone.branch_named(place.slug)):
        objections.append(f"The slug {place.slug!r} is taken by {owner}.")
    for address in () if objections else filter(None, map(blog.address, articles)):
        if page := blog.page_at(address):
            objections.append(f"The address {address} is taken by {page.file}.")
    return [f"{objection} To publish, change `slug` in draft.json." for objection in objections]
