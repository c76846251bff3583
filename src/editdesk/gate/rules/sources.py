"""Links to other sites."""

from collections.abc import Iterator

from editdesk.gate.rule import Finding, Page, Rule


def _check(page: Page) -> Iterator[Finding]:
    targets = (link.target for link in page.reading.document.links if link.alternative is None)
    outside = {target.partition("#")[0] for target in targets if not page.blog.is_own(target)}
    if len(outside) < 2:
        yield Finding(1, f"The article links to {len(outside)} outside sources. Link at least two.", "")


_TOLD = "At least two outside sources are linked, if you have been shown so many."
RULE = Rule("sources", _TOLD, _check, "warning", is_local=False)
