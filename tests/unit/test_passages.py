import json
import re

import pytest
from attrs import evolve
from hypothesis import given
from hypothesis import strategies as st

from editdesk.blog.article import Article
from editdesk.blog.form.keys import Key
from editdesk.blog.form.revision import in_agents_form, revisable_keys, revised
from editdesk.blog.layout import Place
from editdesk.files import decode
from editdesk.gate.library import Library
from editdesk.gate.losses import losses, reasons_to_wait
from editdesk.gate.new_errors import brought, errors_in
from editdesk.gate.passages import Passage, Passages, answered, fitted, quoted_in, spliced
from editdesk.gate.revision_passages import all_passages, with_changes
from editdesk.git.changes import Change, in_manner_of
from editdesk.policy.handback import read_repairs
from editdesk.redaction import masked, quoted, redact, unmasked
from tests.support import blogs
from tests.support.blogs import blog_of

FRONT = "---\ntitle: Tea\ndescription: Tea\n---\n"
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
    before = evolve(blog.articles[0], text=f"{blog.articles[0].text}\n{markup}\n")
    after = evolve(before, text=before.text.replace("5 yen", "7 yen"))
    old, new = (errors_in([article], Library(blog)) for article in (before, after))

    assert revised(blog, before, after.text, {}) == (after.text, [])
    assert brought(before, after, old, new, is_repair=False) == []


def test_a_revision_keeps_the_owners_markup_and_escapes_and_shows_new_code_as_typed(folder):
    blog = blog_of(folder, "hugo")
    owners, escaped = '```\n{{< ref "storing-leaves" >}}\n```', "```\n{{</* tip */>}}\n```"
    article = Article("a.md", f"{FRONT}\n{owners}\n\n{escaped}\n", "en", Place("a"), published=True)
    text = article.text.replace("tip */>}}", "tip */>}}\n{{< tip >}}")

    assert revised(blog, article, text, {})[0] == text.replace("{{< tip >}}", "{{</* tip */>}}")


@pytest.mark.parametrize("old", ["設定は**必須です。", "<b onclick=1>a</b>"])
def test_a_new_error_is_found_however_many_old_ones_come_before_it(folder, old):
    blog = blog_of(folder, "markdown")
    before = evolve(blog.articles[0], text=FRONT + f"\n{old}\n" * 150)
    after = evolve(before, text=f"{before.text}\n設定は**必須\n\n<script>1</script>\n")

    found = brought(before, after, *(errors_in([a], Library(blog)) for a in (before, after)), is_repair=False)

    assert {finding.rule for finding in found} == {"unrendered-bold", "unsupported-syntax"}


def test_a_change_to_a_file_that_cannot_be_judged_is_never_excused(folder):
    blog = blog_of(folder, "markdown")
    before = evolve(blog.articles[0], text=FRONT + "a\n" * 60_000)
    after = evolve(before, text=f"{before.text}\n<script>1</script>\n")

    assert brought(before, after, *(errors_in([a], Library(blog)) for a in (before, after)), is_repair=False)


KEYS = [Key("title", "string", None, True), Key("tags", "list", None, True)]


@given(texts)
def test_a_revision_that_hands_every_passage_back_as_it_was_changes_no_byte(body):
    text = FRONT + body
    sent = {p.id: masked(p.text) for p in all_passages("en", text, text, KEYS) if p.text}

    assert with_changes("en", text, json.loads(redact(quoted(sent)))) == text


@pytest.mark.parametrize(
    ("old", "answer", "body"),
    [
        ("One.", "", "## A\n\n- a\n  - b\n"),
        ("- a", "", "## A\n\nOne.\n\n  - b\n"),
        ("## A", "New.\n\n## A", "New.\n\n## A\n\nOne.\n\n- a\n  - b\n"),
        ("## A", "No heading.\n", "No heading.\n\nOne.\n\n- a\n  - b\n"),
        ("  - b", "- c", "## A\n\nOne.\n\n- a\n  - c\n"),
    ],
)
def test_a_revision_removes_a_passage_or_puts_any_blocks_in_its_place(old, answer, body):
    text = f"{FRONT}\n## A\n\nOne.\n\n- a\n  - b\n"
    ids = {passage.text: passage.id for passage in all_passages("en", text, text, KEYS)}

    assert with_changes("en", text, {ids[old]: answer}) == f"{FRONT}\n{body}"


def test_a_revision_does_not_run_two_paragraphs_into_one():
    text = f"{FRONT}\n## A\nRun:\n```\na\n```\nWait.\n"
    heading, _, code, _ = all_passages("en", text, text, [])

    changed = with_changes("en", text, {heading.id: "## A\n\nNew.", code.id: ""})

    assert changed == f"{FRONT}\n## A\n\nNew.\n\nRun:\n\nWait.\n"


def test_a_value_of_the_front_matter_stays_one_value_of_its_own_kind():
    text = "---\ntitle: Tea\ntags: [a]\n---\n"
    answers = {"en:title": "New\ndraft: true", "en:tags": "a, b", "ja:title": "茶"}

    assert with_changes("en", text, answers) == '---\ntitle: "New draft: true"\ntags: ["a", "b"]\n---\n'
    assert with_changes("en", text, {"en:title": ""}) == text


SECTIONS = [
    f"## Part {name}\n\n{' '.join(f'{name}{name}{n}x' for n in range(20))}.\n" for name in "abcdefghijkl"
]
FAQ = "## FAQ\n\nIt is $300, says [the shop](https://shop.example/a). Run `brew --dry-run`.\n"
LONG = FRONT + "\n".join([*SECTIONS, FAQ])


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("$300", "$200", ""),
        ("## FAQ", "## Questions", ""),
        (SECTIONS[0], SECTIONS[0].replace("aa", "zz"), ""),
        (SECTIONS[0], "## Part a\n\n[Unchanged.]\n", "removes the section «Part a»"),
        (SECTIONS[0] + "\n" + SECTIONS[1], SECTIONS[1] + "\n" + SECTIONS[0], ""),
        (FAQ, "", "removes the section «FAQ»"),
        (FAQ, "## FAQ\n", "removes the section «FAQ»"),
        (FAQ, "## Thanks\n\nThank you for reading all of this.\n", "removes the section «FAQ»"),
        ("\n".join(SECTIONS[:2]), "## Part a\n\nGone.\n\n## Part b\n\nGone.\n", "% of the prose"),
    ],
)
def test_a_revision_waits_if_it_removes_a_section_or_a_tenth_of_the_prose(old, new, reason):
    found = " ".join(reasons_to_wait(Change("a.md", LONG, LONG.replace(old, new))))

    assert (reason in found, bool(found)) == (True, bool(reason))


def test_the_review_lists_what_has_gone_or_changed():
    after = LONG.replace(FAQ, "## Questions\n\nIt is $200. Run `brew --force`.\n")

    assert list(losses([Change("a.md", LONG, after), Change("b.md", LONG, f"{LONG}\nMore, 5.\n")])) == [
        "a.md: headings gone or changed: «FAQ»; new: «Questions»",
        "a.md: links gone or changed: «https://shop.example/a»",
        "a.md: code gone or changed: «`brew --dry-run`»; new: «`brew --force`»",
        "a.md: figures gone or changed: «$300»; new: «$200»",
    ]


@pytest.mark.parametrize(("old", "new"), [("Pro is $3, Lite $2.", "Pro is $2, Lite $3."), ("5 GB", "5 MB")])
def test_a_figure_that_changes_its_place_or_its_unit_is_listed(old, new):
    [line] = losses([Change("a.md", FRONT + old, FRONT + new)])

    assert "figures gone or changed" in line
