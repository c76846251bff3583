"""Links to other sites that neither the run's research nor the owner has shown the agent."""

from collections.abc import Iterable, Iterator

from editdesk.articles.blog import Blog
from editdesk.articles.citations import citations_in
from editdesk.articles.rule import Fault, Page, Rule
from editdesk.links import addresses_in

CANNOT_JUDGE = (
    "[unseen-source] The run has no search result or fetched page that editdesk can read, "
    "so the outside links were not checked. Open them before you rely on them."
)


def disputed(findings: Iterable[str]) -> set[str]:
    """The addresses that this rule's findings name."""
    return addresses_in("\n".join(f.rpartition("«")[0] for f in findings if f"[{RULE.name}]" in f))


def _tell(blog: Blog) -> Iterator[str]:
    yield "Link to another site only at an exact address that research or the owner has shown you."


def _check(page: Page) -> Iterator[Fault]:
    if not (provenance := page.library.provenance):
        return
    for citation in citations_in(page.reading, page.blog):
        if provenance.is_unseen(citation):
            has_failed = citation.is_among(provenance.failed)
            cause = "Research could not open" if has_failed else "No search or fetch of this run showed"
            fix = "Link to a page that research found, or drop the link and what rests on it alone."
            yield Fault(citation.line, f"{cause} {citation.written}. {fix}", citation.written)


RULE = Rule("unseen-source", _tell, _check, needs_research=True)
