"""The text logs that run records replace, read as a stream:

2026-07-28T06:10:02+09:00 [session] site=gemilab model=(inherit) tools=2 mcp=mcp-gemilab+mcp-shared
"""

import functools
import re
from collections.abc import Iterator
from datetime import date
from typing import TextIO

from attrs import frozen

from editdesk.redaction import one_line

INHERIT = "(inherit)"
MAX_LINE = 10_000
_TAG = re.compile(r"\[session\]", re.IGNORECASE)
_WHEN = re.compile(
    r"[\s\ufeff]*(\d{4})[-/](\d\d?)[-/](\d\d?)(?:(?:T|\s+)\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?\s?(?:[A-Z]{1,4}|[+-]\d\d(?::?\d\d)?)?)?\s*",
    re.IGNORECASE,
)


@frozen
class LoggedRun:
    site: str
    model: str
    tools: int
    servers: tuple[str, ...]


@frozen
class Unread:
    file: str
    line: int
    reason: str
    text: str


def read_log(stream: TextIO, name: str) -> Iterator[tuple[date, LoggedRun] | Unread]:
    number = 0
    continued = False
    # Bounded reads, so that a file without line breaks cannot fill the memory.
    while line := stream.readline(MAX_LINE):
        is_start = not continued
        continued = len(line) == MAX_LINE and line[-1] != "\n"
        number += is_start
        if is_start and "\0" in line[:4] and number == 1:
            yield Unread(name, 1, "the file is not UTF-8; save it as UTF-8", "")
        if not is_start or (tag := _TAG.search(line)) is None:
            continue
        try:
            if continued:
                raise ValueError(f"the line is longer than {MAX_LINE:,} characters")
            yield _day(line[: tag.start()]), _run(line[tag.end() :])
        except ValueError as error:
            # Another kind of line that merely mentions the tag is not a session line.
            if not re.search(r"\[[a-z_]+\]", line[: tag.start()]):
                yield Unread(name, number, str(error), one_line(line, 120))


def _day(text: str) -> date:
    found = _WHEN.fullmatch(text)
    if found is None:
        raise ValueError("it does not start with a date such as 2026-07-28")
    return _date(*found.groups())


@functools.lru_cache(maxsize=4096)
def _date(year: str, month: str, day: str) -> date:
    return date(int(year), int(month), int(day))


@functools.lru_cache(maxsize=4096)
def _run(text: str) -> LoggedRun:
    pairs = [word.partition("=") for word in text.split()]
    fields = {name.lower(): value for name, equals, value in pairs if equals}
    missing = [name for name in ("site", "model", "tools") if not fields.get(name)]
    if missing := missing + ["mcp"] * ("mcp" not in fields):
        raise ValueError(f"{missing[0]}= is missing")
    if len(fields) < len(pairs):
        raise ValueError("every word after [session] must be a different name=value")
    if not re.fullmatch(r"\d{1,6}", fields["tools"]):
        raise ValueError("tools= is not a number")
    model = INHERIT if fields["model"].lower() == INHERIT else one_line(fields["model"])
    servers = tuple(one_line(server) for server in fields["mcp"].split("+") if server)
    return LoggedRun(one_line(fields["site"]), model, int(fields["tools"]), servers)
