"""What may stand in an article on each generator, and what editdesk escapes."""

import random
import re
import sys
from pathlib import Path

import pytest

from editdesk.markup.lists import BUILT_IN
from tests.support.awkward import awkward
from tests.support.pages import SITES, Blog

EVERYWHERE = [
    "<script>alert(1)</script>",
    '<img alt="a>b" src="x" onerror="alert(1)" />',
    '<iframe src="&#106;avascript:void(0)"></iframe>',
    '<meta http-equiv="refresh" content="0;url=/other" />',
    '<form action="https://example.com/"><input name="password" /></form>',
    '<cite index="2-1">Most caches evict the oldest entry.</cite>',
    '<a href=" java&#9;script:alert(1)">here</a>',
    '<p style="position:fixed">over the page</p>',
    "[here](JavaScript:alert(1))",
    "[here](&#106;avascript:alert(1))",
    "[here][1]\n\n[1]: data:text/html,x",
    "![a picture](vbscript:x)",
    '[here](/a "<img src=x onerror=alert(1)>")',
    "![<script>alert(1)</script>](/a.png)",
    '![a" onerror="alert(1)](/a.png)',
    "Red \x1b[31mtext.",
    "```\nRed \x1b[31mtext.\n```",
    '```"><script>\nx\n```',
    "```\nnever closed",
]
STOPPED = {
    "hugo": [
        '{{< param "token" >}}',
        '{{< ref "gone" >}}',
        "{{< tip >}}never closed",
        "{{< tip >}}`<script>`{{< /tip >}}",
        '{{< note >}}`{{< param "token" >}}`{{< /note >}}',
        '{{< tip a="javascript:alert(1)" />}}',
        '## Title {style="color:red"}',
        "```js {1,3}\nx\n```",
        "<div>\n`<script>`\n</div>",
        "term\n: text\n\n    <script>alert(1)</script>",
        '{{< ref "/posts/gone/tea" >}}',
        '{{< note >}}\n| a |\n|---|\n{{< /note >}}\nx <svg\nonload="alert(1)">',
        "```go {a=null}\nx\n```",
        "<details>\n\nThe rest is hidden.",
    ],
    "jekyll": [
        "{{ site.token }}",
        "{% include secrets.html %}",
        "{% post_url 2020-01-01-gone %}",
        "[here](java{{ site.baseurl }}script:alert(1))",
        '*text*{: onclick="alert(1)"}',
        "{::nomarkdown}x{:/}",
        "The excerpt ends below:\n```html\n<img src=x onerror=alert(1)>\n\n```",
        "1. Add:\n   ```yaml\n   - a\n   ```",
        "<div>\n\n```\n<script>\n```\n\n</div>",
        "```js title=a\nx\n```",
        "[here](javascript:alert(1) more)",
    ],
    "mdx": [
        '<b é="`">{globalThis.RAN=1}</b> `',
        "See <https://example.com/a>.",
        "<!-- note -->",
        "One<br>two.",
        "<Chart />",
        "<Callout a={globalThis.RAN=1}>x</Callout>",
        "<Callout {...props}>x</Callout>",
        "<Callout>one\n\ntwo</Callout>",
        "export const a = 1",
        "import fs from 'node:fs'",
    ],
    "markdown": ["</div>"],
    "zenn": ["<b>Zenn would show the tags.</b>"],
}
HARMLESS = [
    '```json\n{"a": {"b": 1}}\n```',
    "The size is 2 ** 8 bytes, and 1 < 2.",
    "Use `<script>` and `[a](javascript:b)` with care.",
    "```html\n<script>alert(1)</script>\n```",
    "1. Add this:\n\n   ```html\n   <iframe></iframe>\n   ```",
    "[mail](mailto:a@example.com), [top](#top) and ![a pot](/pot.png 'A pot')",
    "One<br />two.",
    "A log says [ERROR]: java.lang.Error: no.[^1]\n\n[^1]: JavaScript: The Good Parts, doi:10.1000/182",
    "> Note:\n>\n> ```sh\n> ls\n> ```\n\nThen use `Vec<T>`.",
]
PASSED = {
    "hugo": ["{{< tip >}}Hot.{{< /tip >}}", "{{< note >}}\n`<div>`\n{{< /note >}}", "## Title {#top}"],
    "jekyll": [
        "[a]({{ site.baseurl }}/a)",
        "{% highlight html %}\n<script>\n{% endhighlight %}",
        "*a*{: .b}",
    ],
    "mdx": ['<Callout size={2} tags={["a"]}>\n    Hot, `{a}`.\n</Callout>', "<kbd>Ctrl</kbd>"],
    "mdx-with-plugins": [
        "1. Then:\n   $$\n   \\frac{a}{b}\n   $$",
        "So $\\frac{a}{b} < c$.",
        "$$\n\\frac{a}{b}\n=\nc\n$$",
    ],
    "markdown": [
        "It costs <$1 a day, {a} or {{ b }}.",
        "<details>\n<summary>More</summary>\n\nText\n</details>",
    ],
    "zenn": ["A vector<int> with $a<b$."],
}


