"""Japanese verb endings that a careless search and replace has left behind."""

import re
from collections.abc import Iterator

from editdesk.articles.blog import Blog
from editdesk.articles.rule import Fault, Page, Rule

# Verbs such as 励ます and 済ます have まし in their stem, so their polite forms only look doubled.
_NOT_A_STEM = "(?<![励済冷覚醒悩澄眩晦噛だざすさかやら])(?<!はげ)"
_PREDICATES = (
    "必要|必須|重要|可能|簡単|複雑|主流|大変|困難|十分|便利|安定|不要|機能|状態|以下|以上|もの|こと|そう"
)
_POLITE = "(?:ます|ました|ません)"
_ENDINGS = (
    rf"{_NOT_A_STEM}まし{_POLITE}",
    rf"{_NOT_A_STEM}ます(?:ました|ません|です|でした|った)",
    r"(?<=[しりきいれ])ますます(?=[。！？]|$)",
    r"(?:ました|でした)(?:ました|です|でした)(?![らぐ])",
    r"です(?:です|でした|った(?!もん|ごま|ゴマ|胡麻))|ませんました|ますします",
    # After a place or a means, as in 家でしました, these are the particle で and the verb する.
    rf"(?:(?<=ません)|(?<=的)|(?<=[心つ]者)|(?<={_PREDICATES}))でしました",
    r"(?<=[すきいあなれ]る)(?:ます(?!ます)|ました|ません)",
)
# The first part lets the search skip every character with which no ending begins.
_BROKEN = re.compile(f"(?=[まで])(?:{'|'.join(_ENDINGS)})")


def _tell(blog: Blog) -> Iterator[str]:
    if any(language.startswith("ja") for language in blog.site.languages):
        yield "No Japanese ending is doubled or spliced, as in ましました or ですった."


def _check(page: Page) -> Iterator[Fault]:
    if not page.article.language.startswith("ja"):
        return
    searched = ((key, _BROKEN.search("\n".join(e.items))) for key, e in page.article.front.entries.items())
    places = [(page.article.line_of(key), found) for key, found in searched if found]
    for line, found in [*places, *page.reading.in_prose(_BROKEN)]:
        excerpt = found.string[max(0, found.start() - 30) : found.end() + 10]
        yield Fault(line, f"「{found[0]}」 is not a Japanese ending. Write the verb's proper form.", excerpt)


RULE = Rule("broken-ending", _tell, _check)
