"""The gate's rules, through `editdesk check`."""

import json
import re
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from editdesk.blog.article import Article
from editdesk.blog.blog import Blog
from editdesk.blog.layout import Layout, Place
from editdesk.errors import TurnFailed
from editdesk.gate import rules as rule_package
from editdesk.gate.judge import Judge, house_rules
from editdesk.gate.library import Library
from editdesk.gate.rules import rules
from editdesk.gate.rules.polite_style import endings
from editdesk.gate.topics import compare
from editdesk.policy.handback import Proposal, read_proposal
from tests.support.git import git
from tests.support.policy import MINIMAL, config
from tests.support.project import cli
from tests.support.toml import merged, to_toml

PATH = "{lang}/{category}/{slug}.mdx"
LENIENT = {"min_chars": 0, "min_words": 0, "severity": {"sources": "off"}}
KEY = "sk-ant-" + "api03-Zx81Qw7Lm2Np5Rt9"


def text_of(body, title="題", **front):
    keys = {"title": title, "description": title} | front
    return "".join(
        ["---\n", *(f"{key}: {value}\n" for key, value in keys.items() if value), "---\n", body, "\n"]
    )


def findings(body, gate=None, others=(), **front):
    """The body starts on line 5."""
    site = config({"path": PATH, "languages": ["ja"], "gate": merged(LENIENT, gate or {})}).site("blog")
    article = Article("new.mdx", text_of(body, **front), "ja", Place("new", "ja", "tips"))
    library = [
        Article(f"{slug}.mdx", text, "ja", Place(slug, "ja", "tips"), published=True) for slug, text in others
    ]
    return [
        (f.rule, f.line) if f.severity == "error" else (f.rule, "warning")
        for f in Judge([article], Library(Blog(site, library)), rules()).findings()
    ]


@pytest.mark.parametrize(
    ("body", "gate", "expected"),
    [
        ("前の行です。\n設定は**「必須」**です。", {}, ("unrendered-bold", 6)),
        ("**「速さ」**より**「確かさ」**", {}, ("unrendered-bold", 5)),
        ("閉じない**太字です。", {}, ("unrendered-bold", 5)),
        *(
            (f"前の行です。\n{ending}。", {}, ("broken-ending", 6))
            for ending in (
                "終わりましました",
                "必要でしました",
                "できませんでしました",
                "簡単ですです",
                "使いますです",
            )
        ),
        ("必要ですった知識を説明しますます。", {}, ("broken-ending", 5)),
        ("```\n-----BEGIN PRIVATE KEY-----\\n" + "MIIEvQ7x" * 8 + "\n```", {}, ("secret", 6)),
        ("簡単た\u3099。", {"polite": True}, ("polite-style", 5)),
        ("いかがでしたか。", {"forbid": ["いかがでした"]}, ("forbidden", 5)),
        ("短いです。\n\n```\n" + "長" * 99 + "\n```", {"min_chars": 20}, ("length", 1)),
        ("説明します。\n\n結果を示す。", {"polite": True}, ("polite-style", 7)),
        ("本文\n\n```js\nlet a", {}, ("unsupported-syntax", 7)),
        ("<script>alert(1)</script>", {}, ("unsupported-syntax", 5)),
        ('<img src="a.png" onerror="alert(1)" />', {}, ("unsupported-syntax", 5)),
        ("import fs from 'fs'", {}, ("unsupported-syntax", 5)),
        ("値は {process.env.KEY} です。", {}, ("unsupported-syntax", 5)),
        ("<Chart />", {"components": ["Note"]}, ("unsupported-syntax", 5)),
        ("| a |\n|---|\n| b |", {"tables": False}, ("unsupported-syntax", 5)),
        ("[前回](/ja/gone)", {"url": "/{lang}/{slug}"}, ("dead-link", 5)),
        (f"```\n{KEY}\n```", {}, ("secret", 6)),
        ("[一つ](https://example.com/)", {"severity": {"sources": None}}, ("sources", "warning")),
        (
            "設定は**「必須」**です。",
            {"severity": {"unrendered-bold": "warning"}},
            ("unrendered-bold", "warning"),
        ),
    ],
)
def test_a_fault_is_found_on_its_line(body, gate, expected):
    assert findings(body, gate) == [expected]


