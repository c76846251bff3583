"""The signs, beside a figure and a link, by which a sentence is known to need a source."""

import re

from editdesk.gate.claims.figures import MONTHS

QUOTED = re.compile(
    r"""[“„]([^“”„]{1,1000})[”“]|"([^"]{1,1000})"|「([^「」]{1,1000})」|『([^『』]{1,1000})』"""
    r"|«([^«»]{1,1000})»|(?<!\w)[‘']((?>[^‘’']|(?<=\w)[’'](?=\w)){1,1000}+)[’'](?!\w)"
)
_ATTRIBUTION = re.compile(
    r"\b(?:said|says|wrote|writes|state[sd]|told|puts? it|according to|quoted?|warn(?:s|ed)|notes that"
    r"|explain(?:s|ed)|claim(?:s|ed)|call(?:s|ed) it|words of)\b"
    r"|[」』]\W?と[^。]{0,20}?(?:述べ|語っ|語り|話し|言っ|書い|書か|説明|記載|明記|発表|コメント|あります)"
    r"|によ(?:ると|れば)",
    re.IGNORECASE,
)
_TIME_OR_SHARE = re.compile(
    rf"\b(?:{MONTHS.replace('May ', '').replace(' ', '|')})\b|(?<=[a-z] )May\b"
    r"|(?i:\b(?:(?:last|this|next) (?:year|month|week)|yesterday|half (?:of|the|as|an?)"
    r"|a (?:third|quarter) of|doubled|tripled|halved|(?:hundred|thousand|million|billion)s of)\b)"
    r"|昨年|去年|今年|来年|先月|今月|来月|先週|昨日|半分|半額|半減|倍増|数[十百千万億]"
)

_BETWEEN = r"(?:['’](?:ve|d)|(?: (?:have|had|also|just|once|first|then|never|always|often|even|all)){0,3})"
_PAST = (
    r"\w{2,}ed(?<!eed)|was|had|did|didn['’]t|been|ran|run|found|saw|seen|spent|made|took|built|got|bought|went"
    r"|wrote|set|put|cut|kept|left|lost|hit|drank|ate|paid|met|felt|thought|began|chose|gave|broke|grew|won"
)
_HABITS = r"use|keep|find|drink|brew|own|work|rely|get|see|make|prefer"
_TRIALS = (
    r"tested|tried|measured|benchmarked|timed|noticed|observed|discovered|found|migrated|switched|moved|spent"
    r"|saved|reduced|cut|surveyed|interviewed|visited|tasted|brewed|bought|shipped|deployed|been|ran|hit|saw"
)
_EXPERIENCE = re.compile(
    rf"(?<![Aa]s )(?<!\bdo )(?<!\bcan )(?<!should )(?<![Ii]f )\bI{_BETWEEN}(?: \w+ly)? "
    rf"(?!mentioned|described|explained|noted|showed)(?:{_PAST}|{_HABITS})\b"
    rf"|(?<![Aa]s )\b[Ww]e{_BETWEEN}(?: \w+ly)? (?:{_TRIALS})\b"
    r"(?![^.]{0,30}\b(?:above|earlier|previous|step))"
    r"|(?i:\b(?:my|our) (?:own )?(?:experience|test(?:s|ing)|benchmarks?|measurements?|experiments?|trials?"
    r"|team|company|clients?|customers|colleagues?|kitchen|family|wife|husband)\b"
    r"|\b(?:in|on) my (?:own )?\w+|\b(?:took|cost|saved|gave|taught|bit|surprised|for) me\b"
    r"|\b(?:took|cost|saved) us\b)"
    r"|(?:私|わたし|僕|ぼく|筆者|我々|弊社|当社|我が家|わが家)(?:たち|自身)?[はがのもでに]"
    r"|[てで]み(?:たところ|ました|た結果|たら[^。]*た[。\s]*$)|経験(?:上|では|から)|体感で|実測"
    r"|(?:試し|試飲し|測っ|測り|計測し|測定し|検証し|実験し|使っ|導入し|運用し|比べ|比較し)(?:たところ|た結果)"
    r"|(?:試し|試飲し|測り|計測し|測定し|検証し|実験し)ました"
    r"|(?:実際に|手元[でのは]|自宅で)[^。]*(?:ました|でした|たところ)"
    r"|(?i:\b(?:ich habe|habe ich|j['’]ai|he probado|probé|eu testei|ho provato)\b)"
    r"|我(?:们|們)?(?:亲自|親自|实测|试|試|测试)|제가|저는"
)


def quotations_in(prose: str) -> list[str]:
    """Quotation marks also set off a term or a label, which is short and is nobody's words."""
    quoted = ["".join(groups) for groups in QUOTED.findall(prose)]
    if is_attributed(prose):
        return quoted
    return [words for words in quoted if len(words.split()) > 2 or (len(words) > 11 and not words.isascii())]


def is_attributed(prose: str) -> bool:
    return bool(_ATTRIBUTION.search(prose))


def tells_of_time_or_share(prose: str) -> bool:
    return bool(_TIME_OR_SHARE.search(prose))


def tells_of_experience(prose: str) -> bool:
    """The `I` of a quotation is somebody else."""
    return bool(_EXPERIENCE.search(QUOTED.sub("…", prose)))