def cases(shared, own):
    return [(kind, body) for kind in SITES for body in [*shared, *own.get(kind, ())]]


@pytest.fixture(scope="module")
def blogs(tmp_path_factory):
    return {kind: Blog(kind, tmp_path_factory.mktemp(kind)) for kind in SITES}


@pytest.mark.parametrize(("kind", "body"), cases(EVERYWHERE, STOPPED))
def test_what_is_not_listed_or_cannot_be_built_is_stopped(blogs, kind, body):
    blog = blogs[kind]

    assert blog.objections(blog.from_agent(body))
    assert blog.objections(blog.as_it_is(body))


@pytest.mark.parametrize(("kind", "body"), cases(HARMLESS, PASSED))
def test_harmless_text_passes_unchanged(blogs, kind, body):
    blog = blogs[kind]
    article = blog.from_agent(body)

    assert article.body == f"{body}\n"
    assert blog.objections(article, ("unsupported-syntax", "unrendered-bold")) == []


@pytest.mark.parametrize(
    ("kind", "typed", "committed"),
    [
        ("hugo", "```\n{{< nosuch >}}\n```", "```\n{{</* nosuch */>}}\n```"),
        ("hugo", '`printf "{{%s}}"`', '`printf "{{{{% x.inline %}}{{% /x.inline %}}%s}}"`'),
        ("jekyll", "`${{ secrets.TOKEN }}`", "`${% raw %}{{ secrets.TOKEN }}{% endraw %}`"),
        ("jekyll", "```\n{% cache 60 %}\n```", "```\n{% raw %}{% cache 60 %}{% endraw %}\n```"),
        ("jekyll", "Write {{ name }} or {%.", 'Write {% raw %}{{ name }}{% endraw %} or {{ "{%" }}.'),
        ("mdx", "A read takes <5 ms for {a}.", "A read takes &lt;5 ms for \\{a}."),
        ("mdx", "import taxes are high.", "&#105;mport taxes are high."),
        ("hugo", "Run cp <source> <dest>.", "Run cp &lt;source> &lt;dest>."),
        ("mdx", "Get https://a.example/{id}.", "Get https\\://a.example/\\{id}."),
        ("markdown", "A List<String> of names.", "A List&lt;String> of names."),
    ],
)
def test_a_lookalike_is_escaped_in_a_new_article_and_reported_in_an_old_one(blogs, kind, typed, committed):
    blog = blogs[kind]
    article = blog.from_agent(typed)

    assert article.body == f"{committed}\n"
    assert blog.objections(article) == []
    assert blog.objections(blog.as_it_is(typed))


