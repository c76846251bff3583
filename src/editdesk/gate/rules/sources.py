"""Links to other sites."""

from collections.abc import Iterator

from editdesk.gate.rule import Finding, Page, Rule


def _check(page: Page) -> Iterator[Finding]:
    outside = set()
    for link in page.reading.document.links:
        if link.alternative is None and not page.blog.is_own(link.target):
            outside.add(link.target.partition("#")[0])
        if len(outside) >= 2:
            return
    yield Finding(1, f"The article links to {len(outside)} outside sources. Link at least two.", "")


_TOLD = "At least two outside sources are linked, if you have been shown so many."
RULE = Rule("sources", lambda blog: [_TOLD], _check, "warning", is_local=False)
