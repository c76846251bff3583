"""One process's execution of a flow run: when it was due, and whether it has been paused or stopped."""

import asyncio
from collections.abc import Coroutine
from datetime import datetime
from typing import Any, Literal, TypeVar
from uuid import UUID

from attrs import Factory, define

T = TypeVar("T")

Stop = Literal["cancelled", "ended", "restarting", "outlived"]
"""A person cancelled the flow run or set it to a final state; its worker is going down; or it has passed
to another process. The first two stop the session, and the last two leave it to the next attempt."""
Pause = Literal["paused", "suspended"]


@define
class Launch:
    flow_run_id: UUID
    due: datetime
    started_at: datetime
    is_first: bool = True
    """Whether no process has worked on this flow run before."""
    is_scheduled: bool = False
    """Whether one of the deployment's schedules made it."""
    is_immediate: bool = True
    """Whether it was asked to start at once, and not at a set time."""
    stop: Stop | None = None
    pause: Pause | None = None
    _work: set[asyncio.Task[Any]] = Factory(set)
    _changed: asyncio.Event = Factory(asyncio.Event)

    @property
    def hands_over(self) -> bool:
        return self.stop in ("restarting", "outlived")

    def halt(self, reason: Stop) -> None:
        if self.stop is None or (self.stop, reason) == ("restarting", "outlived"):
            self.stop = reason
            self._changed.set()
            while self._work:
                self._work.pop().cancel()

    def set_pause(self, pause: Pause | None) -> None:
        self.pause = pause
        self._changed.set()

    async def wait_while_paused(self) -> None:
        while self.pause == "paused" and not self.stop:
            self._changed.clear()
            await self._changed.wait()
        if self.pause == "suspended":
            self.halt("outlived")  # Resume starts a suspended flow run in a new process.

    async def supervise(self, work: Coroutine[Any, Any, T]) -> T:
        """A halt cancels `work` but not the caller, which can then stop the session undisturbed."""
        task = asyncio.create_task(work)
        self._work.add(task)
        task.add_done_callback(self._work.discard)
        try:
            await asyncio.wait([task])
        except asyncio.CancelledError:
            self.halt("cancelled")
            await asyncio.wait([task])
        return task.result()
