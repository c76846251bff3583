"""Japanese verb endings that a careless search and replace has left behind."""

import re
from collections.abc import Iterator

from editdesk.blog.blog import Blog
from editdesk.gate.leeway import Leeway, Spot
from editdesk.gate.rule import Finding, Page, Rule
from editdesk.markup.words import prose_only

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

_ADJECTIVES = "必要|必須|重要|可能|簡単|複雑|主流|大変|困難|十分|便利|不要"
# After another noun, ですった can be the particle で and the verb する, as in すり鉢ですった.
_AFTER_ADJECTIVE = f"(?:(?<={_ADJECTIVES})|(?<=[^目標]的))"
_CERTAIN = {
    # The stem shows that this is no verb such as 弾ます.
    "(?<=[いきぎしちにびみりえけげせぜてでねべめれじ来見得出寝経])(?<![楽苦悲惜親怪]し)まし(?=ま)": "",
    f"(?:(?<=ません)|{_AFTER_ADJECTIVE})でしました": "でした",
    f"{_AFTER_ADJECTIVE}ですった(?=[。！？])": "でした",
    f"{_AFTER_ADJECTIVE}ですった": "だった",
    "でしたでした": "でした",
    "ですです": "です",
    "ましたました": "ました",
    "ませんました": "ませんでした",
}
_FIXES = [(re.compile(pattern), text) for pattern, text in _CERTAIN.items()]
_PROPER = re.compile(
    "[しきいありなれ]{0,2}(?:ます(?:し|し、します)?|ました|ません(?:でした)?|です|でした|だ|だった|である|であった|な|る|っ?た)"
)


def _tell(blog: Blog) -> Iterator[str]:
    if any(language.startswith("ja") for language in blog.site.languages):
        yield "No Japanese ending is doubled or spliced, as in ましました or ですった."


def _check(page: Page) -> Iterator[Finding]:
    if not page.article.language.startswith("ja"):
        return
    searched = ((key, _BROKEN.search("\n".join(e.items))) for key, e in page.article.front.entries.items())
    places = [(page.article.line_of(key), found) for key, found in searched if found]
    for line, found in [*places, *page.reading.in_prose(_BROKEN)]:
        excerpt = found.string[max(0, found.start() - 30) : found.end() + 10]
        yield Finding(
            line, f"「{found[0]}」 is not a Japanese ending. Write the verb's proper form.", excerpt
        )


def _endings(text: str) -> Iterator[tuple[int, int]]:
    """Where each stands in the source, which may have emphasis between a word and its ending."""
    offsets = [offset for offset, character in enumerate(text) if character != "*"]
    for found in _BROKEN.finditer("".join(map(prose_only(text).__getitem__, offsets))):
        yield offsets[found.start()], offsets[found.end() - 1] + 1


def _fix(text: str) -> str:
    for start, end in reversed(list(_endings(text))):
        before = text[max(0, start - 10) : start].rstrip("*")
        # An ending that closes a quotation, or stands alone, may be what the text is talking about.
        if before[-1:].strip("「『 ") and not text.startswith(("」", "』"), end):
            rest = text[start : end + 1]
            for pattern, proper in _FIXES:
                if found := pattern.match(before + rest, len(before)):
                    text = text[:start] + proper + text[start + len(found[0]) :]
                    break
    return text


def _leeway(spot: Spot) -> Iterator[Leeway]:
    def allows(old: str, new: str) -> bool:
        return bool(_PROPER.fullmatch(new)) and ("ません" in old) == ("ません" in new)

    for start, end in _endings(spot.text):
        # In するます, the verb's own last kana must change too.
        yield Leeway(start - 2 * spot.text.endswith("る", 1, start), end, allows)


_REPAIR = "Change only the kana of the ending. A negative stays negative."
RULE = Rule("broken-ending", _tell, _check, fix=_fix, leeway=_leeway, repair=_REPAIR)
