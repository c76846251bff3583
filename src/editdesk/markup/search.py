"""Looking ahead in a text without reading any part of it twice."""

import re
from collections.abc import Iterator

BLANK_LINE = re.compile(rb"\n[ \t]*+(?=\n)")


class Search:
    """Positions are asked for in rising order, so a thousand openers without a closer cost one search."""

    def __init__(self, source: bytes) -> None:
        self.source = source
        self._last: dict[re.Pattern[bytes], tuple[int, re.Match[bytes] | None]] = {}

    def next(self, pattern: re.Pattern[bytes], position: int) -> re.Match[bytes] | None:
        asked, found = self._last.get(pattern, (len(self.source) + 1, None))
        if position < asked or (found and found.start() < position):
            found = pattern.search(self.source, position)
            self._last[pattern] = (position, found)
        return found

    def start_of(self, pattern: re.Pattern[bytes], position: int) -> int:
        """The end of the text, if there is no match."""
        found = self.next(pattern, position)
        return found.start() if found else len(self.source)


def first_on_each_line(pattern: re.Pattern[str], text: str, line: int) -> Iterator[tuple[int, re.Match[str]]]:
    """Each match with the number of its line. The text begins on `line`."""
    position = 0
    while found := pattern.search(text, position):
        line += text.count("\n", position, found.start())
        yield line, found
        position = text.find("\n", found.start()) + 1 or len(text)
        line += 1
