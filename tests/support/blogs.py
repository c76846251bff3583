"""A small blog of each kind, as files, and ways to read and to build one."""

import asyncio
import os
import re
import subprocess
from datetime import UTC, datetime
from pathlib import Path

import pytest

from editdesk.blog.blog import read_blog
from editdesk.blog.layout import Place
from editdesk.blog.local import Folder
from tests.support.policy import config

NODE = Path(__file__).with_name("node")
NOW = datetime(2026, 6, 1, 22, 30, 15, tzinfo=UTC)
"""In Tokyo it is the morning of 2 June."""
POSTS = [
    ("green-tea-water", "Water for green tea", "緑茶に合う水", "2026-03-25"),
    ("storing-leaves", "Storing loose leaves", "茶葉の保存", "2026-02-10"),
    ("choosing-a-kettle", "Choosing a kettle", "やかんを選ぶ", "2026-01-05"),
]
ENGLISH, JAPANESE = "Let the pot cool before you pour.", "注ぐ前に、少し冷ましてください。"
HUGO_THEME = {
    "layouts/index.html": '{{ range .Site.RegularPages }}<a href="{{ .RelPermalink }}"></a>{{ end }}',
    "layouts/_default/single.html": "<article>{{ .Content }}</article>",
    "layouts/shortcodes/tip.html": "<aside>{{ .Inner }}</aside>",
}


def hugo(settings=""):
    files = {f"themes/plain/{name}": text for name, text in HUGO_THEME.items()}
    files["hugo.toml"] = f'baseURL = "https://tea.example/"\ntheme = "plain"\n{settings}\n'
    files["hugo.toml"] += "[languages.en]\nweight = 1\n[languages.ja]\nweight = 2\n"
    files["content/posts/_index.md"] = '+++\ntitle = "Posts"\n+++\n'
    for slug, english, japanese, day in POSTS:
        for suffix, title, body in (("md", english, ENGLISH), ("ja.md", japanese, JAPANESE)):
            files[f"content/posts/{slug}.{suffix}"] = (
                f'+++\ntitle = "{title}"\ndescription = "{title}"\ndate = {day}T09:00:00+09:00\n'
                f'tags = ["tea", "{slug[:5]}"]\ndraft = false\n+++\n\n{{{{< tip >}}}}{body}{{{{< /tip >}}}}\n'
            )
    return files


def jekyll(settings=""):
    files = {
        "_config.yml": f"url: https://tea.example\n{settings}\n",
        "_layouts/post.html": "<article>{{ content }}</article>",
        "index.html": '---\n---\n{% for post in site.posts %}<a href="{{ post.url }}"></a>{% endfor %}',
        "about.md": "---\ntitle: About\n---\nWe drink tea.\n",
    }
    for (slug, title, _, day), category in zip(POSTS, ("brewing", "brewing", "tools"), strict=True):
        front = f"layout: post\ntitle: {title}\ndate: {day}\ncategories:\n  - {category}\ncomments: true"
        files[f"_posts/{day}-{slug}.md"] = f"---\n{front}\n---\n\n{ENGLISH}\n"
    return files


def mdx():
    files = {}
    for (slug, english, japanese, day), category in zip(POSTS, ("brewing", "brewing", "tools"), strict=True):
        for language, title, body in (("en", english, ENGLISH), ("ja", japanese, JAPANESE)):
            files[f"content/articles/{language}/{category}/{slug}.mdx"] = (
                f'---\ntitle: "{title}"\nslug: "{slug}"\ncategory: "{category}"\ndescription: "{title}"\n'
                f'date: "{day}T18:00"\nauthor: "Tea Lab"\n'
                f"premium: {str(category == 'tools').lower()}\n---\n\n"
                f"<Callout>{body}</Callout>\n\n[1](/{language}/articles/brewing/storing-leaves)\n\n"
                "```jsx\n<Kettle />\n```\n"
            )
    return files


def zenn():
    return {
        f"articles/{slug}.md": (
            f'---\ntitle: "{title}"\nemoji: "🍵"\ntype: "idea"\ntopics: ["tea"]\npublished: true\n---\n'
            f"\n{JAPANESE}\n"
        )
        for slug, _, title, _ in POSTS
    }


def markdown():
    files = {"src/pages/blog/[...slug].astro": "", "README.md": "A blog.\n"}
    for slug, title, _, day in POSTS:
        front = f"title: '{title}'\nsummary: '{title}'\npubDate: {day}\ntags: ['tea']"
        files[f"src/content/blog/{slug}.md"] = f"---\n{front}\n---\n\n{ENGLISH}\n"
    return files


BLOGS = {"hugo": hugo, "jekyll": jekyll, "mdx": mdx, "zenn": zenn, "markdown": markdown}
SITES = {
    "hugo": {
        "languages": ["en", "ja"],
        "path": {"en": "content/posts/{slug}.md", "ja": "content/posts/{slug}.ja.md"},
    },
    "jekyll": {"languages": ["en"], "path": "_posts/{date}-{slug}.md"},
    "mdx": {"languages": ["ja", "en"], "path": "content/articles/{lang}/{category}/{slug}.mdx"},
    "zenn": {"languages": ["ja"], "path": "articles/{slug}.md"},
    "markdown": {"languages": ["en"], "path": "src/content/blog/{slug}.md"},
}
"""The least that sites.toml must say about each."""


def write_files(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")


def blog_of(folder, kind, files=None, **site):
    write_files(folder, BLOGS[kind]() if files is None else files)
    return asyncio.run(read_blog(config(SITES[kind] | site).site("blog"), Folder(folder)))


def formed(blog, front="", now=NOW, slug="cold-brew"):
    """What becomes of an article from the agent that has `front` in its front matter."""
    text = f'---\ntitle: "Cold brew"\ndescription: "Overnight"\n{front}\n---\n\nSteep it overnight.\n'
    place = Place(blog.generator.slug(slug, now.date()), category="brewing")
    return blog.form.write(dict.fromkeys(blog.site.languages, text), place, now)


def build(kind, source, output, program):
    """With the real tool, on a machine whose clock is in UTC."""
    if kind == "hugo":
        command = [program("hugo"), "--source", source, "--destination", output, "--noBuildLock"]
    elif kind == "jekyll":
        command = [program("jekyll"), "build", "--disable-disk-cache", "-s", source, "-d", output]
    else:
        if not (NODE / "node_modules").exists():
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"run `npm install` in {NODE}")
        command = [program("node"), NODE / "build.mjs", kind, source, output]
    environment = os.environ | {"TZ": "UTC", "LC_ALL": "C.UTF-8"}
    done = subprocess.run(command, capture_output=True, text=True, env=environment, cwd=source, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr


def listed(output, front_page=""):
    return re.findall(r'href="([^"]*)"', (output / front_page / "index.html").read_text())


def page(output, address):
    local = output / re.sub(r"^(?:https://[^/]+)?/", "", address)
    return (local / "index.html" if local.is_dir() else local).read_text()
