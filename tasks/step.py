"""What our Prefect tasks have in common. None is cached: a cache is wrong after kill -9, and local."""

import functools
import logging
from collections.abc import Callable, Coroutine
from contextvars import ContextVar
from typing import Any, ParamSpec, TypeVar, cast

from prefect import Task
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import State, TaskRun
from prefect.utilities.annotations import opaque

from editdesk.agents.service import explained
from editdesk.errors import EditdeskError, TurnFailed
from editdesk.policy.plan import PhasePlan

P = ParamSpec("P")
T = TypeVar("T")
Step = Callable[P, Coroutine[Any, Any, T]]

only_phases_are_tasks = ContextVar("only_phases_are_tasks", default=False)
"""For flow runs of many sites, whose graph nobody can read, and where a task costs more than its step."""


def step(name: str, run_name: str = "") -> Callable[[Step[P, T]], Step[P, T]]:
    def decorate(function: Step[P, T]) -> Step[P, T]:
        plain = _explaining(function)
        task = _task(plain, name, run_name)

        @functools.wraps(function)
        async def run_step(*arguments: P.args, **keywords: P.kwargs) -> T:
            return await (plain if only_phases_are_tasks.get() else task)(*arguments, **keywords)

        return run_step

    return decorate


def phase_task(function: Step[P, T], phase: PhasePlan) -> Step[P, T]:
    """`function` as a task with the phase's name, `retries` and `retry_delay`."""
    return cast(
        "Step[P, T]", _retrying(function, phase.name, phase.settings.retries, phase.settings.retry_delay)
    )


@functools.cache
def _retrying(function: Step[..., Any], name: str, retries: int, delay: float) -> Step[..., Any]:
    return _task(
        _explaining(function), name, retries=retries, retry_delay_seconds=delay, retry_condition_fn=_may_retry
    )


def _task(function: Step[P, T], name: str, run_name: str = "", **options: Any) -> Step[P, T]:
    run_name = run_name or f"{name} · {{run.site}}"
    task: Any = Task(
        function, name, task_run_name=run_name, cache_policy=NO_CACHE, persist_result=False, **options
    )

    async def call(*arguments: P.args, **keywords: P.kwargs) -> T:
        # Prefect would look inside each argument, and draw an edge for every part that it has seen before.
        return cast("T", await task(*map(opaque, arguments), **keywords))

    return call


def _explaining(function: Step[P, T]) -> Step[P, T]:
    @functools.wraps(function)
    async def explaining(*arguments: P.args, **keywords: P.kwargs) -> T:
        with explained():
            return await function(*arguments, **keywords)

    return explaining


def _may_retry(task: Task[..., Any], task_run: TaskRun, state: State[Any]) -> bool:
    return isinstance(state.data, TurnFailed) and state.data.may_retry


def _worth_reading(entry: logging.LogRecord) -> bool:
    if entry.exc_info and isinstance(entry.exc_info[1], EditdeskError):
        entry.exc_info = None
    # The graph says as much, and a dozen of these would bury what the agent did.
    return not entry.getMessage().startswith("Finished in state Completed")


logging.getLogger("prefect.task_runs").addFilter(_worth_reading)
