"""The scripted writer. It sees one message and nothing else, and says in every file that it is simulated."""

import hashlib
import json
import random
import re
from itertools import product
from typing import Any

_OUTPUT = re.compile(r"^/mnt/session/outputs/((research|edit|verify)-\d+-[\w.-]+)$", re.MULTILINE)
_LISTING = re.compile(r"^```json\n(.*?)^```$", re.MULTILINE | re.DOTALL)
_KEY = re.compile(r"^- ([\w-]+): (text|a list|true or false|a (?:whole )?number)(;.*|)$", re.MULTILINE)

_SUBJECTS = (
    ("prompt-cache", "プロンプトキャッシュの寿命"),
    ("tool-permissions", "ツール権限の棚卸し"),
    ("idempotent-retries", "べき等な再試行"),
    ("token-budgets", "トークン予算と請求額"),
    ("mobile-builds", "モバイルアプリのビルド時間"),
    ("code-review", "コードレビューの分担"),
    ("long-context", "長い文脈を要約する手順"),
    ("structured-output", "構造化出力とスキーマ検証"),
    ("image-input", "画像入力の前処理"),
    ("cron-time-zones", "定期実行と時差"),
    ("secret-rotation", "認証情報の入れ替え"),
    ("flaky-tests", "不安定なテストへの対処"),
)
_ANGLES = (("basics", "入門"), ("pitfalls", "の落とし穴"), ("checklist", "点検表"), ("in-practice", "の実例"))
_STEPS = (
    ("目的を決める", "Set the goal"),
    ("現状を測る", "Measure what you have"),
    ("小さく試す", "Try it small"),
    ("失敗を想定する", "Plan for failure"),
    ("費用を見積もる", "Estimate the cost"),
    ("記録を残す", "Keep a record"),
    ("権限を絞る", "Narrow the permissions"),
    ("結果を比べる", "Compare the results"),
    ("手順を共有する", "Share the procedure"),
    ("定期的に見直す", "Review it regularly"),
)


def requested(message: str) -> tuple[str, list[str]]:
    """The phase and the file names that a message ends with."""
    found = _OUTPUT.findall(message)
    return (found[-1][1] if found else ""), [name for name, _ in found]


def sources(message: str) -> list[str]:
    """The pages that research finds for this message."""
    return _pages(str(_proposal(message)["slug"]))


def listed_in(message: str) -> list[Any]:
    """The passages or the sentences."""
    found = _LISTING.search(message)
    return list(json.loads(found[1])) if found else []


def write(name: str, message: str) -> str:
    if name.endswith("proposal.json"):
        return json.dumps(_proposal(message), ensure_ascii=False)
    language = name.split("-", 2)[2].removesuffix(".md")
    return article(language, message)


def _proposal(message: str) -> dict[str, object]:
    if given := re.search(r"^Topic: (.+)$", message, re.MULTILINE):
        title = given[1].strip()
        words = re.findall(r"[a-z0-9]+", title.lower())[:5] if title.isascii() else []
        slug = "-".join(words)[:60].strip("-") or f"topic-{hashlib.sha256(title.encode()).hexdigest()[:8]}"
    else:
        choices = list(product(_SUBJECTS, _ANGLES))
        random.Random(message).shuffle(choices)
        subject, angle = min(choices, key=lambda choice: message.count(choice[0][1]))
        slug = f"{subject[0]}-{angle[0]}"
        title = subject[1] + angle[1]
    listed = re.search(r"^- category: one of ([^,\n]+)", message, re.MULTILINE)
    return {
        "title": title,
        "description": f"{title}（模擬）",
        "slug": slug,
        "category": listed[1] if listed else "guides",
        "sources": [] if "You have no web access." in message else _pages(slug),
    }


def _pages(slug: str) -> list[str]:
    return [f"https://example.com/{slug}", f"https://example.org/{slug}"]


def article(language: str, message: str, *, has_research: bool = True) -> str:
    def field(name: str, otherwise: str) -> str:
        found = re.search(rf'"{name}": ("(?:[^"\\]|\\.)*")', message)
        return str(json.loads(found[1])) if found else otherwise

    slug = field("slug", "simulated")
    japanese = language == "ja"
    title = field("title", "模擬記事") if japanese else slug.replace("-", " ").capitalize()
    subject = re.sub(r"[^\w ]", "", title)[:40]
    known = {
        "title": title,
        "description": field("description", title) if japanese else f"{title} (mock)",
        "slug": slug,
        "category": field("category", "guides"),
    }
    asked = {key: known.get(key, _made_up(kind, about)) for key, kind, about in _KEY.findall(message)}
    front = asked or known
    lines = ["---", *(f"{key}: {json.dumps(value, ensure_ascii=False)}" for key, value in front.items())]
    lines += ["---", "", "> Simulated: a script wrote this, not a model.", ""]
    for step_ja, step_en in _STEPS:
        lines += [f"## {step_ja if japanese else step_en}", ""]
        lines += [_japanese(subject, step_ja) if japanese else _english(subject, step_en.lower()), ""]
    # The blog may have changed the slug that the sources were named after.
    cited = re.search(r'"https://example\.com/([\w-]+)"', message)
    pages = [] if '"sources": []' in message or not has_research else _pages(cited[1] if cited else slug)
    fact = "小さな試行には[15分]({})かかります。" if japanese else "A small trial takes [15 minutes]({})."
    lines += [fact.format(pages[0]), "", f"- [example.org]({pages[1]})", ""] if pages else [""]
    return "\n".join(lines)


def _made_up(kind: str, about: str) -> object:
    example = re.search(r"(?:one of:|such as) ([^,]+)", about)
    text = example[1] if example else "📝" if "emoji" in about else "simulated"
    return {"text": text, "a list": [text], "true or false": False}.get(kind, 1)


def _japanese(subject: str, step: str) -> str:
    return (
        f"{subject}に取り組むときは、「{step}」という段階を飛ばさないことが大切です。"
        f"この段階で{subject}について分かったことは、あとで読み返せる形で書き留めておきます。"
        f"判断に迷ったら、{subject}を使う人が何に困っているのかを、もう一度確かめてください。"
        f"一度に変える点を一つに絞ると、{subject}の効果を見分けやすくなります。"
    )


def _english(subject: str, step: str) -> str:
    return (
        f"When you work on {subject}, take the time to {step} before you move on. "
        f"Write down what you learn about {subject} so that you can read it again later. "
        f"Change one thing at a time, and the effect on {subject} will be easy to see."
    )
