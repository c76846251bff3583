"""The signs, beside a figure and a link, by which a sentence is known to need a source."""

import re

QUOTED = re.compile(
    r"""[“„]([^“”„]{1,1000})[”“]|"([^"]{1,1000})"|「([^「」]{1,1000})」|『([^『』]{1,1000})』"""
    r"|«([^«»]{1,1000})»|(?<!\w)[‘']((?>[^‘’']|(?<=\w)[’'](?=\w)){1,1000}+)[’'](?!\w)"
)
_ATTRIBUTION = re.compile(
    r"\b(?:said|says|wrote|writes|state[sd]|told|puts? it|[Aa]ccording to|quoted?|warn(?:s|ed)|note[sd]"
    r"|explain(?:s|ed)|claim(?:s|ed)|call(?:s|ed) it|words of)\b|によ(?:ると|れば)"
    r"|[」』]\W?と[^。]{0,20}?(?:述べ|語っ|語り|話し|言っ|書い|書か|説明|記載|明記|発表|コメント|あります)"
)
_TIME_OR_SHARE = re.compile(
    r"(?i:\b(?:(?:last|this|next) (?:year|month|week)|yesterday|half (?:of|the|as|an?)"
    r"|a (?:third|quarter)|quarters|thirds|fifths|doubled|tripled|halved|(?:hundred|thousand|[mb]illion)s)\b)"
    r"|昨年|去年|今年|来年|先月|今月|来月|先週|先日|昨日|半年|半分|半額|半減|倍増|数[十百千万億]"
)

_BETWEEN = r"(?:['’](?:ve|d)|(?: (?:have|had|also|just|once|first|then|never|always|often|even|all)){0,3})"
_PAST = (
    r"\w{2,30}ed(?<!eed)|was|had|did|didn['’]t|been|ran|run|found|saw|seen|spent|made|took|built|got|bought"
    r"|went|wrote|set|put|cut|kept|left|lost|hit|drank|ate|paid|met|felt|thought|began|chose|gave|broke|won"
)
_HABITS = r"use|keep|find|drink|brew|own|work|rely|get|see|make|prefer"
_TRIALS = (
    r"tested|tried|measured|benchmarked|timed|noticed|observed|discovered|found|migrated|switched|spent"
    r"|reduced|surveyed|interviewed|visited|tasted|brewed|bought|shipped|been|ran into|hit"
)
_MEASURED = r"(?:測っ|測り|計測し|測定し|検証し|実験し|使っ|導入し|運用し|比べ|比較し)(?:たところ|た結果)"
_MEASURED += r"|(?:測り|計測し|測定し|検証し|実験し|訪れ|試飲し)ました"
_EXPERIENCE = re.compile(
    rf"(?<![Aa]s )(?<!\bdo )(?<!\bcan )(?<!should )(?<![Ii]f )\bI{_BETWEEN}(?: \w+ly)? "
    rf"(?!mentioned|described|explained|noted|showed)(?:{_PAST}|{_HABITS})\b"
    rf"|(?<![Aa]s )\b[Ww]e{_BETWEEN}(?: \w+ly)? (?:{_TRIALS})\b"
    r"(?![^.]{0,30}\b(?:above|earlier|step|section))"
    r"|(?i:\b(?:my|our) (?:own )?(?:experience|test(?:s|ing)|benchmarks?|measurements?|experiments?|trials?"
    r"|team|company|clients?|customers|colleagues?|kitchen|family|wife|husband)\b"
    r"|\b(?:in|on) my (?!opinion|view)\w+|\b(?:took|cost|saved|gave|taught|bit|surprised|for) me\b"
    r"|\b(?:took|cost|saved) us\b)"
    r"|(?:私|わたし|僕|ぼく|筆者|弊社|当社|我が家|わが家)(?:自身)?[はがのもでに]|経験(?:上|では)|体感で"
    r"|[てで]み(?:たところ|ました|た結果|(?:たら|ると)[^。]{0,200}た[。\s]*$)|試し(?:たところ|た結果|ました)"
    # With a subject, these verbs may tell of somebody else's study.
    rf"|^[^がは]{{0,200}}?(?:{_MEASURED})"
    r"|(?:実際に[使試淹飲動測作触]|手元[でのは]|自宅で)[^。]{0,200}(?:ました|でした|たところ)"
    r"|(?i:\b(?:ich habe|habe ich|j['’]ai|he probado|probé|eu testei|ho provato)\b)"
    r"|我(?:们|們)?(?:亲自|親自|实测|试|試|测试)|제가|저는"
)
_PERHAPS_EXPERIENCE = re.compile(
    rf"(?<![Aa]s )\b[Ww]e{_BETWEEN}(?: \w+ly)? (?:{_PAST})\b|\b[Mm]y \w|{_MEASURED}"
    r"|(?:私たち|我々)[はが]|実測|使って(?:います|きました)|実際に[^。]{0,200}(?:ました|でした)"
)
_NUMERAL = re.compile(r"(?<=\w )([A-Z][a-z]+|type|phase|stage) I\b|^(?:Phase|Part|Type|Class|Stage) I\b")


def quotations_in(prose: str) -> list[str]:
    """Quotation marks also set off a term or a label, which is short and is nobody's words."""
    quoted = ["".join(groups) for groups in QUOTED.findall(prose)]
    return (
        quoted if not quoted or is_attributed(prose) else [words for words in quoted if is_utterance(words)]
    )


def is_utterance(words: str) -> bool:
    return len(words.split()) > 2 or (len(words) > 11 and not words.isascii())


def is_attributed(prose: str) -> bool:
    return bool(_ATTRIBUTION.search(prose))


def may_state_a_fact(prose: str) -> bool:
    """These signs are too weak to say what the sentence needs, so they only have it judged."""
    return bool(
        _TIME_OR_SHARE.search(prose) or _PERHAPS_EXPERIENCE.search(prose) or _EXPERIENCE.search(prose)
    )


def tells_of_experience(prose: str) -> bool:
    """The `I` of a quotation is somebody else, and that of `World War I` is nobody."""
    return bool(_EXPERIENCE.search(_NUMERAL.sub("…", QUOTED.sub("…", prose))))
