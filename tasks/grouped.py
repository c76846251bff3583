"""Lets many sites share one question to the Prefect server."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Hashable, Mapping
from typing import Generic, TypeVar

Question = TypeVar("Question", bound=Hashable)
Answer = TypeVar("Answer")


class Grouped(Generic[Question, Answer]):
    """Those who ask during a fetch share the next one, so that no answer predates its question."""

    def __init__(
        self, fetch: Callable[[list[Question]], Awaitable[Mapping[Question, Answer]]], spacing: float = 0
    ) -> None:
        """`spacing` is the least time from one fetch to the next, which lets the groups grow."""
        self._fetch, self._spacing = fetch, spacing
        self._next_fetch_at = 0.0
        self._waiting: dict[object, Question] = {}
        self._answers: dict[object, Answer] = {}
        self._lock = asyncio.Lock()

    async def __call__(self, question: Question) -> Answer:
        ticket = object()
        self._waiting[ticket] = question
        try:
            async with self._lock:
                if ticket not in self._answers:
                    await asyncio.sleep(self._next_fetch_at - time.monotonic())
                    self._next_fetch_at = time.monotonic() + self._spacing
                    group = {t: asked for t, asked in self._waiting.items() if t not in self._answers}
                    answers = await self._fetch(list(dict.fromkeys(group.values())))
                    self._answers |= {t: answers[asked] for t, asked in group.items() if t in self._waiting}
            return self._answers[ticket]
        finally:
            del self._waiting[ticket]
            self._answers.pop(ticket, None)