@pytest.mark.parametrize(
    ("body", "gate"),
    [
        ("設定は「**必須**」で、`**kwargs` と \\*\\* は記号です。", {}),
        (
            "`ましました` と https://example.com/ng です。\n\n```\nましました\n```",
            {"forbid": ["ましました", "ng"]},
        ),
        (
            "## 結果を示す\n\n- 簡単だ。\n\n> 簡単だ。\n\n「簡単だ。」と言います。手順は次のとおり。",
            {"polite": True},
        ),
        ("使います。" * 9 + "簡単だ。", {"polite": True}),
        ("```jsx\nimport a from 'a'\n<Chart n={1} />\n```\n\n`{a}` と \\{ です。", {}),
        ("import Note from '@/note'\n\n<Note>はい</Note>", {"components": ["Note"], "imports": ["@/note"]}),
        (
            "[前回](/ja/old#a) と [概要](/about) と [外](https://example.com/ja/gone)",
            {"url": "/{lang}/{slug}"},
        ),
        ("設定は**「必須」**です。", {"severity": {"unrendered-bold": "off"}}),
        ("`sk-ant-xxxxxxxxxxxxxxxxxxxxxxxx` と `sk-ant-api03-your-api-key-goes-here`", {}),
        ('```js\npem.replace("-----BEGIN PRIVATE KEY-----", "")\n```', {}),
        ("大きさは 2 ** 8 か 2**8 で、src/**/a.py は **kwargs を取ります。", {}),
        ("x**y と char **argv と f(**config) と、べき乗（**）です。", {}),
        (
            "`ghp_1234567890abcdefghijklmnopqrstuvwxyz`",
            {},
        ),
        ("すり鉢ですったごまで軽食ですました。湯を少しさましました。", {}),
        ("友人を励ましました。昼食を済ましました。ますます家でしました。そうですすぐに行きます。", {}),
        ("**手順を確認する**\n\n原因: 設定が足りない。\n\n直します。", {"polite": True}),
    ],
)
def test_what_only_looks_like_a_fault_passes(body, gate):
    assert findings(body, gate, [("old", text_of("**壊れた「強調」**の記事だ。", "別の話"))]) == []


@pytest.mark.parametrize(
    ("sentence", "style"),
    [
        *(
            (s, "plain")
            for s in ("結果を示す。", "簡単だ。", "問題はない。", "原因は設定であった。", "目を覚ます。")
        ),
        *(
            (s, "polite")
            for s in ("簡単です。", "試してください。", "動きますか？", "確認しました（後述）。")
        ),
        *(
            (s, None)
            for s in ("手順は次のとおり。", "理由は二つ。", "それが両者の違い。", "合言葉は「小さく試す」。")
        ),
    ],
)
def test_endings(sentence, style):
    assert [found for _, _, found in endings(sentence)] == ([style] if style else [])


def test_front_matter():
    assert findings("本文", description=None) == [("front-matter", 1)]
    assert findings("本文", slug="other", category="news") == [("front-matter", 4), ("front-matter", 5)]
    assert findings("本文", {"values": {"level": ["easy"]}}, level="hard") == [("front-matter", 4)]
    assert findings("本文", title="a: b: c") == [("front-matter", 1)]


def test_a_repeated_topic_is_only_a_warning_once_the_article_is_written():
    titles = ["プロンプトキャッシュで料金を下げる方法", "ビルド時間を測る", "画像入力の前処理"]
    others = [(f"old-{number}", text_of("本文", title)) for number, title in enumerate(titles)]

    assert findings("本文", others=others, title="プロンプトキャッシュで料金を下げる手順") == [
        ("same-topic", "warning")
    ]
    assert findings("本文", others=others, title="不安定なテストへの対処") == []


@pytest.mark.parametrize(
    ("old", "proposed", "is_clash"),
    [
        ("プロンプトキャッシュで料金を下げる方法", "プロンプトキャッシュで料金を下げる手順", True),
        ("My fifth year as a tea grower", "My sixth year as a tea grower", False),
        ("Brewing green tea, part one", "Brewing green tea, part two", False),
        ("Kettle 2.6.7 is released", "Kettle 2.6.8 is released", False),
        ("Kettle 2.6.7 is released", "Kettle 2.6.7 released", True),
    ],
)
def test_a_proposal_clashes_with_a_repeat_but_not_with_an_earlier_part(old, proposed, is_clash):
    article = Article("old.md", text_of("本文", f'"{old}"'), "ja", Place("old", "ja"), published=True)
    library = Library(Blog(config({"languages": ["ja"]}).site("blog"), [article]))
    proposal = Proposal(title=proposed, description=proposed, slug="new", category="tips", sources=())

    comparison = compare(proposal, library, allow_similar=False)

    assert (bool(comparison.clashes), bool(comparison.warnings)) == (is_clash, not is_clash)