@pytest.mark.parametrize(
    ("kind", "typed", "committed"),
    [
        (
            "mdx-with-plugins",
            "It is $5-$10 for `$HOME` and $x_{i}$.",
            "It is \\$5-\\$10 for `$HOME` and $x_{i}$.",
        ),
        ("jekyll", "- [Tea | Docs](/a)", "- [Tea &#124; Docs](/a)"),
        ("jekyll", "| a | b |\n|---|---|\n| `a || b` | c |", "| a | b |\n|---|---|\n| `a || b` | c |"),
        ("hugo", "| a | b |\n|---|---|\n| `a || b` | c |", "| a | b |\n|---|---|\n| `a \\|\\| b` | c |"),
        ("hugo", "（https://a.example/）と`Vec<T>`です。", "（https://a.example/）と`Vec<T>`です。"),
    ],
)
def test_prices_and_pipes_lose_no_text(blogs, kind, typed, committed):
    article = blogs[kind].from_agent(typed)

    assert (article.body, blogs[kind].objections(article)) == (f"{committed}\n", [])


ESCAPED_TWICE = re.compile(r"&amp;#?\w+;|\\\\[{<$|~]")


@pytest.mark.parametrize("kind", ["hugo", "jekyll", "mdx"])
def test_escaping_keeps_the_lines_and_delivery_escapes_nothing_twice(blogs, kind):
    blog, chance, passed = blogs[kind], random.Random(kind), 0
    for _ in range(200):
        typed, _ = awkward(chance, kind)
        once = blog.blog.escaped(typed, True)
        twice = blog.blog.escaped(once, False)

        assert twice.count("\n") == once.count("\n") == typed.count("\n")
        if blog.objections(blog.as_it_is(once)):
            # Delivery may escape more of a text that the gate stops, but never an escape.
            assert len(ESCAPED_TWICE.findall(twice)) == len(ESCAPED_TWICE.findall(once))
        else:
            assert twice == once
            passed += 1

    assert 20 <= passed < 200


@pytest.mark.parametrize(
    ("front", "is_stopped"),
    [
        ("summary: <script>alert(1)</script>", True),
        ("summary: 'a\" onmouseover=\"alert(1)'", True),
        ('summary: "{{< param token >}}"', True),
        ('summary: "\\e[31m"', True),
        ("link: 'javascript:alert(1)'", True),
        ("cover: {images: ['data:text/html,x']}", True),
        ("summary: 'JavaScript: the parts that List<String> lacks, if a < b'", False),
        ("summary: 'JavaScript: map() on chrome://flags'", False),
        ("summary: The <details> tag", True),
        ("link: https://example.com/?a=1", False),
    ],
)
def test_values_in_the_front_matter_are_judged_too(blogs, front, is_stopped):
    found = blogs["hugo"].objections(blogs["hugo"].as_it_is("Text.", front))

    assert {finding.line for finding in found} == ({4} if is_stopped else set())


def test_an_escape_that_prints_nothing_cannot_split_a_tag(blogs):
    body = "<scr{% raw %}{% endraw %}ipt>alert(1)</script>"

    assert "`script`" in blogs["jekyll"].objections(blogs["jekyll"].as_it_is(body))[0].message


def test_keys_that_steer_the_build_never_take_effect(blogs):
    blog = blogs["hugo"]

    assert not re.search("aliases|draft", blog.from_agent("Text.", "aliases: [/about/]\ndraft: true").text)
    [finding] = blog.objections(blog.from_agent("Text.", 'title: "Again"'), ["front-matter"])
    assert "`title` stands twice" in finding.message


def test_a_site_extends_the_lists(tmp_path):
    gate = {"elements": ["IFRAME"], "attributes": ["allow"], "schemes": ["tel"], "components": ["youtube"]}
    blog = Blog("hugo", tmp_path, gate=gate)
    body = '<iframe src="https://example.com/" allow="a"></iframe>\n\n[call](tel:1) {{< youtube a >}}'

    assert blog.objections(blog.from_agent(body)) == []
    assert blog.objections(blog.from_agent('<iframe src="javascript:alert(1)"></iframe>'))


