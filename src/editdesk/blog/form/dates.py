"""Dates as blogs write them: telling the format from an example, reading and writing."""

import contextlib
import re
from datetime import datetime

RFC_3339 = "%Y-%m-%dT%H:%M:%S%:z"

_NUMERIC = re.compile(
    r"""(?P<year>\d{4})(?P<mark>[-/.])(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?)
    (?:(?P<gap>[T ])\ *(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?P<fraction>\.\d{1,9})?)?
    (?:(?P<space>\ ?)(?P<zone>Z|[+-]\d\d:?\d\d|[A-Z]{3,4}))?)?""",
    re.VERBOSE | re.ASCII,
)
_IN_WORDS = ("%B %d, %Y", "%b %d, %Y", "%b %d %Y", "%B %d %Y", "%d %b %Y", "%d %B %Y", "%Y年%m月%d日")
_FIXED_OFFSET = re.compile(r"(?<!%)Z$|[+-]\d\d:?\d\d$")
_FOR_READING = {"%:z": "%z", "%-": "%", "%e": "%d", "%F": "%Y-%m-%d", "%T": "%H:%M:%S"}


def format_of(text: str) -> str | None:
    """The strftime format that writes dates like this one, or None if it is no date."""
    found = _NUMERIC.fullmatch(text)
    if found is None:
        could_be = len(text) <= 20 and re.search(r"\d{4}", text)
        return next((form for form in _IN_WORDS if could_be and _by_format(text, form)), None)
    format = found["mark"].join(["%Y", "%m", "%d"])
    if found["gap"]:
        format += f"{found['gap']}%H:%M" + ":%S" * bool(found["second"])
        format += re.sub(r"\d", "0", found["fraction"] or "")
    if zone := found["zone"]:
        format += found["space"] + ("Z" if zone == "Z" else "%:z" if ":" in zone else "%z")
    return format


def read_date(text: str, format: str | None = None) -> datetime | None:
    """The result has a zone only if the text gives an offset. A year such as 0001 stands for no date."""
    moment = _read(text, format)
    return moment if moment and 1000 < moment.year < 9000 else None


def _read(text: str, format: str | None) -> datetime | None:
    if format and (moment := _by_format(text, format)) and not _FIXED_OFFSET.search(format):
        return moment
    if found := _NUMERIC.fullmatch(text):
        parts = [int(found[name] or 0) for name in ("year", "month", "day", "hour", "minute", "second")]
        offset = found["zone"] if _FIXED_OFFSET.match(found["zone"] or "") else ""
        with contextlib.suppress(ValueError):
            return datetime.fromisoformat("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}".format(*parts) + offset)
        return None
    known = format_of(text) or format
    return _by_format(text, known) if known else None


def write_date(moment: datetime, format: str) -> str:
    """A format that ends in `Z` or in an offset of its own gets the time of that zone."""
    if own_offset := _FIXED_OFFSET.search(format):
        moment = moment.astimezone(datetime.strptime(own_offset[0], "%z").tzinfo)
    offset = moment.strftime("%z")
    return moment.strftime(format.replace("%:z", f"{offset[:3]}:{offset[3:5]}"))


def has_offset(format: str) -> bool:
    return "%z" in format or "%:z" in format or bool(_FIXED_OFFSET.search(format))


def _by_format(text: str, format: str) -> datetime | None:
    for directive, known in _FOR_READING.items():
        format = format.replace(directive, known)
    try:
        return datetime.strptime(text, format)
    except (ValueError, re.error):
        return None
