"""One site's articles, both those in its repository and those in its drafts folder."""

from collections.abc import Sequence

from editdesk.blog.article import Article
from editdesk.blog.blog import Blog, read_blog
from editdesk.blog.layout import Layout
from editdesk.drafts.folder import Drafts
from editdesk.drafts.labels import OPEN
from editdesk.errors import GitError
from editdesk.gate.judge import judge, rules_after_writing
from editdesk.gate.library import Library
from editdesk.gate.rule import Finding
from editdesk.git.clone import Clone, Publication
from editdesk.policy.config import Config


class Repository:
    def __init__(self, config: Config, name: str) -> None:
        self.name, self.site = name, config.site(name)
        self.drafts = Drafts(config, name)
        self.clone = Clone(config.folder, name, self.site.repo, self.site.branch) if self.site.repo else None
        self.layout = Layout(self.site.path, self.site.languages)
        self.project = config.folder
        self._blog: tuple[dict[str, str], Blog] | None = None
        self._is_fetched = False
        self._fetch_error: GitError | None = None

    async def fetch_once(self) -> GitError | None:
        """If the remote is out of reach but an older copy is here, it uses that and returns the error."""
        if self.clone and not self._is_fetched:
            try:
                await self.clone.fetch()
            except GitError as error:
                if not self.clone.exists:
                    raise
                await self.clone.open()
                self._fetch_error = error
            self._is_fetched = True
        return self._fetch_error

    async def blog(self) -> Blog:
        """The repository as last fetched."""
        heads = self.clone.heads if self.clone else {}
        if self._blog is None or self._blog[0] != heads:
            blog = await read_blog(self.site, self.clone) if self.clone and heads else Blog(self.site)
            self._blog = (heads, blog)
        return self._blog[1]

    async def library(self, without_key: str | None = None) -> Library:
        """The repository as last fetched, and the drafts of other runs."""
        blog = await self.blog()
        articles = list(blog.articles)
        in_repository = {article.slug for article in articles}
        for draft in self.drafts.where(lambda _, label: label.status in (*OPEN, "approved")):
            manifest = draft.manifest
            if (
                not manifest.targets
                and manifest.key != without_key
                and manifest.slug.lower() not in in_repository
            ):
                articles += draft.articles()
        return Library(blog, articles)

    async def publication(self, key: str) -> Publication | None:
        publications = await self.clone.publications() if self.clone else []
        return next((publication for publication in publications if publication.key == key), None)

    async def used_topics(self) -> list[str]:
        publications = await self.clone.publications() if self.clone else []
        return [p.topic for p in publications] + [label.topic or "" for label in self.drafts.labels()]

    async def gate(
        self, articles: Sequence[Article], library: Library, names: Sequence[str] = (), may_fork: bool = False
    ) -> list[Finding]:
        """Without `names` it applies the rules for a finished article."""
        names = names or rules_after_writing()
        return await judge(articles, library, names, self.project, self.clone, may_fork)
