"""What the agent is told about a blog: its keys, categories and tags."""

from collections import Counter
from collections.abc import Sequence

from editdesk.blog.blog import Blog
from editdesk.blog.form.keys import CATEGORIES, DESCRIPTIONS, LABELS, Key
from editdesk.redaction import one_line

_KIND_WORDS = {
    "string": "text",
    "boolean": "true or false",
    "integer": "a whole number",
    "number": "a number",
    "list": "a list",
    "table": "a table",
    None: "text",
}


def key_lines(blog: Blog) -> list[str]:
    """The front-matter keys that the agent is asked for, such as `level: text; one of: easy, hard`."""
    return [_key_line(name, key, blog) for name, key in blog.form.keys.asked.items()]


def categories(blog: Blog) -> Counter[str]:
    """Those that the blog has, with the number of files in each."""
    if blog.layout.has("category"):
        return Counter(a.place.category for a in blog.conventions.articles if a.place and a.place.category)
    return _counted(blog, CATEGORIES)


def tags(blog: Blog) -> Counter[str]:
    return _counted(blog, LABELS)


def _counted(blog: Blog, keys: Sequence[str]) -> Counter[str]:
    used = blog.conventions.keys
    return sum((used[key].values for key in keys if key in used), Counter[str]())


def _key_line(name: str, key: Key, blog: Blog) -> str:
    convention = key.convention
    listed = {k.lower(): v for k, v in blog.site.gate.values.items()}.get(name)
    if hint := blog.generator.hints.get(name):
        about = hint
    elif name in ("title", *DESCRIPTIONS):
        about = "in the file's language"
    elif choices := listed or (convention and convention.choices):
        about = f"one of: {', '.join(choices)}"
    elif convention and convention.values and key.kind != "boolean":
        about = f"such as {', '.join(one_line(value, 60) for value, _ in convention.values.most_common(3))}"
    else:
        about = ""
    return one_line(f"{key.name}: {_KIND_WORDS[key.kind]}; {about}".rstrip("; "), 5000)
