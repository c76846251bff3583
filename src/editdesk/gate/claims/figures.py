"""The figures of a text as values, so that `1,200,000`, `1.2 million` and `120万` are the same."""

import re
import unicodedata
from collections.abc import Iterator
from decimal import Decimal

_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
MONTHS = "January February March April May June July August September October November December"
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
_WORD = rf"(?:{'|'.join(word for word in _VALUES if word.isascii())})\b"
_UNITS = r"(?:second|minute|hour|day|week|month|year|percent|dollar)\b"
_COUNTERS = "年月日時分秒個人件回円倍割度杯本枚台歳週かヶ種%パキグミメリセド"
_FIGURE = re.compile(
    rf"(?P<digits>{_DIGITS}(?:(?:[百千万億兆]{{1,2}}(?:\d{{1,4}}+(?![.,]\d))?){{1,4}}"
    rf"|(?:[ -](?i:{_LARGE})){{1,2}}|(?:[kKMB]|bn)(?![A-Za-z]))?)"
    # Alone, `one` is mostly a pronoun, and 一 is part of many words, as are 十分 and 十二分.
    rf"|\b(?ai:(?!one\b(?![ -](?:{_LARGE}|{_UNITS})))(?:{_WORD}|{_LARGE})"
    rf"(?:[ -](?:{_LARGE}|(?<=ty.){_WORD})){{0,3}})"
    rf"|(?!一[^〇一二三四五六七八九十百千万億年]|十二?分(?!間|後|ほど|以))(?<![数何])"
    rf"[一二三四五六七八九十百千][〇一二三四五六七八九十百千万億兆]{{0,15}}+(?=[{_COUNTERS}つ])"
)
_PIECE = re.compile(r"[\d,.]+|[a-z]+|[^ -]")
_MONEY = re.compile(r"[$€£¥]|ドル|ユーロ|USD|dollar|%")
_NAME = re.compile(r"[A-Za-z_](?<!\b[vV])(?<![^ -~][vV])\Z")
_ONE = re.compile(
    r"(?i)\b(?:an?|one|once|per|each|every|single|first|(?:hour|dai|week|month|year)ly)\b|[/一毎]"
)
_MONTH = re.compile(rf"\b({'|'.join(f'{name[:3]}(?:{name[3:]}|t)?' for name in MONTHS.split())})\b")


def stated_in(text: str) -> dict[str, str]:
    """By value, each figure as it is written. A digit in a name, as in `S3`, is none."""
    text = unicodedata.normalize("NFKC", text)
    found = (m for m in _FIGURE.finditer(text) if not (m["digits"] and _is_in_a_name(m)))
    return {_value(match): match[0] for match in found}


def held_by(quotation: str) -> set[str]:
    """Also those that a translation would write as a digit: a month, and the 1 of `per day`."""
    text = unicodedata.normalize("NFKC", quotation)
    values = {value for match in _FIGURE.finditer(text) for value in _readings(match)}
    values |= {str(_month(name)) for name in _MONTH.findall(text)}
    return values | ({"1"} if _ONE.search(text) else set())


def _month(name: str) -> int:
    return next(number for number, month in enumerate(MONTHS.split(), 1) if month.startswith(name[:3]))


def _is_in_a_name(match: re.Match[str]) -> bool:
    return bool(_NAME.search(match.string, max(0, match.start() - 1), match.start())) and "." not in match[0]


def _readings(match: re.Match[str]) -> Iterator[str]:
    yield _value(match)
    if re.fullmatch(r"\d{4}\.\d\d?\.\d\d?", match[0]):
        yield from (str(int(part)) for part in match[0].split("."))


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
