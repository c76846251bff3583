"""The keys and values above the text."""

from collections.abc import Iterator
from datetime import UTC, datetime

from editdesk.blog.blog import Blog
from editdesk.blog.generators import KeyProblem
from editdesk.gate.rule import Finding, Page, Rule


def _tell(blog: Blog) -> Iterator[str]:
    if keys := [key for key in blog.form.keys.required if key.lower() in blog.form.keys.open]:
        yield f"The front matter has: {', '.join(keys)}."


def _check(page: Page) -> Iterator[Finding]:
    article = page.article
    if article.front.problem:
        yield Finding(1, article.front.problem)
        return
    for key in article.front.repeated:
        is_built = article.published and page.blog.generator.takes_repeated_keys
        message = f"`{key}` stands twice, which most generators refuse. Keep one."
        yield Finding(article.line_of(key), message, severity="warning" if is_built else "error")
    found = [*_missing(page), *_misplaced(page), *page.blog.generator.findings(article.front)]
    for key, message in found if article.published else [*found, *_steering(page)]:
        yield Finding(article.line_of(key), message)


def _missing(page: Page) -> Iterator[KeyProblem]:
    article = page.article
    front = page.article.front
    form = page.blog.form
    for key in page.gate.required if article.published else form.keys.required:
        is_miswritten = key not in front.entries and not page.blog.generator.ignores_key_case
        # The date is stamped on delivery.
        if (is_miswritten or not front.items(key)) and (article.published or key != form.stamper.key):
            other = next((k for k in front.entries if k != key and k.lower() == key.lower()), None)
            fix = f"Write `{other}` as `{key}`." if other else "Add it."
            yield key, f"`{key}` is missing or empty. {fix}"


def _misplaced(page: Page) -> Iterator[KeyProblem]:
    article = page.article
    front = page.article.front
    keys = page.blog.form.keys
    for key, allowed in page.gate.values.items():
        if key != "category" or keys.follows_path(key):
            for item in front.items(key):
                if item not in allowed:
                    yield key, f"`{key}` is {item!r}. Use one of: {', '.join(allowed)}."
    has_own_slug = article.published and page.blog.generator.reads_slug
    for key in filter(keys.follows_path, ["category"] if has_own_slug else ["slug", "category"]):
        by_path = getattr(article.place, key, None)
        if by_path and key in front.entries and front.text(key) != by_path:
            yield key, f"`{key}` is {front.text(key)!r}, but the path has {by_path!r}. Use that."


def _steering(page: Page) -> Iterator[KeyProblem]:
    """The site's form drops such keys from what the agent writes, so only a person's edit can do these."""
    blog = page.blog
    front = page.article.front
    stamper = page.blog.form.stamper
    key = blog.generator.hiding_key(front)
    # A site may choose to commit its articles unpublished.
    if key and blog.form.keys.fixed.get(key) != front.value(key):
        yield key, f"With `{key}` set to {front.text(key)}, no page is built. Change it."
    for key in ("aliases", "redirect_from"):
        for address in front.items(key):
            if (owner := blog.page_at(address)) and owner.slug != page.article.slug:
                yield key, f"`{key}` would replace {owner.file}, which is at {address}. Take that out."
    if page.article.place and (written := front.text(stamper.key)) and not stamper.is_readable(written):
        example = stamper.in_format(datetime.now(UTC), stamper.format).text
        message = f"`{stamper.key}` is {written!r}, which the blog cannot read as a date."
        yield stamper.key, f"{message} Write it like {example}."


RULE = Rule("front-matter", _tell, _check, is_local=False)
