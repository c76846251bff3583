"""What all our Prefect tasks have in common."""

import functools
import logging
from collections.abc import Callable, Coroutine
from typing import Any, ParamSpec, TypeVar, cast

from prefect import Task
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import State, TaskRun

from editdesk.agents.service import explained
from editdesk.errors import EditdeskError, TurnFailed
from editdesk.policy.plan import PhasePlan

P = ParamSpec("P")
T = TypeVar("T")
Step = Callable[P, Coroutine[Any, Any, T]]


def step(name: str, run_name: str = "") -> Callable[[Step[P, T]], Step[P, T]]:
    """A task that is never cached: a local cache is wrong after kill -9 and absent on another machine."""

    def as_task(function: Step[P, T]) -> Step[P, T]:
        @functools.wraps(function)
        async def explaining(*arguments: P.args, **keywords: P.kwargs) -> T:
            with explained():
                return await function(*arguments, **keywords)

        task_run_name = run_name or f"{name} · {{run.site}}"
        task = Task(
            explaining, name, task_run_name=task_run_name, cache_policy=NO_CACHE, persist_result=False
        )
        return cast("Step[P, T]", task)

    return as_task


def retrying(task: Step[P, T], phase: PhasePlan) -> Step[P, T]:
    """The task with the phase's `retries` and `retry_delay`."""
    return cast("Step[P, T]", _with_retries(task, phase.settings.retries, phase.settings.retry_delay))


@functools.cache
def _with_retries(task: Any, retries: int, delay: float) -> Any:
    return task.with_options(retries=retries, retry_delay_seconds=delay, retry_condition_fn=_may_retry)


def _may_retry(task: Task[..., Any], task_run: TaskRun, state: State[Any]) -> bool:
    return isinstance(state.data, TurnFailed) and state.data.may_retry


def _without_our_tracebacks(entry: logging.LogRecord) -> bool:
    if entry.exc_info and isinstance(entry.exc_info[1], EditdeskError):
        entry.exc_info = None
    return True


logging.getLogger("prefect.task_runs").addFilter(_without_our_tracebacks)
