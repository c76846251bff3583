"""One site's articles, wherever they are: the repository, the drafts folder, and the way between."""

import asyncio
import random
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import PurePosixPath

from editdesk.articles.article import Article
from editdesk.articles.blog import Blog, read_blog
from editdesk.articles.clone import Clone, Publication
from editdesk.articles.drafts import Draft, Drafts
from editdesk.articles.form import Formed
from editdesk.articles.gate import Finding, errors, judge, rules_after_writing
from editdesk.articles.layout import Layout, Place
from editdesk.articles.library import Library
from editdesk.errors import GitError, UsageError
from editdesk.policy.config import Config

PUSHES = 12


@dataclass(frozen=True)
class Delivery:
    publication: Publication | None = None
    objections: Sequence[str] = ()
    """Why the article is held instead."""
    warnings: Sequence[str] = ()


class Desk:
    def __init__(self, config: Config, name: str) -> None:
        self.name, self.site = name, config.site(name)
        self.drafts = Drafts(config, name)
        self.clone = Clone(config.folder, name, self.site.repo, self.site.branch) if self.site.repo else None
        self.layout = Layout(self.site.path, self.site.languages)
        self.project = config.folder
        self._blog: tuple[dict[str, str], Blog] | None = None

    async def blog(self) -> Blog:
        """The repository as last fetched."""
        heads = self.clone.heads if self.clone else {}
        if self._blog is None or self._blog[0] != heads:
            self._blog = (
                heads,
                await read_blog(self.site, self.clone) if self.clone and heads else Blog(self.site),
            )
        return self._blog[1]

    async def library(self, without_key: str | None = None) -> Library:
        """The repository as last fetched, and the drafts of other runs."""
        blog = await self.blog()
        articles = list(blog.articles)
        in_repository = {article.slug for article in articles}
        for draft in self.drafts.all():
            manifest = draft.manifest
            is_kept = draft.is_open or manifest.status == "approved"
            if is_kept and manifest.key != without_key and manifest.slug.lower() not in in_repository:
                articles += draft.articles()
        return Library(blog, articles)

    async def publication(self, key: str) -> Publication | None:
        publications = await self.clone.publications() if self.clone else []
        return next((publication for publication in publications if publication.key == key), None)

    async def used_topics(self) -> list[str]:
        publications = await self.clone.publications() if self.clone else []
        return [
            *(p.topic for p in publications),
            *(draft.manifest.topic or "" for draft in self.drafts.all()),
        ]

    async def gate(self, articles: Sequence[Article], library: Library) -> list[Finding]:
        return await judge(articles, library, rules_after_writing(), project=self.project, clone=self.clone)

    async def formed(self, texts: dict[str, str], place: Place, moment: datetime) -> Formed:
        """The agent's files in the site's form, with a date that delivery will replace."""
        return await asyncio.to_thread((await self.blog()).form.write, texts, place, moment)

    def branch_named(self, slug: str) -> str | None:
        """In words, the branch that would keep this slug's from being created."""
        ours = f"{self.clone.article_branch(slug)}/".lower() if self.clone else ""
        heads = self.clone.heads if self.clone else {}
        return next((f"the branch {head}" for head in heads if f"{head}/".lower().startswith(ours)), None)

    async def deliver(self, draft: Draft, fence: Callable[[], Awaitable[None]] | None = None) -> Delivery:
        """Safe to repeat: a commit that carries the run's key is looked for first. Never forces."""
        clone, manifest = self.clone, draft.manifest
        if clone is None:
            raise UsageError(f"sites.{self.name}: there is nowhere to publish. Set `repo`.")
        rejection: GitError | None = None
        heads: dict[str, str] | None = None
        warnings: list[str] = []
        for pushes in range(PUSHES + 1):
            await clone.fetch()
            if publication := await self.publication(manifest.key):
                return Delivery(publication, warnings=warnings)
            if clone.heads == heads or pushes == PUSHES:
                break  # Nobody got in first, so trying again would change nothing.
            heads = clone.heads
            library = await self.library(manifest.key)
            articles, warnings = await asyncio.to_thread(as_delivered, draft, library.blog)
            files = {self.layout.path(article.place): article.text for article in articles if article.place}
            objections = await self._taken(clone, library, articles, list(files))
            objections = objections or [*map(str, errors(await self.gate(articles, library)))]
            if objections:
                return Delivery(objections=objections)
            commit = await clone.commit(
                files, f"Add {articles[0].title or manifest.title}", manifest.key, manifest.topic
            )
            if fence:
                await fence()
            try:
                await clone.push(
                    commit,
                    clone.article_branch(manifest.slug) if self.site.publish == "branch" else clone.branch,
                )
            except GitError as error:
                rejection = error
                await asyncio.sleep(random.uniform(0, 0.3 * pushes))
        raise rejection or GitError(
            f"{self.name}: the push was accepted, but the commit is not on the remote."
        )

    async def _taken(
        self, clone: Clone, library: Library, articles: Sequence[Article], paths: list[str]
    ) -> list[str]:
        # Folded, because the site may be built on a file system that ignores case.
        tree = {path.lower() for path in await clone.tree()}
        folders = {str(folder) for path in tree for folder in PurePosixPath(path).parents}
        objections = [
            f"{path} exists already. It is never overwritten."
            for path in paths
            if path.lower() in tree | folders
        ]
        for folder in {
            str(folder) for path in paths for folder in PurePosixPath(path.lower()).parents
        } & tree:
            objections.append(f"{folder} is a link, a file or a submodule, so nothing is written below it.")
        place, blog = articles[0].place or Place(articles[0].slug), library.blog
        if not objections and (owner := library.owner_of(place) or self.branch_named(place.slug)):
            objections.append(f"The slug {place.slug!r} is taken by {owner}.")
        for address in () if objections else filter(None, map(blog.address, articles)):
            if page := blog.page_at(address):
                objections.append(f"The address {address} is taken by {page.file}.")
        return [f"{objection} To publish, change `slug` in draft.json." for objection in objections]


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
