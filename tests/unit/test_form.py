"""From the agent's file to the site's form."""

import tomllib
from datetime import UTC, datetime, timedelta

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from editdesk.blog.form.dates import format_of, read_date, write_date
from editdesk.blog.form.writer import front_matter_text, with_entry
from editdesk.blog.layout import Layout, Place
from editdesk.drafts.draft import with_contents
from editdesk.drafts.migration import in_site_form, read_draft
from editdesk.front_matter import Entry, read_front_matter
from editdesk.gate.judge import Judge, rules_after_writing
from editdesk.gate.library import Library
from editdesk.gate.topics import compare
from editdesk.policy.handback import Proposal
from tests.support import blogs
from tests.support.blogs import BLOGS, NOW, blog_of, formed

LENIENT = {"min_chars": 0, "min_words": 0, "severity": {"sources": "off"}}
TOKYO = {"timezone": "Asia/Tokyo"}


def head(article):
    text = next(iter(article.texts.values()))
    return text[: read_front_matter(text).length]


def faults(blog, article):
    return [
        finding.message
        for finding in Judge(blog.new_articles(article), Library(blog), rules_after_writing()).findings()
    ]


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        (
            "hugo",
            '+++\ntitle = "Cold brew"\ndescription = "Overnight"\ndate = 2026-06-02T07:30:15+09:00\n'
            'tags = ["iced"]\ndraft = false\n+++\n',
        ),
        (
            "jekyll",
            "---\nlayout: post\ntitle: Cold brew\ndate: 2026-06-01\n"
            "categories:\n  - brewing\ncomments: true\n---\n",
        ),
        (
            "mdx",
            '---\ntitle: "Cold brew"\nslug: "cold-brew"\ncategory: "brewing"\ndescription: "Overnight"\n'
            'date: "2026-06-02T07:30"\nauthor: "Tea Lab"\npremium: false\n---\n',
        ),
        (
            "zenn",
            '---\ntitle: "Cold brew"\nemoji: "📝"\ntype: "tech"\ntopics: ["iced"]\npublished: true\n---\n',
        ),
        (
            "markdown",
            "---\ntitle: 'Cold brew'\nsummary: 'Overnight'\npubDate: 2026-06-02\ntags: ['iced']\n---\n",
        ),
    ],
)
def test_with_only_a_path_configured_each_blog_gets_its_own_form(tmp_path, kind, expected):
    blog = blog_of(tmp_path, kind, gate=LENIENT, **TOKYO)

    article = formed(blog, "Tags: iced\ndate: 2099-01-01\nslug: other")

    assert blog.generator.name == kind
    assert head(article) == expected
    assert all(text.endswith("\n\nSteep it overnight.\n") for text in article.texts.values())
    assert faults(blog, article) == []


@pytest.mark.parametrize("kind", BLOGS)
@pytest.mark.parametrize(
    "line", ["Aliases: [/a]", "url: /a", "permalink: /a", "draft: true", "layout: x", "mood: x"]
)
def test_a_steering_or_unknown_key_changes_nothing_and_is_named_in_a_warning(tmp_path, kind, line):
    blog = blog_of(tmp_path, kind)

    article = formed(blog, line)

    assert article.texts == formed(blog).texts
    assert any(f"`{line.partition(':')[0]}`" in warning for warning in article.warnings)


def test_a_steering_key_is_not_the_agents_even_if_the_site_uses_it(tmp_path):
    files = {
        name: text.replace("draft = false", f'aliases = ["/{name}"]') for name, text in blogs.hugo().items()
    }
    blog = blog_of(tmp_path, "hugo", files, front_matter_types={"aliases": "list"})

    assert "aliases" not in head(formed(blog, "aliases: [/posts/storing-leaves/]"))


@pytest.mark.parametrize(("format", "load"), [("yaml", yaml.safe_load), ("toml", tomllib.loads)])
def test_configured_values_and_the_agents_keep_their_types(tmp_path, format, load):
    fixed = {"author": "true", "toc": True, "rank": 3, "ids": ["{lang}-{slug}"], "cover": {"hidden": True}}
    types = {
        "minutes": "integer",
        "math": "boolean",
        "series": "list",
        "version": "string",
        "stars": "number",
    }
    blog = blog_of(tmp_path, "mdx", front_matter=fixed, front_matter_types=types, front_matter_format=format)

    article = formed(blog, 'author: Me\nminutes: "5"\nmath: "Yes"\nseries: a, b\nversion: 1.10\nstars: many')

    values = load(head(article)[4:-4])
    assert values.items() >= (fixed | {"ids": ["ja-cold-brew"]}).items()
    assert [values.get(key) for key in types] == [5, True, ["a", "b"], "1.10", None]


