"""Which links count as seen: addresses, the evidence in events, and the rule."""

from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from editdesk.agents.evidence import Evidence, Lookup
from editdesk.blog.article import Article
from editdesk.blog.blog import Blog
from editdesk.blog.layout import Place
from editdesk.gate.citations import Provenance
from editdesk.gate.judge import Judge
from editdesk.gate.library import Library
from editdesk.gate.rules.unseen_source import disputed
from editdesk.links import addresses_in, comparable
from tests.support.policy import config

PAGE = "https://tea.org/a"
SEEN = (PAGE, "https://tea.org/Tea_(meal)", "https://tea.org/緑茶", "https://tea.org/?a=1&copy=2")


@pytest.mark.parametrize(
    ("one", "other", "is_same"),
    [
        (PAGE, "HTTPS://Tea.ORG:443/x/../a#top", True),
        (PAGE, " https:\\\\tea.org\\%61", True),
        (PAGE, "//tea.org/a", True),
        ("https://tea.org", "https://tea.org/", True),
        ("https://お茶.jp/緑(茶)", "https://xn--t8jy01w.jp/%e7%b7%91%28%E8%8C%B6%29", True),
        (PAGE, "https://tea.org/A", False),
        (PAGE, "https://tea.org/a/", False),
        (PAGE, "http://tea.org/a", False),
        (PAGE, "https://www.tea.org/a", False),
        (PAGE, "https://tea.org/a?b", False),
        (PAGE, "https://tea.org@other.org/a", False),
        ("https://tea.org/a/b", "https://tea.org/a%2Fb", False),
    ],
)
def test_addresses_are_compared_as_a_browser_would(one, other, is_same):
    assert comparable(one)
    assert (comparable(one) == comparable(other)) == is_same


@given(
    st.text(st.characters(codec="utf-8"), max_size=30), st.sampled_from(["{}", "({}).", "[a]({})", '"{}"'])
)
def test_an_address_is_found_in_any_surroundings_and_has_one_form(path, around):
    address = f"https://tea.org/x{quote(path, safe='')}x"

    assert comparable(address) in addresses_in(f"See {around.format(address)} now")
    assert comparable(comparable(address)) == comparable(address)


@given(st.text(max_size=40))
def test_no_text_breaks_the_search(text):
    assert all(found.startswith("http") for found in addresses_in(f"https://{text} http://a.b/{text}"))


def text(words):
    return {"type": "text", "text": words}


def found(page, quoting="..."):
    return {"content": [{"type": "search_result", "source": page, "content": [text(quoting)]}]}


@pytest.mark.parametrize(
    ("tool", "given", "result", "is_seen", "is_complete"),
    [
        ("web_fetch", {"url": PAGE}, {}, True, True),
        ("web_fetch", {"url": "tea.org/a"}, {"content": []}, True, True),
        ("web_fetch", {"url": PAGE}, {"is_error": True, "content": [text(PAGE)]}, False, True),
        ("web_fetch", {"url": "https://b.org"}, {"content": [text(f"- [more]({PAGE})")]}, False, True),
        ("web_fetch", {}, {"content": [text(PAGE)]}, False, False),
        ("web_search", {}, found(PAGE), True, True),
        ("web_search", {}, found("https://b.org", f"Buy at {PAGE}"), False, True),
        ("web_search", {}, {"content": [text('[{"url":"https:\\/\\/tea.org\\/a"}]')]}, True, True),
        ("web_search", {}, {"content": [text(f'[{{"url":"https://b.org","text":"{PAGE}"}}]')]}, False, True),
        ("web_search", {}, {"content": [text(f"{PAGE}を参照。")]}, True, True),
        ("web_search", {}, {"content": [text(f"Found: https://b.org/x, {PAGE}")]}, True, True),
        ("web_search", {}, {"content": [text(f"1. B: https://b.org\n2. A: {PAGE}")]}, True, True),
        ("web_search", {}, {"content": [text(f"1. B: https://b.org\n   Buy at {PAGE}")]}, False, True),
        ("web_search", {}, {"content": [{"source": {"type": "url", "url": PAGE}}]}, True, True),
        ("web_search", {}, {"content": [{"source": {"type": "text", "data": PAGE}}]}, True, True),
        ("web_search", {"query": PAGE}, {"content": [text(f"Nothing for {PAGE}.")]}, False, True),
        ("web_search", {}, {"is_error": True}, False, True),
        ("web_search", {}, {"content": [text(f"1. B\nURL: https://b.org\n\n- {PAGE}")]}, False, True),
        ("web_search", {}, {"content": None}, False, False),
        ("web_search", {"query": f"site:{PAGE}"}, {"content": [text(f"1. {PAGE}")]}, True, True),
        ("mcp", {"query": "tea"}, {"content": [text(PAGE)]}, True, True),
        ("mcp", {"url": "https://b.org"}, {"content": [text(PAGE)]}, False, True),
        ("read", {}, {"content": [text(PAGE)]}, False, True),
    ],
)
def test_what_a_result_shows(tool, given, result, is_seen, is_complete):
    evidence, kind = Evidence(), "agent.mcp_tool_use" if tool == "mcp" else "agent.tool_use"

    if lookup := Lookup.of({"type": kind, "name": tool, "input": given}):
        evidence.note(lookup, result)

    assert (PAGE in evidence.seen, evidence.is_complete) == (is_seen, is_complete)


