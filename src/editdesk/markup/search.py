"""Looking ahead in a text without reading any part of it twice."""

import re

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
