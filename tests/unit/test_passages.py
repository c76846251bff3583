import json
import re
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from editdesk.articles.article import Article
from editdesk.articles.changes import in_manner_of
from editdesk.articles.layout import Place
from editdesk.articles.library import Library
from editdesk.articles.mender import Mender, faulty_passages
from editdesk.articles.new_errors import brought, errors_in
from editdesk.articles.passages import Passage, Passages, answered, fitted, quoted_in, spliced
from editdesk.articles.revision import in_agents_form, revisable_keys, revised
from editdesk.files import decode
from editdesk.policy.handback import read_repairs
from editdesk.redaction import masked, quoted, redact, unmasked
from tests.support import blogs
from tests.support.blogs import blog_of

FRONT = "---\ntitle: Tea\ndescription: Tea\n---\n"
BOLD, MENDED = "設定は**「必須」**です。", "設定は「**必須**」です。"
BLOCKS = [
    "## A heading",
    "Two lines\nof a paragraph.",
    "- An item\n  that goes on.",
    "- Another item",
    "  - and one inside it",
    "> A quotation",
    "```py\ncode\n\nmore code\n```",
    "| a | b |\n|---|---|\n| c | d |",
    "<div>\nhtml\n</div>",
    "[name]: https://example.com",
]
KEY = "sk-ant-" + "a1B2c3" * 5
pieces = st.sampled_from(
    [*BLOCKS, "\n", "\n\n", " ", "---", "\t", "あ", "`", "1. ", KEY, "a://b:c", "@", "\\"]
)
texts = st.lists(pieces, max_size=14).map("".join)


def test_each_kind_of_block_is_one_passage_and_the_front_matter_is_none():
    assert [passage.text for passage in Passages("a", FRONT + "\n\n".join(BLOCKS))] == BLOCKS
    assert [passage.text for passage in Passages("a", "- one\n- two\n")] == ["- one", "- two"]


@given(texts)
def test_every_line_with_text_is_in_exactly_one_passage_and_no_two_share_an_id(body):
    passages, lines = list(Passages("a", FRONT + body)), (FRONT + body).split("\n")
    covered = [number for passage in passages for number in range(passage.first, passage.last + 1)]

    assert covered == sorted(set(covered))
    assert set(covered) >= {n for n, line in enumerate(lines, start=1) if line.strip() and n > 4}
    assert len({passage.id for passage in passages}) == len(passages)


@given(texts)
def test_passages_that_come_back_as_they_were_sent_change_no_byte(body):
    text = FRONT + body
    sent = json.loads(redact(quoted({passage.id: masked(passage.text) for passage in Passages("a", text)})))

    assert spliced(text, answered("a", text, sent)) == text


@given(texts)
def test_a_masked_text_has_no_secret_and_comes_back_whole(text):
    assert redact(masked(text)) == masked(text)
    assert unmasked(masked(text), text) == text
    assert "```" not in quoted(text)


@given(st.lists(st.tuples(st.sampled_from(["\n", "\r\n", "\r"]), st.booleans()), min_size=1), st.booleans())
def test_a_change_keeps_the_mark_and_the_ending_of_every_line(lines, has_mark):
    def stored(new):
        words = (f"{new if is_new else 'old'} {n}{ending}" for n, (ending, is_new) in enumerate(lines))
        return ("\ufeff" * has_mark + "".join(words) + "no ending").encode()

    assert in_manner_of(stored("old"), decode(stored("new"), "")) == stored("new")


@pytest.mark.parametrize(
    ("old", "answer", "new"),
    [
        ("  - item", "- mended", "  - mended"),
        ("1. item", "mended\n", "1. mended"),
        ("> ## Title  ", "Mended", "> ## Mended  "),
        ("one\ntwo", "\none\r\nmended", "one\nmended"),
        ("| a |\n|---|", "- a", "- a"),
    ],
)
def test_an_answer_keeps_its_place_in_a_list_or_a_quotation(old, answer, new):
    assert fitted(Passage("id", "a", 1, 1, old), answer) == new


