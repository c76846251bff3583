"""Two ways to wait for an answer: ask again until there is one, or share one request with other callers."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable
from typing import Generic, TypeVar

from tenacity import AsyncRetrying, retry_if_result, stop_before_delay, wait_exponential

T = TypeVar("T")


async def poll(look: Callable[[], Awaitable[T]], seconds: float = math.inf, longest_pause: float = 3) -> T:
    """Looks until the answer is true. The last look begins after the time is up, however slow looking is."""
    deadline = time.monotonic() + seconds

    async def answer() -> T:
        return await look()

    async def last_answer(_: object) -> T:
        await asyncio.sleep(deadline - time.monotonic())
        return await look()

    retrying = AsyncRetrying(
        retry=retry_if_result(lambda found: not found),
        wait=wait_exponential(multiplier=0.1, max=longest_pause),
        stop=stop_before_delay(seconds),
        retry_error_callback=last_answer,
    )
    return await (retrying(answer) if seconds > 0 else look())


class SharedAnswer(Generic[T]):
    """One request that serves many sites. It is repeated only for a caller who needs a newer answer."""

    def __init__(self, fetch: Callable[[], Awaitable[T]], spacing: float = 0) -> None:
        """`spacing` is the least time between two requests, so that more callers share each."""
        self._fetch = fetch
        self._spacing = spacing
        self._asked_at = -math.inf
        self._lock = asyncio.Lock()

    async def get(self, not_before: float = 0) -> T:
        """`not_before` is a `time.monotonic()`. The default accepts any earlier answer."""
        async with self._lock:
            if self._asked_at < not_before:
                await asyncio.sleep(self._asked_at + self._spacing - time.monotonic())
                asked_at = time.monotonic()
                self._answer = await self._fetch()
                self._asked_at = asked_at
            return self._answer
