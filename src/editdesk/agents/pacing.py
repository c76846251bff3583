"""Keeps a process under its share of the organization's rate limits."""

import asyncio
import time
from collections import deque

# A second more than the service's minute, since requests arrive later than they leave.
_WINDOW = 61.0
# The service allows half as many writes as reads, and the default limit is below that for reads.
_WRITE_SHARE = 0.6


class _Window:
    def __init__(self, limit: int) -> None:
        self._departures: deque[float] = deque(maxlen=limit)

    def opens_at(self) -> float:
        full = len(self._departures) == self._departures.maxlen
        return self._departures[0] + _WINDOW if full else 0

    def note(self) -> None:
        self._departures.append(time.monotonic())


class Pacer:
    def __init__(self, requests_per_minute: int) -> None:
        self._all = _Window(requests_per_minute)
        self._writes = _Window(max(1, int(requests_per_minute * _WRITE_SHARE)))
        self._paused_until = 0.0
        self._queue = asyncio.Lock()

    def pause(self, seconds: float) -> None:
        """One site's `retry-after` holds for all of them: the limit is the organization's."""
        self._paused_until = max(self._paused_until, time.monotonic() + seconds)

    async def wait(self, *, write: bool) -> None:
        windows = [self._all, self._writes] if write else [self._all]
        async with self._queue:
            while True:
                delay = max(self._paused_until, *(window.opens_at() for window in windows)) - time.monotonic()
                if delay <= 0:
                    break
                await asyncio.sleep(delay)
            for window in windows:
                window.note()
