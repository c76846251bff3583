"""Foreign text in Prefect's Markdown stays text, and loses nothing."""

import re
from html import unescape

from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from editdesk.history.markdown import as_code, paragraphs, plain, readable

PIECES = [
    *"\n\n  \t\\`*_<>[]()!|&~#-+=.:1aあ「」",
    *("```", "~~~", "\n# ", "\n    ", "---", "&amp;", "<!--", "<img src=x>", "![a](b)", "[a]: b", "\n1. "),
    *("https://e.com/", "www.e.com", "a@e.com", "[^1]", "\n| a |\n|---|\n"),
]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=30).map("".join)
PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def shown(markdown):
    """The elements, the characters that a reader sees, and those outside code."""
    page = PARSER.render(markdown)
    visible, prose = (
        unescape(re.sub("<[^>]*>", "", text)) for text in (page, re.sub("(?s)<code.*?</code>", " ", page))
    )
    return set(re.findall(r"<([\w!]+)", page)), "".join(visible.split()), prose


@given(TEXTS)
def test_a_line_and_a_paragraph_show_as_typed(text):
    for markdown in (plain(text), paragraphs(text)):
        elements, visible, prose = shown(markdown)

        assert elements <= {"p", "br", "code"}
        assert visible == "".join(text.split())
        assert not re.search(r"://|www\.|@", prose)  # GitHub's dialect would make links of these.


@given(TEXTS)
def test_an_article_loses_only_the_marks_of_its_headings(text):
    elements, visible, _ = shown(readable(text))

    assert elements <= {"p", "br", "code", "pre", "h4"}
    assert visible.replace("#", "") == "".join(text.split()).replace("#", "")


@given(TEXTS)
def test_a_line_of_a_diff_shows_as_typed(text):
    line = "+" + text.replace("\n", "")

    assert shown(as_code(line))[:2] == ({"p", "code"}, "".join(line.split()))