def test_the_repositorys_settings_decide_how_a_text_is_read(tmp_path):
    def is_stopped(name, kind, files, body):
        blog = Blog(kind, tmp_path / name, files)
        return bool(blog.objections(blog.as_it_is(body))), bool(blog.objections(blog.from_agent(body)))

    plain = {"package.json": '{"dependencies": {"remark-parse": "11"}}'}
    eleventy = {"package.json": '{"dependencies": {"@11ty/eleventy": "3"}}'}

    assert is_stopped("a", "hugo", {"config.toml": 'baseURL = "/"'}, "<div>Lost.</div>") == (True, True)
    assert is_stopped("b", "mdx", plain, "One<br>two {a}.") == (False, True)
    assert is_stopped("c", "mdx", plain, "<div>\n`<script>`\n</div>") == (True, True)
    assert is_stopped("d", "markdown", eleventy, "`{{ a }}`") == (True, False)


def test_bold_beside_punctuation_is_no_fault_where_it_renders(blogs):
    def is_stopped(kind):
        return bool(
            blogs[kind].objections(blogs[kind].as_it_is("設定は**「必須」**です。"), ["unrendered-bold"])
        )

    assert (is_stopped("jekyll"), is_stopped("hugo"), is_stopped("zenn")) == (False, True, True)


def test_a_finding_keeps_its_line_after_a_template_of_several_lines(blogs):
    body = '{{< tip\n  a="b"\n/>}}\n\n{{< highlight go >}}\na\n{{< /highlight >}}\n\n<form></form>'

    assert [finding.line for finding in blogs["hugo"].objections(blogs["hugo"].as_it_is(body))] == [14]


@pytest.mark.parametrize(
    ("body", "limit"),
    [
        ("[" * 50_001, "50,000"),
        ("|a" * 300 + "\n" + "|-" * 300 + "\n" + "a\n" * 300, "50,000"),
        ('<img srcset="' + "a:," * 100_000 + '" />', "300,000"),
        ("> " * 61 + "a", "60"),
        ("<b>" * 31 + "</b>" * 31, "30"),
    ],
    ids=["marks", "cells", "bytes", "quotes", "tags"],
)
def test_a_text_past_a_limit_gets_a_finding_that_names_it(blogs, body, limit):
    [finding] = blogs["markdown"].objections(blogs["markdown"].from_agent(body))

    assert finding.rule == "unreadable"
    assert f"limit of {limit}" in finding.message


@pytest.mark.parametrize("kind", SITES)
def test_an_open_tag_before_a_million_spaces_gets_a_verdict(blogs, kind):
    blog = blogs[kind]
    body = "<div a=" + " " * 1_000_000 + "\n\n<script></script>"

    assert blog.objections(blog.as_it_is(body))[-1].line == 8


def test_the_docs_have_the_built_in_lists():
    docs = " ".join((Path(__file__).parents[2] / "docs" / "markup.md").read_text().split())

    assert [name for name, items in BUILT_IN.items() if f"`{' '.join(sorted(items))}`" not in docs] == []


def test_no_pattern_meets_the_fault_of_early_python_3_11():
    """Debian 12 has such a Python. The package's docstring gives the rule."""

    def faults(node):
        is_possessive = isinstance(node, tuple) and node[:1] == (re._parser.POSSESSIVE_REPEAT,)
        if is_possessive and (len(body := node[1][2]) > 1 or body[0][0].name in ("BRANCH", "SUBPATTERN")):
            yield node
        for child in node if isinstance(node, tuple | list | re._parser.SubPattern) else ():
            yield from faults(child)

    modules = [module for name, module in sys.modules.items() if name.startswith("editdesk.")]
    patterns = [v.pattern for module in modules for v in vars(module).values() if isinstance(v, re.Pattern)]

    assert list(faults(re._parser.parse("(?:ab?c)*+")))
    assert [p for p in patterns if "+" in str(p) and list(faults(re._parser.parse(p)))] == []


def test_a_summary_mark_at_which_hugo_would_lose_text_is_stopped(tmp_path):
    blog = Blog("hugo", tmp_path)

    assert blog.objections(blog.as_it_is("Before <!--more--> : after"))
    assert not blog.objections(blog.as_it_is("Before <!--more--> after"))
