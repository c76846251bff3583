"""Whether a Japanese sentence ends politely (です・ます) or plainly (だ・である), judged by its last kana."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Literal

from editdesk.blog.blog import Blog
from editdesk.gate.leeway import Leeway, Spot
from editdesk.gate.rule import Finding, Page, Rule
from editdesk.markup.sightings import OMITTED
from editdesk.markup.words import NEGATION, prose_only

_PLAIN_SHARE = 0.10
_ASIDE = re.compile(r"「[^「」]*」|『[^『』]*』|（[^（）]*）|\([^()]*\)")
_SENTENCE = re.compile(r"[^。！？!?]+[。！？!?]*")
_PARTICLES = r"(?:か|ね|よ|よね|かね|な|ぞ|わ|が|から|ので|けど|けれど|し|ものの)?"
_POLITE = re.compile(
    rf"(?:(?<!済)(?<!冷)(?<!覚)(?<!励)ます|です|ません|ました|でした|ましょう|でしょう|ください|下さい|なさい|ませ){_PARTICLES}$"
)
# Nouns and adverbs whose last kana is also a verb's or an adjective's.
_NOUN = re.compile(
    r"(?:違い|ちがい|扱い|思い|狙い|願い|問い|戦い|勢い|見習い|手伝い|合い|互い|払い|[くぐ]らい|おさらい|次第|しだい"
    r"|[一二三四五六七八九0-9０-９]つ|ひとつ|ふたつ|いくつ|ずつ|コツ|こつ|あなた|かた|ふつう|ほう|よう?す|すぐ|ありがとう|多く|近く)$"
)
_LABEL = re.compile(r"\s*+(?:[^:：、\n]{1,15}[:：]|[①-⑳]|\d++[.)] )")
_PLAIN = re.compile(r"(?:[だたうくぐすつぬぶむるいず]|せよ)(?:か|のか|ね|よ|よね|な|ぞ|から|が)?$")
_PLAIN_ENDING = re.compile(
    r"(?:[かがさたなばまらわじ]?ゃ?(?:[な無](?:い|かった)|ず)|であ(?:る|った|ろう)|だ(?:った|ろう)|[しいっん]?[ただ]|(?:っ|かっ)た"
    r"|せよ|[すく]る|[おこそとのぼもよろ]?う|[くぐすつぬぶむるい])"
    r"(?=(?:か|のか|ね|よ|よね|な|ぞ|から|が)?\**+(?:（[^（）]*+）|\([^()]*+\))?\**+[。！？!?])"
)


def endings(paragraph: str) -> Iterator[tuple[int, str, Literal["polite", "plain"]]]:
    """Offset, text and style of each sentence that has a style. One that ends in a noun has none."""
    masked = paragraph
    for _ in range(3):
        # Of the same length, so that offsets hold. A quotation ends a sentence as a noun would.
        masked = _ASIDE.sub(lambda aside: ("名" if aside[0][0] in "「『" else " ") * len(aside[0]), masked)
    for sentence in _SENTENCE.finditer(masked):
        ending = sentence[0].rstrip("。！？!?…‥〜.．:： \n\u3000")[-12:]
        text = paragraph[sentence.start() : sentence.end()]
        offset = sentence.start() + len(text) - len(text.lstrip())
        if _POLITE.search(ending):
            yield offset, text.strip(), "polite"
        elif _PLAIN.search(ending) and not _NOUN.search(ending) and _is_running_text(sentence[0]):
            yield offset, text.strip(), "plain"


def _is_running_text(sentence: str) -> bool:
    """A line with no full stop serves as a heading, and one such as 「原因: …」 as a list item."""
    return sentence.endswith(tuple("。！？!?")) and not _LABEL.match(sentence)


def _tell(blog: Blog) -> Iterator[str]:
    if blog.site.gate.polite and any(language.startswith("ja") for language in blog.site.languages):
        yield "Japanese paragraphs end their sentences in です・ます style."


def _check(page: Page) -> Iterator[Finding]:
    if not (page.gate.polite and page.article.language.startswith("ja")):
        return
    counts = Counter[str]()
    plain = dict[int, str]()
    for block in page.reading.document.blocks:
        if not block.is_paragraph:
            continue
        line, position = page.reading.line(block.start), 0
        for offset, text, style in endings(block.text):
            counts[style] += 1
            if style == "plain":
                line, position = line + block.text.count("\n", position, offset), offset
                plain.setdefault(line, text)
    if counts["plain"] > _PLAIN_SHARE * counts.total():
        first, *others = plain
        listed = ", ".join(map(str, [first, *others[:29]]))
        message = f"{counts['plain']} of {counts.total()} sentences end in plain style (lines {listed})."
        excerpt = plain[first][-80:].replace(OMITTED, "…")
        yield Finding(first, f"{message} Use です・ます.", excerpt, also_on=tuple(others))


def _leeway(spot: Spot) -> Iterator[Leeway]:
    def sense(ending: str) -> tuple[bool, bool]:
        is_past = re.search("た(?:です)?$|[いん]だ$", ending)
        return bool(NEGATION.search(ending)), bool(is_past)

    def allows(old: str, new: str) -> bool:
        return bool(re.fullmatch("[ぁ-ん無]{1,10}", new)) and sense(old) == sense(new)

    for found in _PLAIN_ENDING.finditer(prose_only(spot.text)):
        if not _POLITE.search(spot.text, max(0, found.end() - 12), found.end()):
            yield Leeway(*found.span(), allows)


_REPAIR = "Change only the inflection of each sentence that ends plainly. Its tense and its sense stay."
RULE = Rule("polite-style", _tell, _check, leeway=_leeway, repair=_REPAIR)