@pytest.mark.parametrize(("front", "expected"), [("categories: tools, brewing", 2), ("", 1)])
def test_categories_are_the_agents_or_else_the_proposals(tmp_path, front, expected):
    article = formed(blog_of(tmp_path, "jekyll"), front)

    assert read_front_matter(article.texts["en"]).items("categories") == ("tools", "brewing")[-expected:]


def test_a_value_that_follows_the_language_is_set_and_a_picture_is_never_invented(tmp_path):
    files = {
        name: text.replace('author: "Tea Lab"', f'author: "{name.split("/")[2]} desk"\nimage: "/{name}.png"')
        for name, text in blogs.mdx().items()
    }

    article = formed(blog_of(tmp_path, "mdx", files), 'author: Me\nimage: "/made-up.png"')

    fronts = {language: read_front_matter(text) for language, text in article.texts.items()}
    assert [fronts[language].text("author") for language in ("ja", "en")] == ["ja desk", "en desk"]
    assert not fronts["ja"].get("image")


def test_a_blog_without_articles_gets_rfc_3339_and_a_required_key_that_nobody_writes_is_a_warning(tmp_path):
    blog = blog_of(
        tmp_path, "markdown", {}, gate=LENIENT | {"required": ["title", "layout", "draft"]}, **TOKYO
    )

    assert "\ndate: 2026-06-02T07:30:15+09:00\n" in head(formed(blog))
    assert "\ndraft: false\n" in head(formed(blog))
    assert "gate.required names `layout`" in formed(blog).warnings[0]
    assert faults(blog, formed(blog)) == []


def test_the_second_article_of_a_day_gets_a_time_or_else_a_warning(tmp_path):
    today = datetime(2026, 3, 25, 12, tzinfo=UTC)
    jekyll, other = blog_of(tmp_path / "a", "jekyll"), blog_of(tmp_path / "b", "markdown")

    assert jekyll.form.stamper.stamp(today).text == "2026-03-25T12:00:00+00:00"
    assert other.form.stamper.stamp(today).text == "2026-03-25"
    assert "green-tea-water.md" in other.form.stamper.stamp(today).warnings[0]


@pytest.mark.parametrize("kind", ["hugo", "jekyll", "mdx"])
def test_delivery_stamps_the_date_again_and_keeps_a_persons_edits(tmp_path, kind):
    blog, later = blog_of(tmp_path, kind), NOW + timedelta(days=3)
    draft, edit = formed(blog), lambda text: text.replace("title", "# Mine.\ntitle", 1) + "More.\n"

    delivered = blog.form.restamp(
        {k: "\n" + edit(t) for k, t in draft.texts.items()}, draft.place, draft.stamps, later
    )

    assert delivered.texts == {k: edit(t) for k, t in formed(blog, now=later).texts.items()}
    assert delivered.place.day == later.date()


@pytest.mark.parametrize("kind", ["hugo", "jekyll", "mdx"])
def test_a_date_that_a_person_set_in_one_language_holds_for_all_and_for_the_path(tmp_path, kind):
    blog = blog_of(tmp_path, kind)
    draft = formed(blog)
    texts = draft.texts | {"en": draft.texts["en"].replace("2026-06-01", "2026-05-05")}

    delivered = blog.form.restamp(texts, draft.place, draft.stamps, NOW + timedelta(days=3))

    assert delivered.texts == {k: text.replace("2026-06-01", "2026-05-05") for k, text in draft.texts.items()}
    assert str(delivered.place.day) == "2026-05-05"


def delivered_first(blog, texts, category=""):
    """A draft of the first release, as it would be committed."""
    fields = {"site": "blog", "key": "k", "slug": "cold-brew", "category": category, "title": "Cold brew"}
    draft, _ = in_site_form(with_contents(read_draft(fields | {"files": {"en": "file_1"}}), texts), blog)
    return blog.form.restamp(draft.contents, draft.place, draft.stamps, NOW)


@pytest.mark.parametrize(("written", "kept"), [("2026-01-01", "2026-06-01T22:30"), ("2026-01-01T08:00",) * 2])
def test_a_draft_without_stamps_is_given_the_sites_form(tmp_path, written, kept):
    texts = {"en": f"---\ntitle: Cold brew\ndate: {written}\n---\nText.\n"}

    upgraded = delivered_first(blog_of(tmp_path, "mdx"), texts, "tools")

    assert f'\ndate: "{kept}"\nauthor: "Tea Lab"\n' in upgraded.texts["en"]


