"""Whether a Japanese sentence ends politely (です・ます) or plainly (だ・である), judged by its last kana."""

import itertools
import re
from collections.abc import Iterator
from typing import Literal

from editdesk.articles.blog import Blog
from editdesk.articles.markup.sightings import OMITTED
from editdesk.articles.rule import Fault, Page, Rule

_PLAIN_SHARE = 0.10
_MOST_SENTENCES = 50_000
"""The share among so many is that of the whole."""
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


def _check(page: Page) -> Iterator[Fault]:
    if not (page.gate.polite and page.article.language.startswith("ja")):
        return
    paragraphs = (block for block in page.reading.document.blocks if block.is_paragraph)
    sentences = ((block, *ending) for block in paragraphs for ending in endings(block.text))
    styled = list(itertools.islice(sentences, _MOST_SENTENCES))
    plain = [(block, offset, text) for block, offset, text, style in styled if style == "plain"]
    if len(plain) > _PLAIN_SHARE * len(styled):
        lines = [page.reading.line(b.start) + b.text.count("\n", 0, offset) for b, offset, _ in plain]
        listed = ", ".join(map(str, dict.fromkeys(lines[:30])))
        message = (
            f"{len(plain)} of {len(styled)} sentences end in plain style (lines {listed}). Use です・ます."
        )
        yield Fault(lines[0], message, plain[0][2][-80:].replace(OMITTED, "…"), also_on=tuple(lines[1:]))


RULE = Rule("polite-style", _tell, _check)
