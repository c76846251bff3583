"""Which sentences are listed, which quotations are found, and which figures they hold."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from editdesk.agents.evidence import Evidence, Lookup
from editdesk.blog.blog import Blog
from editdesk.gate.claims.figures import held_by, stated_in
from editdesk.gate.claims.quotations import Searchable
from editdesk.gate.claims.sentences import sentences_to_judge
from editdesk.gate.claims.sources import OwnWords, Sources
from editdesk.policy.config import Site

BLOG = Blog(Site())
URL = "https://example.com/a"


def listed(body, front='title: "Tea"'):
    return sentences_to_judge("en.md", f"---\n{front}\n---\n\n{body}\n", BLOG)


@pytest.mark.parametrize(
    "sentence",
    [
        "It costs $1,200.50, e.g. in the U.S. market.",
        "It needs `v2.4.1` or later.",
        "It takes three hours.",
        "It came out in March.",
        'Dr. Smith said "It works. Really well."',
        f"It is fast. ([source]({URL}))",
        f"See {URL} for more.",
        "See [the docs][d].",
        "It is fast.[^n]",
        "料金は月額１，２００円です。",
        "三時間かかります。",
        "その80%はカフェインです。",
        "It has _500 mg_.",
        "We built it and it failed.",
        "開発者は「速い。本当に」と述べています。",
        f"速いです。（[出典]({URL})）",
    ],
)
def test_a_sentence_that_needs_a_source_is_listed_whole_and_alone(sentence):
    found = listed(f"Plain words. {sentence} Plain again.\n\n[d]: {URL}\n\n[^n]: {URL}")

    assert [(one.text, one.line) for one in found[:-1]] == [(sentence, 5)]


@pytest.mark.parametrize(
    "body",
    [
        "## 1. Set up\n\n## Step 2: Run\n\n1. Open the file.\n2. Save it.",
        "Call `sleep(30)` on S3. It is one of them. Bring it down to zero.",
        "```py\nx = 5  # https://example.com/\n```",
        "See [ours](/posts/2026/3) on http://localhost:8080.",
        f"![A chart for 2026]({URL}.png)",
        'Click "Save". As we saw above, that is all. How do I get it?',
        "一度に一つで十分です。「保存」を押します。試してみてください。",
    ],
)
def test_steps_code_and_advice_are_not_listed(body):
    assert listed(body) == []


def test_the_title_rows_quotations_and_html_are_listed_too():
    body = "| Plan | Price |\n|---|---|\n| Pro | 20 |\n\n> Short\n> words.\n\n<p>It has <b>200K</b>.</p>"

    found = [one.text for one in listed(body, 'title: "Top 5 teas"')]

    assert found == ["Top 5 teas", "| Pro | 20 |", "Short words.", "<p>It has <b>200K</b>.</p>"]


@pytest.mark.parametrize(
    "sentence",
    [
        "I tested it on a laptop.",
        "I've been using it for a while.",
        "We recently migrated, and it was easy.",
        "In my experience, it is slow.",
        "It took me an afternoon.",
        "実際に試したところ、速くなりました。",
        "筆者の環境では動きません。",
        "使ってみました。",
    ],
)
def test_an_experience_is_known_unless_it_is_quoted(sentence):
    assert [one.is_experience for one in listed(f"{sentence}\n\nShe wrote: “{sentence}”")] == [True, False]


@pytest.mark.parametrize(
    "sentence",
    [
        "実際に、2024年の輸出額は364億円に増えました。",
        "国民生活センターは20銘柄を測定しました。",
        "私たちの体の60%は水です。",
        "World War I ended in 1918.",
        f"Read [How I built a kettle]({URL}).",
    ],
)
def test_what_others_have_done_is_listed_and_is_no_experience(sentence):
    assert [one.is_experience for one in listed(sentence)] == [False]


def test_an_id_changes_with_the_words_and_the_links_but_not_with_the_markup():
    texts = [f"It is [5]({URL}).", f"It  is **[5]({URL})**.", f"It is [6]({URL}).", f"It is [5]({URL}b)."]

    same, marked, *others = (listed(text)[0].id for text in texts)

    assert (same == marked, len({same, *others})) == (True, 3)
    assert len({one.id for one in listed("It is 5.\n\nIt is 5.")}) == 2


@given(st.text('aA 1.。!\n*[]()`"「」|<>-#\\\0é', max_size=80))
def test_any_text_can_be_listed_and_each_sentence_is_within_it(body):
    for sentence in listed(body):
        assert 5 <= sentence.line <= 5 + body.count("\n")


@pytest.mark.parametrize(
    ("page", "quote", "is_found"),
    [
        ("It’s **$5** a\n[month](https://x.example/a_(b)), “net”.", 'It\'s $5 a month, "net".', True),
        ("料金は、月額１，２００円\nです（税込）。", "月額1200円です", True),
        ("| Pro | $20 |", "Pro: $20", True),
        (
            "It was big.[[1]](#c) It grew.\n1. Open it\n2. Save it",
            "It was big. It grew. Open it. Save it",
            True,
        ),
        ("Tea &amp; <b>cake</b>", "tea & cake", True),
        ("The first place. Much else. The last place.", "The first place … The last place", True),
        ("The first place. Much else. It is 5.", "The first place … 5", False),
        ("The first place. On the 'Go on...' LP.", "The first place … On the 'Go on...' LP", True),
        ("The RegisterAugust 25, 2016", "August 25, 2016", True),
        ("Use > 5 mg", "Use < 5 mg", False),
        (f"Tea &#{'1' * 5000}; is good", "is good", True),
        ("It has 25 million users", "5 million users", False),
        ("It costs $1.50", "It costs $1", False),
        ("It is -5 degrees", "It is 5 degrees", False),
        ("月額1200円です", "200円です", False),
        ("It is impossible to do", "possible to do", False),
        ("Anything", " … ", False),
    ],
)
def test_a_quotation_is_found_by_its_words_and_its_whole_figures(page, quote, is_found):
    assert Searchable(page).has(quote) is is_found


WORDS = st.lists(
    st.from_regex(r"[a-z]{1,6}|[1-9]\d{0,3}|[あ-ん]{1,4}", fullmatch=True), min_size=1, max_size=9
)


@given(WORDS, st.randoms())
def test_markup_hides_no_quotation_and_a_changed_figure_is_not_found(words, chance):
    forms, gaps = ["{}", "**{}**", "`{}`", f"[{{}}]({URL})"], [" ", "\n", "\u3000", " \n> "]
    page = Searchable("".join(chance.choice(forms).format(word) + chance.choice(gaps) for word in words))
    quote = " ".join(words)

    assert page.has(quote)
    for figure in re.finditer(r"\d+", quote):
        assert not page.has(f"{quote[: figure.end()]}7777{quote[figure.end() :]}")


@pytest.mark.parametrize(
    ("sentence", "quote", "is_held"),
    [
        ("120万人", "1.2 million people", True),
        ("1万2000円", "12,000 yen", True),
        ("200K tokens", "200,000 tokens", True),
        ("100万トークンあたり0.5ドル", "$0.50 per million tokens", True),
        ("2026年3月5日", "March 5, 2026", True),
        ("2026年3月5日", "2026-03-05", True),
        ("1日に二十五回", "twenty-five times a day", True),
        ("version 3.10", "v3.10", True),
        ("version 3.10", "version 3.1", False),
        ("version 2.4", "version 2.4.1", False),
        ("5 million", "5 billion", False),
        ("three hours", "2 hours", False),
        ("15 of 20", "15 of 120", False),
        ("1万2,000円と120 万人", "12,000円と**1.2**\nmillion", True),
        ("$5m", "$5 million", True),
        ("$1 a month", "$20 per month", False),
        ("$3", "From March it costs $20", False),
        ("March 2024", "October 2024", False),
        ("It is -18 °C", "18 °C", False),
        ("in 2023", "[It shipped](https://example.com/2023/a) in 2021", False),
        ("12 hours", "8 hours.[12]", False),
    ],
)
def test_figures_are_compared_by_value_across_languages(sentence, quote, is_held):
    assert stated_in(sentence)
    assert (stated_in(sentence).keys() <= held_by(quote)) is is_held


@given(st.text("0159,.万億千十二月 kMmİllion-$", max_size=30))
def test_any_text_holds_its_own_figures(text):
    assert stated_in(text).keys() <= held_by(text)


def document(text):
    return {"type": "document", "source": {"type": "text", "data": text}}


@pytest.mark.parametrize(
    ("tool", "blocks", "if_absent"),
    [
        ("web_fetch", [document("It is 5.")], False),
        ("web_fetch", [{"type": "text", "text": "It is 5."}], False),
        ("web_fetch", [document("It is 5. [Output truncated]")], None),
        ("web_fetch", [{"type": "text", "text": "The rest was saved to /tmp/out.txt\nIt is 5."}], None),
        ("web_fetch", [document("It is 5." + " x" * 49_996)], None),
        ("web_search", [{"type": "search_result", "source": URL, "content": [{"text": "It is 5."}]}], None),
        ("web_search", [{"type": "text", "text": f"- {URL} It is 5.\n- {URL}b It is 6."}], None),
        ("web_search", [{"type": "text", "text": f'[{{"url": "{URL}", "text": "It is 5."}}]'}], None),
    ],
)
def test_only_a_whole_page_can_show_that_a_quotation_is_absent(tool, blocks, if_absent):
    evidence = Evidence()
    given = {"url": URL} if tool == "web_fetch" else {"query": "it"}
    evidence.note(Lookup.of({"type": "agent.tool_use", "name": tool, "input": given}), {"content": blocks})
    sources = Sources(evidence, OwnWords({"notes": "It is 6."}), BLOG)

    assert sources.find("http://www.example.com/a/#top", "It is 5.").is_found
    assert sources.find(URL, "It is 6.").is_found is if_absent
    assert sources.find("https://example.com/c", "It is 5.").is_found is None
