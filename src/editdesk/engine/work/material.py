"""The files about a blog that are mounted in a session, and its newest titles for the prompt."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from editdesk.blog.article import Article
from editdesk.blog.blog import Blog
from editdesk.blog.guide import categories, key_lines, tags
from editdesk.errors import UsageError
from editdesk.files import MAX_BYTES, read_text
from editdesk.gate.library import Library
from editdesk.redaction import SECRET, one_line, redact

_MODELS = 2
_MODEL_CHARACTERS = 20_000
_MOST_LABELS = 300


def newest_titles(library: Library) -> list[str]:
    """One for each article, in the site's first language if it has that."""
    titles: dict[str, str] = {}
    for article in library.newest_first:
        if article.slug not in titles or article.language == library.blog.site.languages[0]:
            titles[article.slug] = one_line(article.title, 150)
    return list(titles.values())


def material(library: Library) -> dict[str, str]:
    """The files to mount, by name. They hold no date, so that a retry tomorrow makes the same ones."""
    blog = library.blog
    texts = {
        "guide.md": "\n".join(_guide(blog)) if blog.conventions.articles else "",
        "articles.tsv": "".join(_listing(library)),
        "notes.md": read_notes(blog.site.notes),
    }
    return {name: redact(text) for name, text in texts.items() if text}


def read_notes(paths: Sequence[Path]) -> str:
    parts = []
    size = 0
    for path in paths:
        try:
            text = read_text(path)
        except UsageError as error:
            raise UsageError(f"notes: {error}") from error
        if found := SECRET.search(text):
            line = text.count("\n", 0, found.start()) + 1
            raise UsageError(f"notes: {path}, line {line}: this looks like an API key. Take it out.")
        if (size := size + len(text.encode())) > MAX_BYTES:
            raise UsageError(f"notes: with {path}, the notes pass the limit of 5 MB. Name fewer.")
        parts.append(f"===== {one_line(path.name)} =====\n\n{text}\n")
    return "\n".join(parts)


def _guide(blog: Blog) -> Iterator[str]:
    yield "# The blog\n\n## Front-matter keys that you write\n"
    yield from (f"- {line}" for line in key_lines(blog))
    if optional := [key.name for key in blog.form.keys.open.values() if not key.is_asked]:
        yield f"\nSome articles also have: {one_line(', '.join(optional), 2000)}."
    counted = categories(blog)
    if allowed := blog.site.gate.values.get("category"):
        counted = Counter({name: counted[name] for name in allowed})
    for heading, counts in (("Categories", counted), ("Tags", tags(blog))):
        if counts:
            yield f"\n## {heading}, with the number of files that have each\n"
            for name, count in counts.most_common(_MOST_LABELS):
                yield f"- {one_line(name, 100)} ({count})"
    yield "\n## Recent articles\n\nThey are models of voice and form. Do not reuse their sentences."
    for article in model_articles(blog):
        cut = "\n[The rest is left out.]" if len(article.text) > _MODEL_CHARACTERS else ""
        yield f"\n===== {one_line(article.file)} =====\n\n{article.text[:_MODEL_CHARACTERS]}{cut}"


def model_articles(blog: Blog) -> Iterable[Article]:
    """The newest articles, in each of their languages."""
    slugs = list(dict.fromkeys(article.slug for article in blog.conventions.recent))[:_MODELS]
    return (article for article in blog.conventions.articles if article.slug in slugs)


def _listing(library: Library) -> Iterator[str]:
    blog = library.blog
    if library.newest_first:
        yield "title\taddress\tlanguage\n"
    for article in library.newest_first:
        is_live = article.published and not blog.generator.hiding_key(article.front)
        address = (blog.address(article) or "(not known)") if is_live else "(not published: do not link)"
        yield f"{one_line(article.title, 300)}\t{one_line(address, 500)}\t{article.language}\n"