def test_a_long_sentence_in_three_articles_is_boilerplate():
    sentence = "この記事が少しでも皆さまのお役に立てれば、筆者としてこれ以上の喜びはありません。"
    others = [("a", text_of(f"前置きです。{sentence}", "甲")), ("b", text_of(sentence, "乙"))]

    assert findings(sentence, others=others) == [("boilerplate", "warning")]
    assert findings(sentence, others=others[:1]) == []
    assert findings(f"## {sentence}", others=others) == []


def write_site(folder, files, **gate):
    site = {"repo": "blog", "path": PATH, "gate": merged(LENIENT, gate)}
    (folder / "sites.toml").write_text(to_toml(MINIMAL | {"sites": {"blog": site}}))
    for name, content in files.items():
        (folder / "blog" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "blog" / name).write_bytes(content if isinstance(content, bytes) else content.encode())


def test_check_reads_the_whole_repository_and_an_unreadable_article_is_a_finding(folder):
    files = {
        "ja/tips/a.mdx": ("\ufeff" + text_of("本文", "甲")).replace("\n", "\r\n"),
        "en/news/a.mdx": text_of("Text", "Alpha"),
        "ja/tips/b.mdx": text_of("本文", "乙").encode("shift_jis"),
        "en/tips/c.mdx": text_of("Text", "Quux"),
    }
    write_site(folder, files)

    result = cli("check", "blog", "--json")

    assert result.status == 1
    assert sorted((finding["file"], finding["rule"]) for finding in result.lines) == [
        ("en/news/a.mdx", "language-pair"),
        ("en/tips/c.mdx", "language-pair"),
        ("ja/tips/b.mdx", "unreadable"),
    ]
    assert result.lines[0].keys() == {"rule", "severity", "file", "line", "excerpt", "message"}
    assert cli("check", "blog", "blog/ja/tips/a.mdx").status == 0
    assert cli("check", "blog", "missing.md").status == 2


def test_an_old_article_needs_only_the_languages_that_the_blog_keeps_up(folder):
    files = {f"ja/tips/a{number}.mdx": text_of("本文") for number in range(10)}
    # The same slug in two categories is two articles.
    files |= {f"{language}/news/a1.mdx": text_of("Text") for language in ("ja", "en")}
    write_site(folder, files | {"en/tips/a1.mdx": text_of("Text")})
    assert cli("check", "blog", "--rule", "language-pair").status == 0

    write_site(folder, {f"en/tips/a{number}.mdx": text_of("Text") for number in range(9)})
    assert cli("check", "blog", "--rule", "language-pair", "--json").record["file"] == "ja/tips/a9.mdx"


def test_a_link_to_a_section_or_a_file_is_not_dead(folder):
    links = "[1](/notes/) [2](/tags/) [3](/cv.pdf) [4](/about) [5](/gone/)"
    files = {"content/notes/a.md": "", "static/cv.pdf": "", "about.html": "", "ja/tips/a.mdx": text_of(links)}
    write_site(folder, files, url="/{slug}/")

    assert cli("check", "blog", "--rule", "dead-link", "--json").record["excerpt"] == "/gone/"


def test_check_runs_only_the_named_rules(folder):
    write_site(folder, {"ja/tips/a.mdx": text_of("設定は**「必須」**になりましました。{a}")})

    def found(*options):
        return sorted(finding["rule"] for finding in cli("check", "blog", *options, "--json").lines)

    assert found() == ["broken-ending", "language-pair", "unrendered-bold", "unsupported-syntax"]
    assert found("--rule", "unrendered-bold", "--rule", "Broken-Ending") == [
        "broken-ending",
        "unrendered-bold",
    ]
    assert cli("check", "blog", "--rule", "secret").status == 0
    unknown = cli("check", "blog", "--rule", "bold")
    assert unknown.status == 2
    assert all(name in "".join(unknown.err.split()) for name in rules())