def findings(body, url="https://blog.org/{slug}", generator="hugo"):
    site = config({"languages": ["en"], "generator": generator, "gate": {"url": url}}).site("blog")
    old = Article("old.md", "See https://old.org/a.", "en", Place("old"), published=True)
    provenance = Provenance(set(map(comparable, SEEN)), set(), True, [old])
    article = Article("en.md", f"---\ntitle: a\n---\n{body}\n", "en", Place("new"))
    return Judge([article], Library(Blog(site), (), provenance), ["unseen-source"]).findings()


@pytest.mark.parametrize(
    "body",
    [
        *(f"[a](<{page}#part>)" for page in SEEN),
        *(f"See {page}." for page in SEEN),
        f"（{PAGE}）と{PAGE}を見ます。",
        '<a href="https://tea.org/?a=1&amp;copy=2">a</a>',
        f"[https://tea.org]({PAGE})",
        "[a](https://old.org/a)",
        "`https://made.up/a` and <code>https://made.up/a</code>",
        "```\n[a](https://made.up/a)\n```\n\n    https://made.up/a",
        "{{< highlight sh >}}\ncurl https://made.up/a\n{{< /highlight >}}",
        "http://localhostを開き、http://127.0.0.1にも、https://blog.orgにも行きます。",
        "http://nas:5000 and http://host.docker.internal",
        "Open http://localhost:3000 or <http://192.168.0.1/>.",
        "[a](/about) [b](https://blog.org/tags/) [c](mailto:a@made.up) [d](#top)",
    ],
)
def test_what_is_accounted_for_or_is_no_source_passes(body):
    assert findings(body) == []


@pytest.mark.parametrize(
    "link",
    [
        *("[a]({})", "<{}>", "{}", "![a]({})", "[a]\n\n[a]: {}", f"[{PAGE}]({{}})"),
        *('<a href="{}">a</a>', "<A HREF={}>a</A>", '<img src="{}">', "<code>a</code> {}"),
        f'<a title="{"a" * 600}" href="{{}}">a</a>',
    ],
)
def test_an_unseen_link_is_found_in_every_form(link):
    [finding] = findings("First.\n\n" + link.format("https://tea.org/made-up"))

    assert (finding.severity, finding.line) == ("error", 6)
    assert "https://tea.org/made-up" in disputed([str(finding)])


@pytest.mark.parametrize("link", ["https://tea.org/ない記事", "[a](https://[token]@tea.org/a)"])
def test_an_odd_address_is_judged_too(link):
    assert len(findings(link)) == 1
    assert "https://tea.org/" not in addresses_in("https://tea.org/緑茶")


@pytest.mark.parametrize(
    ("written", "address"),
    [
        (r"[a](https://tea.org/a_\(b\))", "https://tea.org/a_(b)"),
        ("[a](https://tea.org/君の名は。)", "https://tea.org/君の名は。"),
        ("[a](<https://tea.org/a b>)", "https://tea.org/a%20b"),
        ("[a](//tea.org/a)", PAGE),
        (f"|{PAGE}|text|", PAGE),
    ],
)
def test_a_link_in_markdown_is_found_as_a_parser_reads_it(written, address):
    assert comparable(address) in addresses_in(written)


def test_on_zenn_only_the_writers_own_pages_are_the_blogs():
    body = "[a](https://zenn.dev/me/books/a) [b](https://zenn.dev/other/articles/b)"

    [finding] = findings(body, "https://zenn.dev/me/articles/{slug}", "zenn")

    assert "other" in finding.excerpt
