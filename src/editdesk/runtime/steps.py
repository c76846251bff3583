"""Makes a step a Prefect task. No task is cached, since Prefect's cache is local and wrong after kill -9."""

import functools
from collections.abc import Callable, Coroutine
from typing import Any, Concatenate, ParamSpec, TypeVar

from prefect import Task
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import State, TaskRun
from prefect.exceptions import Pause

from editdesk.agents.service import explained
from editdesk.engine.run import Run
from editdesk.engine.work.values import OpenSession
from editdesk.errors import Superseded, TurnFailed
from editdesk.policy.phases import Phase
from editdesk.runtime.undocumented.api import trim_task_logs

P = ParamSpec("P")
T = TypeVar("T")
Step = Callable[Concatenate[Run, P], Coroutine[Any, Any, T]]
PhaseStep = Callable[Concatenate[Run, OpenSession, P], Coroutine[Any, Any, T]]

FEW_SITES = 20
"""In a flow run of more sites only the phases are tasks, since a task costs more than the other steps do."""

trim_task_logs()


def step(name: str) -> Callable[[Step[P, T]], Step[P, T]]:
    def decorate(function: Step[P, T]) -> Step[P, T]:
        async def run_step(run: Run, /, *arguments: P.args, **keywords: P.kwargs) -> T:
            call = as_task(function, name) if len(run.batch.sites) <= FEW_SITES else function
            return await call(run, *arguments, **keywords)

        return run_step

    return decorate


def phase_step(phase: Phase, name: str | None = None) -> Callable[[PhaseStep[P, T]], PhaseStep[P, T]]:
    """A task with the phase's `retries` and `retry_delay` from sites.toml, and by default with its name."""

    def decorate(function: PhaseStep[P, T]) -> PhaseStep[P, T]:
        async def run_step(run: Run, session: OpenSession, /, *arguments: P.args, **keywords: P.kwargs) -> T:
            settings = session.plan.phases[phase.name].settings
            call: PhaseStep[P, T] = as_task(
                function, name or phase.name, settings.retries, settings.retry_delay
            )
            return await call(run, session, *arguments, **keywords)

        return run_step

    return decorate


@functools.cache
def as_task(function: Any, name: str, retries: int = 0, delay: float = 0) -> Any:
    @functools.wraps(function)
    async def explaining(*arguments: Any, **keywords: Any) -> Any:
        with explained():
            return await function(*arguments, **keywords)

    task = Task(
        explaining,
        name,
        task_run_name=f"{name} · {{run.site}}",
        cache_policy=NO_CACHE,
        persist_result=False,
        retries=retries,
        retry_delay_seconds=delay,
        retry_condition_fn=_may_retry,
    )

    async def call(*arguments: Any, **keywords: Any) -> Any:
        try:
            return await task(*arguments, **keywords)
        except Pause:
            raise Superseded("The flow run was suspended.") from None

    return call


def _may_retry(task: Task[..., Any], task_run: TaskRun, state: State) -> bool:
    return isinstance(state.data, TurnFailed) and state.data.may_retry
