"""Articles that repeat each other. A run compares its proposal instead, in topics.py."""

from collections.abc import Iterator

from editdesk.gate.rule import Finding, Page, Rule


def _check(page: Page) -> Iterator[Finding]:
    article = page.article
    if close := page.together.neighbours.get(article):
        # Too many close articles are no repeats, so one that has its place is only warned of.
        may_block = not article.place or (article.published and RULE.name in page.gate.severity)
        least = page.gate.block_similarity
        blocks = may_block and any(one.is_repeated_by(article.title, least) for one in close)
        others = "; ".join(map(str, close))
        message = f"The topic is close to {others}. Give the article a subject of its own."
        yield Finding(article.line_of("title"), message, severity="error" if blocks else "warning")


_TOLD = "The subject is not that of an article which the blog has."
RULE = Rule("same-topic", _TOLD, _check, before_writing=True, is_local=False)
