"""A repository that zenn.dev publishes. Its limits are those of Zenn's own validator."""

import hashlib
import re
from collections.abc import Iterator, Mapping
from datetime import date
from typing import Any, ClassVar
from zoneinfo import ZoneInfo

from editdesk.blog.generators import Generator, KeyProblem, Values
from editdesk.front_matter import FrontMatter, Kind
from editdesk.markup.dialect import Dialect

_ARTICLE = re.compile(r"articles/[^/]+\.md")
_SHORTEST_SLUG, _LONGEST_SLUG = 12, 50
_LONGEST_TITLE = 70
_MOST_TOPICS, _LONGEST_TOPIC = 5, 18
_TYPES = ("tech", "idea")
_NOT_IN_TOPICS = re.compile(r"[\s -/:-@\[-`{-~]")
_NEWEST_EMOJI_VERSION = 13
"""Zenn's validator does not know every later emoji."""


class Zenn(Generator):
    priority = 40
    settings_files = r"package\.json"
    steering_keys = Generator.steering_keys | {"publication_name", "published_at"}
    visible: ClassVar[Mapping[str, bool]] = {"published": True}
    kinds: ClassVar[Mapping[str, Kind]] = {"emoji": "string", "type": "string", "topics": "list"}
    hints: ClassVar[Mapping[str, str]] = {
        "title": f"at most {_LONGEST_TITLE} characters",
        "emoji": "one emoji",
        "type": f"one of: {', '.join(_TYPES)}",
        "topics": f"1 to {_MOST_TOPICS} short words without spaces or punctuation",
    }
    closed_keys = True
    date_key = "published_at"
    needs_date = False
    fixed_path = "articles/{slug}.md"
    dialect = Dialect("Zenn", math=True, html="shown")
    zone = ZoneInfo("Asia/Tokyo")

    def evidence(self) -> str | None:
        clues = self.clues
        if not _ARTICLE.fullmatch(clues.sample):
            return None
        typical = sum(bool(a.front.get("emoji")) and a.front.text("type") in _TYPES for a in clues.articles)
        if typical * 2 > len(clues.articles):
            return f"{typical} of {len(clues.articles)} files in articles/ have Zenn's emoji and type"
        return "package.json names zenn-cli" if "zenn-cli" in clues.package else None

    def usable_date_format(self, wanted: str) -> str:
        return wanted if wanted == "%Y-%m-%d" else "%Y-%m-%d %H:%M"

    def reads_date(self, text: str) -> bool:
        return bool(re.fullmatch(r"\d{4}-\d\d-\d\d(?: \d\d:\d\d)?", text))

    def slug(self, proposed: str, day: date) -> str:
        slug = proposed.lower()[:_LONGEST_SLUG].rstrip("-_")
        if len(slug) < _SHORTEST_SLUG:
            digits = max(4, _SHORTEST_SLUG - len(slug) - 1)
            slug += "-" + hashlib.sha256(slug.encode()).hexdigest()[:digits]
        return slug

    def path_problem(self, path: str) -> str | None:
        return None if _ARTICLE.fullmatch(path) else f'Zenn reads only "{self.fixed_path}". Use that.'

    def necessary_values(self) -> Values:
        return {"published": True}

    def completed(self, values: Values, category: str) -> Values:
        topics = _topics(values.get("topics") or []) or _topics([category]) or ["zenn"]
        kind = str(values.get("type")).lower()
        emoji = values.get("emoji")
        return {key: value for key, value in values.items() if key != "tags"} | {
            "emoji": emoji if _is_emoji(emoji) else "📝",
            "type": kind if kind in _TYPES else _TYPES[0],
            "topics": topics,
        }

    def findings(self, front: FrontMatter) -> Iterator[KeyProblem]:
        # Zenn counts as JavaScript does, in which an emoji is two characters.
        if (length := len(front.text("title").encode("utf-16-le")) // 2) > _LONGEST_TITLE:
            yield "title", f"The title has {length} characters, and Zenn takes {_LONGEST_TITLE}. Shorten it."
        topics = front.value("topics")
        dated = front.get(self.date_key)
        if dated and not dated.quote and re.fullmatch(r"[\d-]+", front.text(self.date_key)):
            yield self.date_key, f"Zenn refuses a bare day in `{self.date_key}`. Put it in quotes."
        fits = {
            "emoji": _is_emoji(front.value("emoji")),
            "type": front.value("type") in _TYPES,
            "topics": isinstance(topics, list) and topics and topics == _topics(topics, once=False),
            "published": isinstance(front.value("published"), bool),
        }
        for key, is_right in fits.items():
            if not is_right:
                wanted = self.hints.get(key, "true or false, without quotes")
                yield key, f"`{key}` is {front.text(key)!r}, which Zenn refuses. Write {wanted}."


def _topics(words: list[Any], *, once: bool = True) -> list[str]:
    topics = [_NOT_IN_TOPICS.sub("", str(word))[:_LONGEST_TOPIC] for word in words]
    return [topic for topic in (dict.fromkeys(topics) if once else topics) if topic][:_MOST_TOPICS]


def _is_emoji(text: Any) -> bool:
    # Imported here because its table is slow to load, and only Zenn needs it.
    from emoji import EMOJI_DATA

    return isinstance(text, str) and text in EMOJI_DATA and EMOJI_DATA[text]["E"] <= _NEWEST_EMOJI_VERSION
