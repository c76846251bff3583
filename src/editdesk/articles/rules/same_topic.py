"""Articles that repeat each other. A run compares its proposal instead, in topics.py."""

from collections.abc import Iterator

from editdesk.articles.rule import Fault, Page, Rule


def _check(page: Page) -> Iterator[Fault]:
    article = page.article
    if close := page.batch.neighbours.get(article):
        # Too many close articles are no repeats, so one that has its place is only warned of.
        may_block = not article.place or (article.published and RULE.name in page.gate.severity)
        blocks = may_block and any(
            one.is_repeated_by(article.title, page.gate.block_similarity) for one in close
        )
        message = (
            f"The topic is close to {'; '.join(map(str, close))}. Give the article a subject of its own."
        )
        yield Fault(article.line_of("title"), message, at_most="error" if blocks else "warning")


RULE = Rule(
    "same-topic",
    "A title and description [close to another article's](#topics). "
    "It sends a proposal back, and is only a warning once the article is written",
    lambda blog: ["The subject is not that of an article which the blog has."],
    _check,
    before_writing=True,
)