@pytest.mark.parametrize(
    ("answer", "usable", "problem"),
    [
        ('{"a": "x", "b": "y"}', ["a", "b"], "None"),
        ('{"a": "x"}', ["a"], "lacks these ids: b"),
        ('{"a": "x", "b": "y", "c": "z"}', [], "not asked for: c"),
        *(
            (text, [], "not one JSON object")
            for text in ("{", "[]", '{"a": 1, "b": null}', '{"a": "\\ud800"}')
        ),
    ],
)
def test_an_answer_is_read_by_its_ids(answer, usable, problem):
    texts, found = read_repairs(answer, ["a", "b"])

    assert list(texts) == usable
    assert problem in str(found)


def test_an_objection_is_placed_only_if_all_that_it_quotes_stands_in_one_passage():
    passages = list(Passages("a", "Tea is\nhot.\n\nTea is green.\n"))

    assert [passage.first for passage in quoted_in(["«is hot» and «green» are wrong"], passages)] == [1, 4]
    for objections in (["«Tea is»"], ["«black»"], ["«green»", "It is too long."], ["« »"]):
        assert quoted_in(objections, passages) == []
    assert quoted_in(["«green»"], passages, "title: green") == []


@pytest.mark.parametrize(
    ("answer", "text"),
    [("B\n", "# a\nB\n# c"), ("\nB\n", "# a\n\nB\n\n# c"), ("B\n\n\n", "# a\nB\n\n# c")],
)
def test_an_answer_can_set_its_passage_off_with_blank_lines(answer, text):
    joined, apart = "# a\nb\n# c", "# a\n\nb\n\n# c"
    answers = {list(Passages("a", joined))[1].id: answer}

    assert spliced(joined, answered("a", joined, answers)) == text
    assert spliced(apart, answered("a", apart, answers)) == apart.replace("b", "B")


def offer(folder, body, answer, rules=("unrendered-bold",), **gate):
    gate = {"min_chars": 0, "url": "/{slug}", "polite": "polite-style" in rules} | gate
    blog = blog_of(folder, "markdown", {"a.md": FRONT + body}, path="{slug}.md", languages=["ja"], gate=gate)
    library = Library(blog)
    passage = faulty_passages(library, rules)[0][0]
    return str(Mender(blog.articles[0], {}, library, rules).offer(passage, answer))


@pytest.mark.parametrize(
    ("body", "answer", "verdict"),
    [
        (f"{BOLD}\n\n{BOLD}\n\n<script>1</script>\n", f"{MENDED}\n二行目です。", "None"),
        (f"{BOLD}行いましました。", f"{MENDED}行いましました。", "None"),
        (f"{BOLD}<form>a</form>", f"{MENDED}<form>a</form>", "None"),
        ("\n\n".join([BOLD] * 120), MENDED, "None"),
        (BOLD, BOLD + "。", "still has an error: [unrendered-bold]"),
        (BOLD, f"{MENDED}[次](/gone)", "another error: [dead-link]"),
        (f"{BOLD}<script>1</script>", f"{MENDED}<script>2</script>", "another error: [unsupported-syntax]"),
        (f"{BOLD}\n\n本文です。", f"{MENDED}\n```", "another error: [unsupported-syntax]"),
        (BOLD, "", "leaves out most"),
        (BOLD + "長い説明です。" * 20, MENDED, "leaves out most"),
        (f"{BOLD}お湯は少し冷ましてから、静かに注ぎます。", "変更なし", "leaves out most"),
        (
            f"[前](https://a.example)の{BOLD}<form>a</form>",
            f"[前](https://a.example)の{MENDED}<form>a</form>",
            "None",
        ),
        (f'{BOLD}<form a="1>2">', f'{MENDED}<form a="1>3">', "another error: [unsupported-syntax]"),
        (BOLD, f"{MENDED}[withheld-1]", "stand-in"),
        *(
            (BOLD, f"{MENDED} {link}", "Add no outside link")
            for link in ("[a](//B.example)", "www.b.example")
        ),
        (BOLD, MENDED * 50, "adds far more"),
        (BOLD, f"{MENDED}[次](https://elsewhere.example/)", "Add no outside link"),
    ],
)
def test_a_repair_is_accepted_only_if_its_error_is_gone_and_it_brings_no_other(folder, body, answer, verdict):
    assert verdict in offer(folder, body, answer)