@pytest.mark.parametrize(
    ("kind", "old", "new", "said"),
    [
        ("hugo", "draft = false", "draft = true", "no page is built"),
        ("hugo", "2026-06-01T22:30:15+00:00", '"2026-06-01T22:30"', "cannot read as a date"),
        ("hugo", "draft = false", 'draft = "true"', "no page is built"),
        ("hugo", "2026-06-01T22:30:15+00:00", '"2026-06-1"', "cannot read as a date"),
        ("jekyll", "2026-06-01", "next week", "cannot read as a date"),
        ("zenn", "published: true", 'published: "true"', "without quotes"),
        ("zenn", "📝", "memo", "one emoji"),
        ("zenn", "Cold brew", "茶" * 71, "Zenn takes 70"),
    ],
)
def test_an_edit_that_would_leave_no_working_page_is_a_finding(tmp_path, kind, old, new, said):
    blog = blog_of(tmp_path, kind, gate=LENIENT)
    article = formed(blog)
    article.texts.update({language: text.replace(old, new) for language, text in article.texts.items()})

    assert said in faults(blog, article)[0]


@pytest.mark.parametrize(("configured", "count"), [(False, 2), (True, 0)])
def test_only_the_site_can_choose_to_commit_a_hidden_article(tmp_path, configured, count):
    blog = blog_of(tmp_path, "hugo", gate=LENIENT, front_matter={"draft": configured})
    article = formed(blog)
    article.texts.update(
        {k: text.replace("draft = false", "draft = true") for k, text in article.texts.items()}
    )

    assert len(faults(blog, article)) == count


def test_a_draft_without_stamps_keeps_what_a_person_may_have_added(tmp_path):
    blog = blog_of(tmp_path, "hugo", languages=["en"], gate=LENIENT)
    texts = {"en": "---\ntitle: A\ndescription: B\ncover: /mine.png\ndraft: true\nurl: /\n---\n"}

    upgraded = delivered_first(blog, texts)

    assert ('cover = "/mine.png"' in head(upgraded), "url" in head(upgraded)) == (True, False)
    assert "no page is built" in faults(blog, upgraded)[0]


def test_values_that_hold_the_slug_follow_a_new_one_and_a_date_ahead_is_a_warning(tmp_path):
    blog = blog_of(tmp_path, "hugo", front_matter={"url": "/blog/{slug}/"})
    draft = formed(blog)
    texts = {language: text.replace("2026-06-01", "2027-01-01") for language, text in draft.texts.items()}

    delivered = blog.form.restamp(texts, Place("iced-tea"), draft.stamps, NOW)

    assert 'url = "/blog/iced-tea/"' in head(delivered)
    assert "lies ahead" in delivered.warnings[0]


def test_what_belongs_to_one_article_is_neither_copied_nor_asked_for(tmp_path):
    front = "---\ntitle: A\nweight: {0}\nguid: g{0}\ncanonicalURL: https://example.com/a{0}\n---\n"
    blog = blog_of(tmp_path, "hugo", {f"content/posts/a{n}.md": front.format(n) for n in (1, 2)})

    assert list(read_front_matter(formed(blog, "guid: g1").texts["en"]).entries) == ["title", "date"]


def test_jekyll_gets_lists_for_its_words_and_a_date_in_every_name(tmp_path):
    files = {name: text.replace("comments: true", "tags: tea water") for name, text in blogs.jekyll().items()}
    blog = blog_of(tmp_path, "jekyll", files, path="_posts/{slug}.md")

    article = formed(blog, "tags: [cold brew, tea]")

    assert "\ntags: [cold brew, tea]\n" in head(article)
    assert blog.layout.path(article.place) == "_posts/2026-06-01-cold-brew.md"
    assert blog.generator.slug("2026-05-05-tea", NOW.date()) == "2026-05-05-tea"


def test_zenn_gets_a_slug_and_topics_that_it_accepts(tmp_path):
    blog = blog_of(tmp_path, "zenn")

    assert [
        len(blog.generator.slug(slug, NOW.date())) for slug in ("a", "Eleven_char", "x" * 12, "x" * 99)
    ] == [
        12,
        16,
        12,
        50,
    ]
    assert 'topics: ["Nextjs", "C", "a", "b", "d"]' in head(
        formed(blog, "topics: [Next.js, C++, a, b, d, e]")
    )