def test_the_released_rules_keep_their_names():
    released = "front-matter length polite-style forbidden unrendered-bold unsupported-syntax dead-link "
    released += "language-pair same-topic boilerplate sources secret command"
    severity = dict.fromkeys(released.split(), "off")

    assert config({"gate": {"severity": severity}}).site("blog").gate.severity == severity
    modules = sorted(path.stem for path in Path(rule_package.__file__).parent.glob("[a-z]*.py"))
    assert [name.replace("-", "_") for name in rules()] == modules


def test_the_prompt_follows_from_the_rules_and_the_docs_list_them():
    def told(**gate):
        return house_rules(Blog(config({"gate": gate}).site("blog")))

    docs = (Path(__file__).parents[2] / "docs" / "publishing.md").read_text()

    assert set(told()) - set(told(severity={"sources": "off"})) == {
        "At least two outside sources are linked, if you have been shown so many."
    }
    assert re.findall(r"(?m)^\| `([a-z-]+)` \| (error|warning) \|", docs) == [
        (rule.name, rule.severity) for rule in rules().values()
    ]


@pytest.mark.parametrize("options", [(), ("--rule", "command")])
def test_the_sites_own_command_never_sees_what_a_rule_has_stopped(folder, options):
    script = "import glob, sys; raise SystemExit(f'{sys.argv[1:]} {glob.glob(\"*/*/*\")}')"
    files = {"ja/tips/a.mdx": text_of("本文"), "en/tips/a.mdx": text_of(f"`{KEY}`")}
    write_site(folder, files, command=[sys.executable, "-c", script, "{files}"])
    for command in (["init"], ["add", "--all"], ["commit", "--message", "Articles"]):
        git(folder / "blog", *command)

    finding = cli("check", "blog", *options, "--json").lines[-1]

    assert finding["message"].endswith("['./ja/tips/a.mdx'] ['ja/tips/a.mdx']")


def test_many_articles_give_the_same_findings_on_all_cores():
    site = config({"languages": ["ja"], "gate": {"min_chars": 3}}).site("blog")
    articles = [
        Article(f"{n}.md", text_of("本" * (n % 5), f"題{n}"), "ja", Place(str(n), "ja")) for n in range(120)
    ]
    judge = Judge(articles, Library(Blog(site)), rules())

    assert judge.findings_on_all_cores() == judge.findings() != []


@pytest.mark.parametrize(
    ("script", "said"),
    [
        ("import os; raise SystemExit(f'key: {os.environ.get(\"ANTHROPIC_API_KEY\")}')", "key: None"),
        ("import sys; raise SystemExit(open(sys.argv[1]).read()[-5:])", "Text"),
        ("import time; time.sleep(60)", "did not finish within 1 s"),
    ],
)
def test_the_sites_own_command_sees_the_article_but_no_credential_and_has_a_timeout(folder, script, said):
    command = [sys.executable, "-c", script, "{files}"]
    files = {"en/tips/a.mdx": text_of("Text"), "ja/tips/a.mdx": text_of("本文")}
    write_site(folder, files, command=command, command_timeout="1s" if "sleep" in script else "60s")

    finding = cli("check", "blog", "--json").record

    assert finding["rule"] == "command"
    assert said in finding["message"]


@given(st.text("ab/.-_ \\\n\0あ", max_size=6), st.text("ab/.-_ \\\n\0あ", max_size=6))
def test_no_slug_or_category_can_leave_the_content_folder(slug, category):
    fields = {"title": "t", "description": "d", "slug": slug, "category": category, "sources": []}
    try:
        proposal = read_proposal({"proposal.json": json.dumps(fields)}, ())
    except TurnFailed:
        return
    layout, place = Layout(f"content/{PATH}", ["ja"]), Place(proposal.slug, "ja", proposal.category)

    parts = layout.path(place).split("/")

    assert len(parts) == 4
    assert not any(part.startswith((".", "-")) for part in parts)
    assert layout.place("/".join(parts)) == place


@given(
    st.lists(
        st.sampled_from([*"*`[]()<>{}|#-\n 。「」\\", "**", "```", "---\n", "\n\n", "だ", "https://a.b"]),
        max_size=40,
    )
)
def test_any_text_gets_findings_on_lines_that_exist(pieces):
    body = "".join(pieces)
    text = text_of(body)

    lines = [line for _, line in findings(body, {"polite": True, "tables": False}) if line != "warning"]

    assert all(1 <= line <= text.count("\n") for line in lines)
