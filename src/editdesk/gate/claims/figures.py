"""The figures of a text as values, so that `1,200,000`, `1.2 million` and `120万` are the same."""

import re
import unicodedata
from decimal import Decimal

from editdesk.gate.claims.quotations import as_read

_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_MONTHS = "January February March April May June July August September October November December"
_VALUES = {
    **{word: value for value, word in enumerate(_SMALL.split())},
    **{word: 10 * value for value, word in enumerate(_TENS.split(), 2)},
    **{letter: value for value, letter in enumerate("〇一二三四五六七八九")},
    "twice": 2,
}
_FACTORS = {"dozen": 12, "hundred": 100, "十": 10, "百": 100, "千": 1000}
_SCALES = {"thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}
_SCALES |= {"k": 10**3, "m": 10**6, "b": 10**9, "bn": 10**9, "万": 10**4, "億": 10**8, "兆": 10**12}

_DIGITS = r"\d{1,30}+(?>,\d{3}(?!\d))*+(?>\.\d{1,30}+){0,5}+"
_LARGE = r"(?:dozen|hundred|thousand|million|billion|trillion)\b"
_WORD = rf"(?:{'|'.join(word for word in _VALUES if word.isascii() and word != 'zero')})\b"
_UNITS = r"(?:second|minute|hour|day|week|month|year|percent|dollar)\b"
_COUNTERS = "年月日時分秒個人件回円倍割度杯本枚台歳週かヶ種%パキグミメリセド"
_FIGURE = re.compile(
    rf"(?P<digits>{_DIGITS}(?:(?: ?[百千万億兆]{{1,2}}(?:\d(?:,\d{{3}}|\d{{0,3}})(?![.,]?\d))?){{1,4}}"
    rf"|(?:[ -](?ai:{_LARGE})){{1,2}}|(?:[kKMB]|bn)(?![A-Za-z]))?)"
    # Alone, `one` is mostly a pronoun, and 一 is part of many words, as are 十分 and 十二分.
    rf"|\b(?ai:(?!one\b(?![ -](?:{_LARGE}|{_UNITS})))(?:{_WORD}|{_LARGE})"
    rf"(?:[ -](?:{_LARGE}|(?<=ty.){_WORD})){{0,3}}(?![ -](?:quarters|thirds|fifths)))"
    rf"|(?!一[^〇一二三四五六七八九十百千万億年]|十二?分(?!間|後|ほど|以))(?<![数何])"
    rf"[一二三四五六七八九十百千][〇一二三四五六七八九十百千万億兆]{{0,15}}+(?=[{_COUNTERS}つ])"
)
_MONTH = re.compile(
    rf"\b(?P<name>{_MONTHS.replace('May ', '').replace(' ', '|')}|(?<=[a-z\d] )May"
    r"|(?:Jan|Feb|Mar|Apr|May|Ju[nl]|Aug|Sept?|Oct|Nov|Dec)(?=\.? \d))\b"
    r"|(?<!\d)(?P<number>\d\d?) ?月|(?<=\b(?:19|20)\d\d)([-/.])(?P<middle>[01]?\d)\3(?=\d\d?(?!\d))"
)
_RATE = re.compile(
    r"1[^ -~]{1,4}?(?<![万億千百時分])(?:あたり|当たり|につき|ごと|[にで]?(?=[\d二三四五六七八九十]))"
)
"""The 1 of `1日に3回`, for which other languages have no figure."""
_PIECE = re.compile(r"[\d.]+|[a-z]+|[^ -]")
_MONEY = re.compile(r"[$€£¥]|ドル|ユーロ|USD|dollar|%")
_NAME = re.compile(r"(?:[A-Za-z](?<!\b[vV])(?<![^ -~][vV])(?<!USD|EUR|JPY|GBP))\Z")
_MINUS = re.compile(r"(?<![A-Za-z\d%)-])[-−]\Z")


def stated_in(text: str) -> dict[str, str]:
    """By value, each figure as it is written. A digit in a name, as in `S3`, is none."""
    months, text = _months_apart(unicodedata.normalize("NFKC", text))
    found = (m for m in _FIGURE.finditer(text) if not (_is_in_a_name(m) or _RATE.match(text, m.start())))
    return months | {_sign(match) + _value(match): _sign(match) + match[0] for match in found}


def held_by(quotation: str) -> set[str]:
    months, text = _months_apart(as_read(quotation))
    # A dash before a figure in a page need not be a minus.
    values = {sign + _value(match) for match in _FIGURE.finditer(text) for sign in ("", _sign(match))}
    return {*months, *values, *["1"] * bool(re.search(r"(?i)\b(?:one|once)\b|一", text))}


def _months_apart(text: str) -> tuple[dict[str, str], str]:
    """A month is a figure of its own kind, whether it has a name or a number."""
    months = {}
    for found in _MONTH.finditer(text):
        names = [month[:3] for month in _MONTHS.split()]
        number = (
            names.index(found["name"][:3]) + 1 if found["name"] else int(found["number"] or found["middle"])
        )
        months[f"month {number}"] = found["name"] or f"the month {number}"
    return months, re.sub(r"(?<=[$€£])([\d.]{1,9})m\b", r"\1M", _MONTH.sub(" ; ", text))


def _is_in_a_name(match: re.Match[str]) -> bool:
    return bool(match["digits"] and _before(_NAME, match)) and "." not in match[0]


def _sign(match: re.Match[str]) -> str:
    return "-" * bool(match["digits"] and _before(_MINUS, match))


def _before(pattern: re.Pattern[str], match: re.Match[str]) -> re.Match[str] | None:
    return pattern.search(match.string, max(0, match.start() - 1), match.start())


def _value(match: re.Match[str]) -> str:
    pieces = _PIECE.findall(match[0].lower().replace(",", ""))
    if pieces[0].count(".") > 1:
        return str(pieces[0])
    is_amount = _MONEY.search(match.string, max(0, match.start() - 1), match.end() + 7)
    if len(pieces) == 1 and re.search(r"\.0*[1-9]", pieces[0]) and not is_amount:
        return str(pieces[0])  # Version 3.10 is not version 3.1.
    total = group = last = Decimal(0)
    for piece in pieces:
        if piece in _SCALES:
            total, group, last = total + ((group + last) or 1) * _SCALES[piece], Decimal(0), Decimal(0)
        elif piece in _FACTORS:
            group, last = group + (last or 1) * _FACTORS[piece], Decimal(0)
        elif piece.isascii() and piece in _VALUES:
            last += _VALUES[piece]
        else:
            last = last * 10 + _VALUES[piece] if piece in _VALUES else Decimal(piece)
    return f"{(total + group + last).normalize():f}"
