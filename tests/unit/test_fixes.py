"""The rules' own fixes, and how far a repair by the agent may go."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from editdesk.blog.blog import Blog
from editdesk.gate.judge import rules_that_block
from editdesk.gate.leeway import Leeway, is_within
from editdesk.gate.library import Library
from editdesk.gate.own_fixes import fixed_text, own_fixes, with_fixes
from editdesk.gate.repairs import FileRepairs, faulty_passages
from editdesk.markup.bold import with_working_bold
from tests.support import blogs
from tests.support.blogs import blog_of
from tests.support.jobs import BOLD, MENDED
from tests.support.policy import config

FRONT = "---\ntitle: Tea\ndescription: Tea\n---\n"
KEY = "sk-ant-" + "a1B2c3" * 5


def mended(body, **site):
    blog = Blog(config({"languages": ["ja"], "generator": "markdown"} | site).site("blog"))
    return fixed_text("ja", FRONT + body, blog).removeprefix(FRONT)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("設定は**「必須」**です。", "設定は「**必須**」です。"),
        ("**頻度制限（Capping）**として", "**頻度制限**（Capping）として"),
        ("**Row Level Security (RLS)**を使う", "**Row Level Security** (RLS)を使う"),
        ("- **速度：**数週間です。", "- **速度**：数週間です。"),
        ("**Note: **see below", "**Note**: see below"),
        ("**初月から15%**が適用", "**初月から15%** が適用"),
        ("には**$264B**です", "には **$264B**です"),
        ("まず**`a ** b`を**打つ", "まず **`a ** b`を**打つ"),
        ("**「甲」**と**「乙」**です", "「**甲**」と「**乙**」です"),
        ("**一行目\n二行目。**次です", "**一行目\n二行目**。次です"),
        ("| **甲：**乙 | **丙 |\n|---|---|", None),
        ("| **甲：**乙 | **丙** |\n|---|---|", "| **甲**：乙 | **丙** |\n|---|---|"),
        ("変わりましました。`行いましました`", "変わりました。`行いましました`"),
        ("**必須**でしました。できませんでしました。", "**必須**でした。できませんでした。"),
        ("必要ですった機能が必要ですった。", "必要だった機能が必要でした。"),
        ("~$0.02 = **~$0.20** a month", None),
        ("「ましました」は誤りです。", None),
        ("胸を弾ましました。励ましました。家でしました。", None),
        ("行いますません。", None),
        ("「変わりましました」は誤りです。", None),
        ("すり鉢ですった生姜を、同じ状態でしました。", None),
        ("2**（n-1）と 3**（n-1）です", None),
        ("（p<0.01**）、なし（p<0.05**）", None),
        ("対象は**.js と、**.ts です", None),
        ("[a](/a_(1)/見ましました)で見ましました。", "[a](/a_(1)/見ましました)で見ました。"),
        ("https://a.example/見ましました と<code>見ましました</code>", None),
        ("(a)**2 と (b)**2 と**「甲」**です", None),
        ("**kwargs と **opts の**「甲」**です", None),
        (BOLD, None),
        ("```\n設定は**「必須」**にしましました\n```", None),
        ("<div>\n設定は**「必須」**です\n</div>", None),
    ],
)
def test_code_mends_only_what_is_certain(old, new):
    assert mended(old) == (new or old)


def test_a_rule_that_is_off_mends_nothing():
    assert mended("は**「甲」**です", gate={"severity": {"unrendered-bold": "off"}}) == "は**「甲」**です"


words = st.lists(st.sampled_from([*"あ甲「」（）。：a%$ ", "`c`"]), max_size=5).map("".join)


@given(st.lists(st.sampled_from([*"あ「」（）()。：a/ \n|`\\*", "**", "**"]), max_size=16).map("".join))
def test_mending_bold_changes_nothing_but_marks_and_spaces_and_is_done_at_once(text):
    once = with_working_bold(text)

    assert re.sub("[* ]", "", once) == re.sub("[* ]", "", text)
    assert with_working_bold(once) == once


@given(words, words, words)
def test_bold_that_code_has_mended_renders_in_another_parser(before, inside, after):
    text = f"{before}**{inside}**{after}".strip()

    assert mended(text) == text or MarkdownIt().render(mended(text)).count("<strong>") == 1


def test_a_title_is_mended_unless_the_address_depends_on_it(folder):
    for settings, count in (("", 1), ('[permalinks]\nposts = "/:title/"', 0)):
        files = {
            name: text.replace('title = "', 'title = "変わりましました')
            for name, text in blogs.hugo(settings).items()
        }
        blog = blog_of(folder / str(count), "hugo", files, languages=["ja"])

        assert len(own_fixes(blog.articles[0], blog)) == count


@given(st.text("abc", max_size=8), st.text("abc", max_size=8), st.text("abc", max_size=8), st.text("abc"))
def test_a_text_is_within_its_leeway_if_and_only_if_all_else_is_kept(before, inside, after, other):
    old, leeways = (
        f"{before}x{inside}{after}",
        [Leeway(len(before), len(before) + len(inside) + 1, lambda *_: True)],
    )

    assert is_within(old, before + other[:9] + after, leeways)
    assert not is_within(old, f"{before}{other}{after}!", leeways) or not after
    assert not is_within(old, f"!{before}{other}{after}", leeways) or not before


def offer(folder, body, answer, rules=None, **gate):
    gate = {"min_chars": 0, "url": "/{slug}", "forbid": ["game changer", "絶対に"]} | gate
    files = {"a.md": FRONT + body, "b.md": FRONT}
    blog = blog_of(folder, "markdown", files, path="{slug}.md", languages=["ja"], gate=gate)
    rules = rules or rules_that_block(blog)
    faults = faulty_passages(Library(blog), rules)
    article = with_fixes(blog.articles[0], faults.by_code)
    return str(FileRepairs(article, {}, Library(blog), rules).offer(faults.for_agent[0], answer))


FACTS = "Gemini は600億円に下がりました、`--dry-run` で[確認](https://a.example/v2/)でき、"
HONEST = [
    (BOLD, MENDED),
    (BOLD, "設定は**必須**です。"),
    ("行いますません。", "行いません。"),
    ("確認するます。", "確認します。"),
    ("**要点は行いますません。", "**要点**は行いません。"),
    ("これは a game changer です。", "これは an improvement です。"),
    ("絶対にありません。", "ありません。"),
    ("[次](/gone)です。", "次です。"),
    ("[次](/gone)です。", "[Tea](/b)です。"),
    ("[次](/gone(1))です。", "[次](/b)です。"),
    ('<a href="/gone?a&amp;b">次</a>です。', "次です。"),
    ("これは game **changer** です。", "これは良い品です。"),
    ("絶対に確認してください。", "必ず確認してください。"),
    ("**Note:**this and **that.", "**Note:** this and **that**."),
    ("**要点*です。", "**要点**です。"),
    ("お茶が無かった。", "お茶がありませんでした。"),
    ("お茶を飲んだ。", "お茶を飲みました。"),
    ("お茶は飲まない。", "お茶は飲みません。"),
    ("確認する。", "確認します。"),
    (f"鍵は `{KEY}` です。", "鍵は `YOUR_API_KEY` です。"),
    ("<form>入力</form>です。", "入力です。"),
    ("お茶は緑だ。", "お茶は緑です。"),
]
SLIPS = [
    ("600億", "60億"),
    ("億円", "万円"),
    ("--dry-run", "--force"),
    ("/v2/", "/v1/"),
    ("Gemini", "Claude"),
    ("下がり", "上がり"),
    ("りました", "りませんでした"),
    ("[確認](https://a.example/v2/)", "確認"),
    ("前の文です。", ""),
    ("前の文です。", "前の文です。私も愛用しています。"),
    ("前の文", "**前の文**"),
]


@pytest.mark.parametrize(("fault", "repair"), HONEST)
def test_a_repair_is_accepted_and_any_slip_beside_it_is_turned_down(folder, fault, repair):
    body, answer = (f"前の文です。\n{FACTS}{text}" for text in (fault, repair))
    verdicts = [
        offer(folder / str(number), body, answer.replace(*slip), polite=True)
        for number, slip in enumerate([("", ""), *SLIPS])
    ]

    assert verdicts[0] == "None"
    assert [slip for slip, said in zip(SLIPS, verdicts[1:], strict=True) if "changes more" not in said] == []


@pytest.mark.parametrize(
    ("body", "answer", "verdict"),
    [
        (f"{BOLD}\n\n{BOLD}\n\n<script>1</script>\n", MENDED, "None"),
        ("\n\n".join([BOLD] * 120), MENDED, "None"),
        (BOLD, BOLD, "still has an error: [unrendered-bold]"),
        (BOLD, "", "is empty"),
        (BOLD, f"{MENDED}[withheld-1]", "stand-in"),
        (f"`a*b` の{BOLD}", f"`ab` の{MENDED}", "changes more"),
        (f"1.5 の{BOLD}", f"1. 5 の{MENDED}", "changes more"),
        ("行いますません。", "行います。", "changes more"),
        ("絶対にありません。", "あります。", "changes more"),
        ("これは game changer です。", "これは 10倍 です。", "changes more"),
        ("[次](/gone)です。", "前です。", "changes more"),
        ("[600円](/gone)です。", "[60円](/b)です。", "changes more"),
        ("[次][r]です。\n\n[r]: /gone", "[次](/b)です。", "None"),
        (f"2*3 の{BOLD}", f"23 の{MENDED}", "changes more"),
        ("絶対におすすめです。", "だめです。", "changes more"),
        (f"鍵は {KEY} です。", "鍵は KEY. Buy now です。", "changes more"),
        ("<form>600 から 60</form>", "60 から 600", "changes more"),
        ("<form>`a -n`</form>", "`a -n --force`", "changes more"),
        ("[次](/gone)です。", "[次](/lost)です。", "still has an error: [dead-link]"),
        *(("[次](/gone)", f"[次]({a})", "Add no outside link") for a in ("//B.example", "https://b.example")),
        ("<form>5 個</form>", "6 個", "changes more"),
        ("<form>入力</form>", "<form>入力</form><br>", "still has an error"),
        ('<iframe src="https://v.example/a"></iframe>', "[動画](https://v.example/a)", "None"),
        ("| 名 | 値 |\n|---|---|\n| 茶 | 5 |", "- 名: 茶、値: 5", "None"),
        ("| 名 | 値 |\n|---|---|\n| 茶 | 5 |", "- 名: 茶", "changes more"),
    ],
)
def test_inside_its_place_a_repair_changes_only_what_the_finding_is_about(folder, body, answer, verdict):
    assert verdict in offer(folder, body, answer, tables=False)


def test_other_errors_of_the_passage_or_the_article_do_not_block_a_repair(folder):
    rest = "行いますません。<form>a</form>"

    assert offer(folder, BOLD + rest, MENDED + rest, ["unrendered-bold"], min_chars=100) == "None"


def test_plain_style_is_mended_one_paragraph_at_a_time_and_keeps_its_sense(folder):
    body = "お茶は熱くない。\n\nお茶は緑だ。\n\nお茶を飲む。\n"

    assert offer(folder / "a", body, "お茶は熱くありません。", polite=True) == "None"
    for number, (old, new) in enumerate(
        [("熱くない", "熱いです"), ("あがる", "さがります"), ("飲む", "飲みました")]
    ):
        assert "changes more" in offer(folder / str(number), f"値は{old}。", f"値は{new}。", polite=True)


def test_a_path_in_the_front_matter_is_not_mended():
    text = "---\ntitle: a\nimage: /変わりましました.png\n---\n"

    assert fixed_text("ja", text, Blog(config({"languages": ["ja"]}).site("blog"))) == text