def test_an_error_of_the_whole_article_blocks_a_repair_only_if_the_repair_brings_it(folder):
    assert offer(folder, BOLD, "必須です。", min_chars=100) == "None"
    assert "another error: [length]" in offer(folder, BOLD, "必須です。", min_chars=9)


def test_plain_style_is_mended_one_paragraph_at_a_time(folder):
    body = "お茶は熱い。\n\nお茶は緑だ。\n\nお茶を飲む。\n"

    assert offer(folder, body, "お茶は熱いです。", ["polite-style"]) == "None"
    assert "still has an error" in offer(folder, body, "お茶は冷たい。", ["polite-style"])


def revision(blog, change):
    article = blog.articles[0]
    keys = revisable_keys(blog, [article])
    return article.text, *revised(blog, article, change(in_agents_form(article, keys)), keys)


@pytest.mark.parametrize("kind", blogs.BLOGS)
def test_a_revision_changes_the_title_and_the_text_and_no_other_key(folder, kind):
    def change(text):
        front = 'title: "New"\ndate: 2030-01-01\ntags: [other]\ndraft: true\npremium: true\nemoji: x'
        return re.sub(r"(?m)^title: .*", front, text) + "\nMore.\n"

    blog = blog_of(folder, kind)
    before, after, warnings = revision(blog, change)

    assert revision(blog, str) == (before, before, [])
    assert after == before.replace(blog.articles[0].title, "New", 1) + "\nMore.\n"
    assert "`draft`" in warnings[0]


def test_a_title_on_which_the_address_depends_stays(folder):
    blog = blog_of(folder, "hugo", blogs.hugo('[permalinks]\nposts = "/:title/"'))

    before, after, [warning] = revision(blog, lambda text: text.replace('title: "', 'title: "New '))

    assert after == before
    assert "address depends on it" in warning


@pytest.mark.parametrize(
    ("kind", "markup"),
    [
        ("mdx", "{/* A private note. */} It is 5 yen."),
        ("mdx", "In {new Date().getFullYear()} it is 5 yen."),
        ("jekyll", "```\n{{ site.url }} has it for 5 yen\n```"),
        ("hugo", "{{< version 0.2.0 >}} It is 5 yen."),
    ],
)
def test_the_owners_markup_stays_in_a_line_that_is_revised_and_is_no_new_error(folder, kind, markup):
    blog = blog_of(folder, kind)
    before = replace(blog.articles[0], text=f"{blog.articles[0].text}\n{markup}\n")
    after = replace(before, text=before.text.replace("5 yen", "7 yen"))
    old, new = (errors_in([article], Library(blog)) for article in (before, after))

    assert revised(blog, before, after.text, {}) == (after.text, [])
    assert brought(before, after, old, new, is_repair=False) == []


def test_a_revision_keeps_the_owners_markup_and_escapes_and_shows_new_code_as_typed(folder):
    blog = blog_of(folder, "hugo")
    owners, escaped = '```\n{{< ref "storing-leaves" >}}\n```', "```\n{{</* tip */>}}\n```"
    article = Article("a.md", f"{FRONT}\n{owners}\n\n{escaped}\n", "en", Place("a"), published=True)
    text = article.text.replace("tip */>}}", "tip */>}}\n{{< tip >}}")

    assert revised(blog, article, text, {})[0] == text.replace("{{< tip >}}", "{{</* tip */>}}")
