"""Articles put through the gate and then through a real generator, many to a build."""

import os
import re
import subprocess

import html5lib
import pytest

from editdesk.blog.article import Article
from editdesk.blog.layout import Place
from editdesk.gate.judge import Judge, errors
from editdesk.gate.library import Library
from tests.support.blogs import NODE, NOW, blog_of, build, write_files

PRIVATE = "a-private-setting"
_HUGO = {
    "layouts/_default/single.html": "{{ .Content }}",
    "layouts/shortcodes/tip.html": "<aside>{{ .Inner }}</aside>",
    "layouts/shortcodes/note.html": "<aside>{{ .Inner | markdownify }}</aside>",
    "config.toml": f'baseURL = "/"\n[params]\ntoken = "{PRIVATE}"\n'
    "[markup.goldmark.renderer]\nunsafe = true\n[markup.goldmark.parser.attribute]\nblock = true\n",
}
_JEKYLL = {"_config.yml": f'token: {PRIVATE}\nbaseurl: ""\npermalink: /:title.html\n'}
_MDX = {"path": "{slug}.mdx", "gate": {"components": ["Callout"]}}
SITES = {
    "hugo": (_HUGO, {"path": "content/{slug}.md", "gate": {"components": ["tip", "note"]}}),
    "jekyll": (_JEKYLL, {"path": "_posts/2020-01-01-{slug}.md"}),
    "mdx": ({}, _MDX),
    "mdx-with-plugins": ({"package.json": '["@mdx-js/mdx", "remark-gfm", "remark-math"]'}, _MDX),
    "markdown": ({}, {"path": "{slug}.md"}),
    "zenn": ({}, {"path": "articles/{slug}.md"}),
}
# These are written out, and not taken from the gate, so that the gate is not its own judge.
_RUNS = {"script", "style", "iframe", "form", "input", "meta", "svg", "object", "embed", "textarea", "link"}


class Blog:
    def __init__(self, kind, folder, files=None, **site):
        self.kind, self.folder = kind, folder
        own_files, settings = SITES[kind]
        generator = kind.partition("-")[0]
        settings = settings | {"languages": ["en"], "generator": generator} | site
        self.blog = blog_of(folder, generator, own_files | (files or {}), **settings)

    def from_agent(self, body, front=""):
        """The article as it would be committed."""
        text = f'---\ntitle: "Tea"\ndescription: "Tea"\n{front}\n---\n{body}\n'
        formed = self.blog.form.write({"en": text}, Place("tea"), NOW.replace(year=2020))
        delivered = self.blog.form.restamp(formed.texts, formed.place, formed.stamps, NOW.replace(year=2020))
        return self.blog.new_articles(delivered)[0]

    def as_it_is(self, body, front=""):
        """An article that someone else has committed."""
        text = f'---\ntitle: "Tea"\ndescription: "Tea"\n{front}\n---\n{body}\n'
        return Article(self.blog.layout.path(Place("tea")), text, "en", Place("tea", "en"), published=True)

    def objections(self, article, rules=("unsupported-syntax",)):
        return errors(Judge([article], Library(self.blog), rules).findings())

    def pages(self, articles, program):
        """The HTML of each. The build must succeed."""
        names = [f"a{number}" for number in range(len(articles))]
        texts = (re.sub(r"(?m)^slug: .*\n", "", article.text, count=1) for article in articles)
        write_files(
            self.folder, dict(zip((self.blog.layout.path(Place(n)) for n in names), texts, strict=True))
        )
        output = self.folder / "_built"
        if self.kind.startswith("mdx"):
            output = self.folder
            if not (NODE / "node_modules" / "remark-math").exists():
                (pytest.fail if os.environ.get("CI") else pytest.skip)(f"run `npm install` in {NODE}")
            command = [program("node"), NODE / "pages.mjs", output, *["plugins"] * (self.kind != "mdx")]
            done = subprocess.run(command, capture_output=True, text=True)
            assert done.returncode == 0, done.stderr
        else:
            build(self.kind, self.folder, output, program)
        suffix = "/index.html" if self.kind == "hugo" else ".html"
        return [(output / f"{name}{suffix}").read_text(encoding="utf-8") for name in names]


def read(html):
    """What a browser makes of a page: its text, and whatever in it could take effect."""
    root = html5lib.parseFragment(html, namespaceHTMLElements=False)
    effects = [PRIVATE] * (PRIVATE in html)
    for element in list(root.iter()):
        if not isinstance(element.tag, str):
            element.text = ""  # A comment.
            continue
        is_checkbox = element.get("type") == "checkbox" and "disabled" in element.attrib
        effects += [element.tag] * (element.tag.rpartition("}")[2] in _RUNS and not is_checkbox)
        for name, value in element.attrib.items():
            address = re.sub(r"[\t\n\r]", "", value).strip().lower()
            if name.startswith("on") or (
                name in ("href", "src") and address.startswith(("javascript:", "data:"))
            ):
                effects.append(f"{name}={value}")
    return "".join(root.itertext()), effects
