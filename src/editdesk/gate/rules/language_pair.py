"""The languages of one article."""

from collections.abc import Iterator

from editdesk.blog.article import Article
from editdesk.blog.blog import Blog
from editdesk.gate.rule import Finding, Page, Rule


def _tell(blog: Blog) -> Iterator[str]:
    keys = [key for key in blog.site.gate.shared if key.lower() in blog.form.keys.open and key != "category"]
    if keys:
        yield f"These keys are the same in every language: {', '.join(keys)}."


def _check(page: Page) -> Iterator[Finding]:
    article = page.article
    languages = page.blog.site.languages
    # Two categories may each have an article of this slug, so the one in the same category counts.
    category = _shared_value(article, "category")
    versions = page.library.languages_of(article.slug)
    namesakes = sorted(versions, key=lambda other: _shared_value(other, "category") != category)
    group = {other.language: other for other in reversed(namesakes)}
    # A loose file's other languages could be anywhere.
    for language in languages if article.place else ():
        is_expected = not article.published or page.library.is_always_translated(article.language, language)
        if language not in group and is_expected:
            message = f"The article has no `{language}` version with the slug {article.slug!r}. Add it."
            yield Finding(1, message, "")
    first = next((group[language] for language in languages if language in group), article)
    if article.language == first.language or article.front.problem or first.front.problem:
        return
    for key in page.gate.shared:
        if key in ("slug", "category") and not page.blog.form.keys.follows_path(key):
            continue
        mine, theirs = (_shared_value(one, key) for one in (article, first))
        if mine != theirs:
            message = f"`{key}` is {mine!r} here and {theirs!r} in {first.file}. Make them agree."
            yield Finding(article.line_of(key), message)


def _shared_value(article: Article, key: str) -> str:
    by_path = getattr(article.place, key, None) if key in ("slug", "category") else None
    return article.front.text(key) or by_path or ""


RULE = Rule("language-pair", _tell, _check, is_local=False)
