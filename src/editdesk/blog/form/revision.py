"""From the Markdown that the agent hands back to a new version of a file that is in the site's form."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from attrs import evolve

from editdesk.blog.article import Article
from editdesk.blog.blog import Blog
from editdesk.blog.form.dates import format_of
from editdesk.blog.form.keys import DESCRIPTIONS, Key
from editdesk.blog.form.new_article import accepted
from editdesk.blog.form.writer import DateText, front_matter_text, with_entry
from editdesk.front_matter import Entry, read_front_matter
from editdesk.markup.pieces import markup_in
from editdesk.redaction import one_line


def revisable_keys(blog: Blog, articles: Sequence[Article]) -> dict[str, Key]:
    """Once an article is published, every key but its title and description counts as the owner's."""
    keys = blog.form.keys.open
    asked = blog.form.keys.asked
    if not articles[0].published:
        return asked
    had = [name for name in DESCRIPTIONS if any(article.front.get(name) for article in articles)]
    usual = [name for name in DESCRIPTIONS if name in asked]
    return {name: keys[name] for name in ("title", *(had or usual)) if name in keys}


def in_agents_form(article: Article, keys: dict[str, Key]) -> str:
    """With YAML front matter that has only these keys."""
    values = {key.name: article.front.value(name) for name, key in keys.items()}
    entries = {name: Entry(value) for name, value in values.items() if value is not None}
    return front_matter_text(entries, "yaml") + article.body


def revised(blog: Blog, article: Article, text: str, keys: dict[str, Key]) -> tuple[str, list[str]]:
    """The file with the agent's text and values, and warnings. Its other keys stay as they were written."""
    front = read_front_matter(text)
    current = article
    warnings = []
    for name, key in keys.items():
        old, new = article.front.get(name), front.get(name)
        value = accepted(new, key) if new else None
        if new is None or value is None or (old and new.items == old.items):
            continue
        changed = _with_value(current, name, evolve(old, value=value) if old else Entry(value))
        if changed and not (article.published and blog.address(changed) != blog.address(article)):
            current = changed
        else:
            cause = "the page's address depends on it" if changed else "it cannot be replaced safely"
            warnings.append(f"{article.file}: `{key.name}` stays as it was, since {cause}.")
    others = ((name, entry) for name, entry in front.entries.items() if name.lower() not in keys)
    if ignored := [f"`{name}`" for name, entry in others if entry.items != article.front.items(name)]:
        listed = one_line(", ".join(ignored), 300)
        warnings.append(f"{article.file}: the agent's {listed} is not used, since only you set such a key.")
    head = current.text[: current.front.length].removesuffix("\n")
    return f"{head}\n{_body(blog, article, text[front.length :])}", warnings


def stamped(blog: Blog, article: Article, now: datetime) -> Article | None:
    """With the time under the site's `updated_key`, in the manner in which the article or the blog has it."""
    key = blog.site.updated_key or ""
    stamper = blog.form.stamper
    old = article.front.get(key)
    convention = blog.conventions.keys.get(key.lower())
    wanted = format_of(article.front.text(key)) or (convention and convention.date_format) or stamper.format
    text = stamper.in_format(now, blog.generator.usable_date_format(wanted)).text
    quote = old.quote if old and old.items else convention.manner.quote if convention else stamper.quote
    return _with_value(article, key, Entry(DateText(text), quote=quote), blog.form.keys.spelled(key.lower()))


def _with_value(article: Article, key: str, entry: Entry, spelling: str | None = None) -> Article | None:
    """None unless the front matter then reads as before in all but this key."""

    def others(one: Article) -> dict[str, Entry]:
        return {name: found for name, found in one.front.entries.items() if name.lower() != key.lower()}

    if article.front.problem:
        return None
    written = next((name for name in article.front.entries if name.lower() == key.lower()), spelling or key)
    changed = evolve(article, text=with_entry(article.text, written, entry))
    is_read_back = isinstance(entry.value, DateText) or changed.front.value(key) == entry.value
    return changed if is_read_back and changed.front.get(key) and others(changed) == others(article) else None


def _body(blog: Blog, article: Article, body: str) -> str:
    """A line with the owner's own markup is not escaped, since that is meant to take effect."""

    def pairs(text: str) -> Iterator[tuple[str, str]]:
        return zip(text.split("\n"), blog.escaped(text, True, article).split("\n"), strict=True)

    def markup(line: str) -> set[str]:
        return {*markup_in(line), *(set(line) & set("|$"))}

    untouched = set(article.body.split("\n"))
    owners = {piece for line, escaped in pairs(article.body) if line != escaped for piece in markup(line)}
    return "\n".join(line if line in untouched or markup(line) & owners else new for line, new in pairs(body))
