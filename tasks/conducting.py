"""Takes one run from its claim to its record, however it ends. No failure here reaches another site."""

import asyncio
import contextlib
import functools
from collections.abc import Awaitable, Callable

import httpx

from editdesk.agents.marks import Ending
from editdesk.agents.service import explained
from editdesk.errors import EditdeskError, Interrupted, OverBudget, Refused, Superseded, UsageError
from editdesk.history.record import Outcome, RunRecord, now
from editdesk.history.summary import headline
from editdesk.redaction import one_line
from editdesk.tasks.lateness import reason_to_skip
from editdesk.tasks.notifying import notify_of
from editdesk.tasks.run import Run, observer
from editdesk.tasks.step import step
from editdesk.tasks.takeover import continue_record, stop_own_session, take_over

Story = Callable[[Run], Awaitable[Ending]]

_OUTCOMES: dict[type[BaseException], Outcome] = {
    Refused: "refused",
    UsageError: "refused",
    OverBudget: "over_budget",
    Interrupted: "cancelled",
    asyncio.CancelledError: "cancelled",
}


async def conduct(run: Run, story: Story, in_hand: set[asyncio.Task[Ending]]) -> RunRecord | None:
    """Returns None if the run is left to another attempt. A stop cancels what is `in_hand`."""
    batch = run.batch
    async with contextlib.AsyncExitStack() as held, contextlib.aclosing(run):
        work = asyncio.create_task(_work(run, story, held))
        in_hand.add(work)
        try:
            await asyncio.wait([work])
        except asyncio.CancelledError:
            batch.attempt.halt("cancelled")
            await asyncio.wait([work])
        in_hand.discard(work)
        try:
            ending = work.result()
        except _AlreadyFinished:
            observer.get()(run.record, "")
            return run.record
        except Superseded as error:
            run.say(str(error))
            return None
        except (Exception, asyncio.CancelledError) as error:
            if batch.attempt.stop in ("restarting", "outlived") or not await _fail(run, error):
                return None
            if run.claim is None:
                return await _announce(run)
            ending = None
        try:
            return await record(run, ending)
        except Superseded as error:
            run.record.outcome = "running"
            run.say(str(error))
            return None


class _AlreadyFinished(Exception):
    pass


async def _work(run: Run, story: Story, held: contextlib.AsyncExitStack) -> Ending:
    batch, limit = run.batch, run.batch.config.limits.sessions
    observer.get()(run.record, f"starts, with the key {run.key}")
    waiting = functools.partial(run.say, "waits for the site's other run to end")
    claim = await held.enter_async_context(batch.claims.site(run.site, run.key, waiting))
    previous = None
    if not batch.is_first_use_of_key:
        async with batch.attempt.calls:
            previous = await batch.store.find(run.site, run.key)
    if previous and previous.is_finished:
        run.record = previous
        raise _AlreadyFinished
    if previous:
        continue_record(run, previous)
    # From here on the record is this attempt's to write.
    run.claim = claim
    with explained():
        await take_over(run, previous)
        if reason := await reason_to_skip(batch):
            return Ending(outcome="skipped", reason=reason)
        # With a place for every site, the sites' own claims are limit enough.
        if limit < len(batch.config.sites):
            waiting = functools.partial(run.say, f"waits for one of {limit} sessions to end")
            await held.enter_async_context(batch.claims.slot(limit, waiting))
        return await story(run)


async def _fail(run: Run, error: BaseException) -> bool:
    """Stops the session and notes why. Returns False if the run is another attempt's by now."""
    outcome = _OUTCOMES.get(type(error), "failed")
    if isinstance(error, asyncio.CancelledError):
        reason = "It was cancelled."
    elif isinstance(error, EditdeskError):
        reason = str(error)
    elif isinstance(error, httpx.HTTPError):
        reason = f"The Prefect server does not answer: {one_line(repr(error))}. Check that it is up."
    else:
        run.batch.log.error("%s: unexpected error", run.site, exc_info=error)
        reason = f"Unexpected error: {one_line(repr(error), 400)}."
    if run.claim and (run.conversation.sessions or not run.has_taken_over):
        try:
            # If Prefect cannot say whose the session is, stopping it is the cheaper mistake.
            with contextlib.suppress(httpx.HTTPError, TimeoutError):
                await asyncio.wait_for(run.confirm_claim(), 5)
            run.say("stopping")
            with explained():
                await stop_own_session(run)
        except Superseded:
            return False
        except EditdeskError as failure:
            run.warn(f"The session may still be working, up to its budget. {failure}")
    run.record.outcome, run.record.reason = outcome, reason
    run.record.violations = list(error.violations) if isinstance(error, Refused) else []
    return True


@step("record")
async def record(run: Run, ending: Ending | None) -> RunRecord:
    """`ending` is None for a run that failed, whose session stays open for a retry."""
    batch, record = run.batch, run.record
    if ending:
        record.outcome, record.reason = ending.outcome, ending.reason or None
        record.commit, record.branch = ending.commit, ending.branch
    try:
        await run.stop_saving()
        await run.confirm_claim()
        if ending:
            await run.conversation.finish(ending)
        run.update_record()
        record.ended_at = now()
        async with batch.attempt.calls:
            await batch.store.save(record)
            await batch.store.save_summary(record, run.texts)
    except httpx.HTTPError as error:
        run.warn(f"The record was not saved ({one_line(repr(error))}). The same key writes it again.")
    return await _announce(run)


async def _announce(run: Run) -> RunRecord:
    batch, record = run.batch, run.record
    if problem := await notify_of(batch.config, record):
        run.warn(problem)
        if run.claim:
            with contextlib.suppress(httpx.HTTPError):
                await batch.store.save(record)
    batch.log.info("%s. %s", headline(record), record.reason or "")
    observer.get()(record, "")
    return record
