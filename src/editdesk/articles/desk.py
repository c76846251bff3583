"""One site's articles, wherever they are: the repository, the drafts folder, and the way between."""

import asyncio
import random
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import PurePosixPath
from zoneinfo import ZoneInfo

from editdesk.articles.article import Article
from editdesk.articles.clone import Clone, Publication
from editdesk.articles.command import run_command
from editdesk.articles.drafts import Draft, Drafts
from editdesk.articles.front_matter import stamped
from editdesk.articles.gate import Finding, Judge, errors
from editdesk.articles.layout import Layout
from editdesk.articles.library import Library
from editdesk.errors import GitError, UsageError
from editdesk.policy.config import Config

PUSHES = 12


@dataclass(frozen=True)
class Delivery:
    publication: Publication | None = None
    objections: Sequence[str] = ()
    """Why the article is held instead."""


class Desk:
    def __init__(self, config: Config, name: str) -> None:
        self.name, self.site = name, config.site(name)
        self.drafts = Drafts(config, name)
        self.clone = Clone(config, name) if self.site.repo else None
        self.layout = Layout(self.site.path, self.site.languages)
        self._project = config.folder

    async def library(self, without_key: str | None = None) -> Library:
        """The repository as last fetched, and the drafts of other runs."""
        articles = await self.clone.articles() if self.clone else []
        in_repository = {article.slug for article in articles}
        for draft in self.drafts.all():
            manifest = draft.manifest
            is_kept = draft.is_open or manifest.status == "approved"
            if is_kept and manifest.key != without_key and manifest.slug.lower() not in in_repository:
                articles += draft.articles(self.site)
        return Library(articles)

    async def publication(self, key: str) -> Publication | None:
        publications = await self.clone.publications() if self.clone else []
        return next((publication for publication in publications if publication.key == key), None)

    async def used_topics(self) -> list[str]:
        publications = await self.clone.publications() if self.clone else []
        return [
            *(p.topic for p in publications),
            *(draft.manifest.topic or "" for draft in self.drafts.all()),
        ]

    async def gate(
        self, articles: Sequence[Article], library: Library, *, allow_similar: bool
    ) -> list[Finding]:
        findings = await asyncio.to_thread(
            lambda: Judge(self.site, articles, library, allow_similar=allow_similar).findings()
        )
        # The command may be the site's build, which would run whatever the syntax rule has just found.
        if not any(finding.rule == "unsupported-syntax" for finding in errors(findings)):
            findings += await run_command(self.site, self._project, articles, self.clone)
        return findings

    def dated(self, text: str) -> str:
        return stamped(
            text, self.site.date_key, datetime.now(ZoneInfo(self.site.timezone)).date().isoformat()
        )

    def articles_of(self, draft: Draft) -> list[Article]:
        """As they would be delivered today."""
        articles = [replace(article, text=self.dated(article.text)) for article in draft.articles(self.site)]
        if not articles:
            raise UsageError(f"{draft.folder} holds no article. Put the files back, or reject the draft.")
        return articles

    async def deliver(self, draft: Draft, fence: Callable[[], Awaitable[None]] | None = None) -> Delivery:
        """Safe to repeat: a commit that carries the run's key is looked for first. Never forces."""
        clone, manifest = self.clone, draft.manifest
        if clone is None:
            raise UsageError(f"sites.{self.name}: there is nowhere to publish. Set `repo`.")
        articles = self.articles_of(draft)
        files = {self.layout.path(article.place): article.text for article in articles if article.place}
        rejection: GitError | None = None
        heads: dict[str, str] | None = None
        for pushes in range(PUSHES + 1):
            await clone.fetch()
            if publication := await self.publication(manifest.key):
                return Delivery(publication)
            if clone.heads == heads or pushes == PUSHES:
                break  # Nobody got in first, so trying again would change nothing.
            heads = clone.heads
            library = await self.library(manifest.key)
            objections = await self._taken(clone, library, manifest.slug, list(files))
            objections = objections or [
                *map(str, errors(await self.gate(articles, library, allow_similar=manifest.allow_similar)))
            ]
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

    async def _taken(self, clone: Clone, library: Library, slug: str, paths: list[str]) -> list[str]:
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
        published = [article for article in library.languages_of(slug) if article.published]
        if not objections and (published or clone.article_branch(slug) in clone.heads):
            objections.append(
                f"The slug {slug!r} is taken by {published[0].file if published else 'a branch'}."
            )
        return [
            f"{objection} To publish, change `slug` in draft.json and the front matter."
            for objection in objections
        ]
