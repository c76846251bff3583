"""The gate's rules, through `editdesk check`."""

import json
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from editdesk.articles.article import Article
from editdesk.articles.blog import Blog
from editdesk.articles.gate import Judge
from editdesk.articles.handback import read_proposal
from editdesk.articles.layout import Layout, Place
from editdesk.articles.library import Library
from editdesk.articles.polite import endings
from editdesk.errors import TurnFailed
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
    article = Article("new.mdx", text_of(body, **front), "ja", Place("new", "ja", "tips"), mdx=True)
    library = [
        Article(f"{slug}.mdx", text, "ja", Place(slug, "ja", "tips"), published=True) for slug, text in others
    ]
    return [
        (f.rule, f.line) if f.severity == "error" else (f.rule, "warning")
        for f in Judge([article], Library(Blog(site, library))).findings()
    ]


@pytest.mark.parametrize(
    ("body", "gate", "expected"),
    [
        ("前の行です。\n設定は**「必須」**です。", {}, ("unrendered-bold", 6)),
        ("簡単た\u3099。", {"polite": True}, ("polite-style", 5)),
        ("終わりましました。", {"forbid": ["ましました"]}, ("forbidden", 5)),
        ("短いです。\n\n```\n" + "長" * 99 + "\n```", {"min_chars": 20}, ("length", 1)),
        ("説明します。\n\n結果を示す。", {"polite": True}, ("polite-style", 7)),
        ("本文\n\n```js\nlet a", {}, ("unsupported-syntax", 7)),
        ("<script>alert(1)</script>", {}, ("unsupported-syntax", 5)),
        ('<img src="a.png" onerror="alert(1)">', {}, ("unsupported-syntax", 5)),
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
        ("`sk-ant-xxxxxxxxxxxxxxxxxxxxxxxx`", {}),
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


def test_a_repeated_topic_blocks_and_a_close_one_warns():
    titles = ["プロンプトキャッシュで料金を下げる方法", "ビルド時間を測る", "画像入力の前処理"]
    others = [(f"old-{number}", text_of("本文", title)) for number, title in enumerate(titles)]

    assert findings("本文", others=others, title="プロンプトキャッシュで料金を下げる手順") == [
        ("same-topic", 2)
    ]
    assert findings("本文", others=others, title="プロンプトキャッシュの寿命を調べる") == [
        ("same-topic", "warning")
    ]
    assert findings("本文", others=others, title="不安定なテストへの対処") == []


def test_a_long_sentence_in_three_articles_is_boilerplate():
    sentence = "この記事が少しでも皆さまのお役に立てれば、筆者としてこれ以上の喜びはありません。"
    others = [("a", text_of(f"前置きです。{sentence}", "甲")), ("b", text_of(sentence, "乙"))]

    assert findings(sentence, others=others) == [("boilerplate", "warning")]
    assert findings(sentence, others=others[:1]) == []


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


def test_many_articles_give_the_same_findings_on_all_cores():
    site = config({"languages": ["ja"], "gate": {"min_chars": 3}}).site("blog")
    articles = [
        Article(f"{n}.md", text_of("本" * (n % 5), f"題{n}"), "ja", Place(str(n), "ja")) for n in range(120)
    ]
    judge = Judge(articles, Library(Blog(site)))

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
        proposal = read_proposal("proposal.json", json.dumps(fields), ())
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
