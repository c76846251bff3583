"""What a rule of the gate is, and what it may look at."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Literal

from attrs import frozen

from editdesk.blog.article import Article
from editdesk.blog.blog import Blog
from editdesk.gate.leeway import Leeway, Spot
from editdesk.gate.library import Library, Neighbour
from editdesk.markup.reading import Reading
from editdesk.policy.config import Gate

Severity = Literal["error", "warning"]
THE_LINE = "\n"
"""As an excerpt, it stands for the finding's whole line."""


@frozen
class Finding:
    """A rule gives the line and the message. The gate adds the rest."""

    line: int
    message: str
    excerpt: str = THE_LINE
    severity: Severity = "error"
    also_on: tuple[int, ...] = ()
    """The other lines of a finding that is spread over the article."""
    rule: str = ""
    file: str = ""

    @property
    def description(self) -> str:
        quoted = f" «{self.excerpt}»" if self.excerpt else ""
        return f"[{self.rule}] {self.message}{quoted}"

    def __str__(self) -> str:
        return f"{self.file}:{self.line} {self.description}"


@frozen
class ArticleSet:
    """The articles that are judged together, and a library that has them all."""

    articles: Sequence[Article]
    library: Library

    @cached_property
    def neighbours(self) -> dict[Article, list[Neighbour]]:
        return self.library.neighbours(self.articles, self.library.blog.site.gate.least_similarity)


class Page:
    """One article while it is judged. Its parsed form is several times its size, so it is not kept."""

    def __init__(self, article: Article, together: ArticleSet) -> None:
        self.article = article
        self.together = together
        self.library = together.library
        self.blog = together.library.blog
        self.gate = self.blog.site.gate

    @cached_property
    def readings(self) -> list[Reading]:
        return self.blog.readings(self.article)

    @property
    def reading(self) -> Reading:
        """The one by which the wording is judged."""
        return self.readings[0]


@frozen
class Rule:
    name: str
    told: str | Callable[[Blog], Iterable[str]]
    """What the agent hears of the rule in advance, which costs less than a revision."""
    check: Callable[[Page], Iterable[Finding]] | None
    """None for the site's own command, which the gate runs last and on many articles at once."""
    severity: Severity = "error"
    before_writing: bool = False
    """Whether a run judges this on the proposal instead, since a finished article is paid for."""
    is_local: bool = True
    """Whether it judges passages, and not the front matter or the article as a whole."""
    needs_research: bool = False
    """Whether it can judge only within a run that did research. Elsewhere the text is a person's."""
    fix: Callable[[str], str] | None = None
    """The rule's own fix for the text of a passage. It changes only what is certain, and no line break."""
    leeway: Callable[[Spot], Iterable[Leeway]] = lambda _: ()
    """What the agent may change for a finding. Without any, no repair of its passage is asked for."""
    repair: str = ""
    """That leeway in words, for the agent."""

    def tell(self, blog: Blog) -> Iterable[str]:
        return [self.told] if isinstance(self.told, str) else self.told(blog)

    def severity_on(self, gate: Gate) -> Severity | None:
        chosen = gate.severity.get(self.name, self.severity)
        return None if chosen == "off" else chosen
