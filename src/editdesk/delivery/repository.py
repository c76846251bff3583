"""One site's repository: its clone, the blog in it, and its gate."""

from collections.abc import Sequence

from editdesk.blog.article import Article
from editdesk.blog.blog import Blog, read_blog
from editdesk.blog.layout import Layout
from editdesk.delivery.destinations import destination_of
from editdesk.errors import GitError
from editdesk.gate.judge import judge, rules_after_writing
from editdesk.gate.library import Library
from editdesk.gate.rule import Finding
from editdesk.git.clone import Clone, Publication
from editdesk.policy.config import Config


class Repository:
    def __init__(self, config: Config, name: str) -> None:
        self.name = name
        self.site = config.site(name)
        self.destination = destination_of(self.site)
        self.clone = Clone(config.folder, name, self.site.repo, self.site.branch) if self.site.repo else None
        self.layout = Layout(self.site.path, self.site.languages)
        self.config = config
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

    async def publication(self, key: str) -> Publication | None:
        return await self.destination.has(self.clone, key) if self.clone else None

    async def topics(self) -> list[str]:
        """Those of the site's commits, also under a name that it no longer has."""

        def is_ours(name: str) -> bool:
            return name == self.name or name not in self.config.sites

        return [one.topic for one in await self.clone.publications(is_ours)] if self.clone else []

    async def gate(
        self, articles: Sequence[Article], library: Library, names: Sequence[str] = (), may_fork: bool = False
    ) -> list[Finding]:
        """Without `names` it applies the rules for a finished article."""
        names = names or rules_after_writing()
        return await judge(articles, library, names, self.project, self.clone, may_fork)