@pytest.mark.parametrize(
    ("title", "slug", "said"),
    [
        ("Water for green tea", "another", "repeats"),
        ("An older way", "another", "content/posts/old/index.md"),
        ("New", "Storing-Leaves", "is taken"),
        ("New", "moved", "is taken by content/posts/old/index.md"),
    ],
)
def test_toml_articles_and_pages_off_the_pattern_count_against_a_proposal(tmp_path, title, slug, said):
    old = '+++\ntitle = "An older way"\ndate = 2020-01-01\naliases = ["/posts/moved/"]\n+++\n'
    blog = blog_of(tmp_path, "hugo", blogs.hugo() | {"content/posts/old/index.md": old})
    proposal = Proposal(title=title, description="Quite unlike. " * 20, slug=slug, category="a", sources=())

    assert said in compare(proposal, Library(blog), allow_similar=False).clashes[0]


def test_a_link_to_a_page_whose_slug_is_not_its_file_name_is_alive(tmp_path):
    files = blogs.hugo() | {"content/posts/a_b.md": '+++\ntitle = "A"\nslug = "a-b"\n+++\n'}
    blog = blog_of(tmp_path, "hugo", files, gate=LENIENT | {"url": {"en": "/posts/{slug}/"}})
    article = formed(blog)
    article.texts["en"] += "[One](/posts/a-b/) and [two](/posts/gone/).\n"

    assert [message.split()[5] for message in faults(blog, article)] == ["/posts/gone/."]


@pytest.mark.parametrize(
    "source",
    [
        "---\na: &a [1, 1, 1, 1, 1, 1, 1, 1]\n"
        + "".join(
            f"{new}: &{new} [{', '.join([f'*{old}'] * 8)}]\n"
            for old, new in zip("abcdefgh", "bcdefghi", strict=True)
        )
        + "---\n",
        "---\na: &a [*a]\n---\n",
        "+++\n" + "a." * 999 + "a = 1\n+++\n",
        "+++\ntitle = bare\n+++\n",
    ],
)
def test_front_matter_that_is_broken_or_multiplies_is_a_problem(source):
    assert read_front_matter(source).problem


AWKWARD = st.lists(
    st.sampled_from(
        [*"ab茶🍵 \n\t:#'\"\\[]{},&*!|>%@`?-.\x85\u2028", "---", "+++", "yes", "null", "1", "2026-01-01"]
    ),
    max_size=6,
).map("".join)


@given(AWKWARD, AWKWARD, st.sampled_from(["", "'", '"']), st.booleans())
def test_any_text_is_read_back_as_that_text(title, tag, quote, is_block):
    entries = {"title": Entry(title, quote=quote), "tags": Entry([tag], quote=quote, is_block=is_block)}

    for format, load in (("yaml", yaml.safe_load), ("toml", tomllib.loads)):
        text = front_matter_text(entries, format)
        assert read_front_matter(text + "---\n").length == len(text)
        assert load(text[4:-4]) == {"title": title, "tags": [tag]}
        assert load(with_entry(text, "tags", Entry(title))[4:-4]) == {"title": title, "tags": title}


@given(
    st.datetimes(datetime(2000, 1, 1), datetime(2099, 1, 1), timezones=st.just(UTC)),
    st.sampled_from(
        [
            *("2026-03-25", "2026/3/5", "2026-03-25T18:00", "2026-03-25 18:00:05 +0900", "Mar 25 2026"),
            *("2026-03-25T18:00:05.123Z", "2026-03-25T18:00:05-07:00", "March 25, 2026", "2026年3月5日"),
        ]
    ),
)
def test_a_date_written_like_an_example_is_read_back(moment, example):
    format = format_of(example)

    text = write_date(moment, format)

    assert write_date(read_date(text), format) == text
    assert timedelta(0) <= moment - read_date(text).replace(tzinfo=UTC) < timedelta(days=1)


@given(st.from_regex(r"[a-z0-9][a-z0-9_-]{0,9}", fullmatch=True), st.dates(), st.sampled_from(["en", "ja"]))
def test_a_path_gives_back_its_place(slug, day, language):
    patterns = {"en": "{year}/{month}/{day}/{slug}.md", "ja": "{year}/{month}/{day}/{slug}.ja.md"}
    for layout in (Layout(patterns, ["en", "ja"]), Layout("{lang}/_posts/{date}-{slug}.md", ["en", "ja"])):
        place = Place(slug, language, day=day.replace(year=2024))
        found = layout.place(layout.path(place))

        assert (found, found.day) == (place, place.day)
