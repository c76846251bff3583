"""One process's try at one site's run, from the lock to the record. No failure here reaches another site."""

import asyncio
import contextlib
import time

from editdesk import events
from editdesk.agents.conversation import Conversation
from editdesk.agents.marks import Ending
from editdesk.agents.service import explained
from editdesk.delivery.repository import Repository
from editdesk.drafts.latest import latest
from editdesk.engine.batch import Batch
from editdesk.engine.fence import Fence
from editdesk.engine.live import wait_until_live
from editdesk.engine.notifications import notify_of
from editdesk.engine.ports import Unreachable
from editdesk.engine.recorder import Recorder
from editdesk.engine.recovery import read_back
from editdesk.engine.run import Inputs, Run, Steps
from editdesk.engine.skips import Skipped, skip_if_late, skip_if_twin
from editdesk.engine.takeover import adopt, other_work, stop_orphans
from editdesk.engine.turns import Turns
from editdesk.engine.work.values import published
from editdesk.errors import EditdeskError, Interrupted, OverBudget, Refused, Superseded, UsageError
from editdesk.git.clone import Publication
from editdesk.history.record import Outcome, RunRecord
from editdesk.history.records import Listener
from editdesk.locks import Lock, decision_lock, site_lock, wait_for
from editdesk.redaction import one_line
from editdesk.waiting import poll

_OUTCOMES: dict[type[BaseException], Outcome] = {
    Skipped: "skipped",
    Refused: "refused",
    UsageError: "refused",
    OverBudget: "over_budget",
    Interrupted: "cancelled",
    asyncio.CancelledError: "cancelled",
}


class Attempt:
    def __init__(self, batch: Batch, site: str, listen: Listener) -> None:
        self._batch = batch
        self._site = site
        self._locks = batch.ports.locks
        flow_run_id = str(batch.launch.flow_run_id)
        record = RunRecord(key=batch.key, site=site, job=batch.request.job, flow_run_id=flow_run_id)
        self._recorder = Recorder(batch.ports.records, record, listen)
        self._held = contextlib.AsyncExitStack()
        self._lock: Lock | None = None
        self._conversation: Conversation | None = None
        """Set once the record is this attempt's to write."""
        self._has_adopted = batch.has_new_key or bool(batch.lack)

    async def make(self, steps: Steps) -> RunRecord | None:
        """Returns None if the run is left to another attempt."""
        async with self._held:
            result: Ending | BaseException | None
            try:
                result = await self._batch.launch.supervise(self._work(steps))
            except (Exception, asyncio.CancelledError) as error:
                result = error
            try:
                await (self._finish(result) if result else self._release())
            except Superseded:
                # The lock stays, so that the watchdog finds the run if no attempt comes after all.
                self._tell(events.Left())
                return None
        self._tell(events.Ended())
        return self._recorder.record

    async def wait_until_live(self) -> RunRecord:
        """Comes after `make`, when the record is safe and no lock is held, so stopping it loses nothing."""
        with contextlib.suppress(asyncio.CancelledError, Unreachable):
            await self._batch.launch.supervise(wait_until_live(self._batch.config, self._recorder))
        self._tell(events.Amended())
        return self._recorder.record

    async def _work(self, steps: Steps) -> Ending | None:
        """Returns None if the key's run had finished already."""
        batch = self._batch
        recorder = self._recorder
        self._tell(events.Started(batch.key))
        if batch.has_new_key:
            recorder.note_start(batch.request, ())
        await skip_if_late(batch)
        self._lock = await wait_for(self._take_lock, "the site's other run to end", self._tell)
        if previous := None if batch.has_new_key else await self._previous_record():
            # A run that has a session can go on only as the same job, and only with the service.
            lack = None if previous.is_finished else batch.lack
            if previous.session_id and (obstacle := other_work(batch, previous.request) or lack):
                await self._release()
                raise obstacle
            recorder.resume(previous)
            if previous.is_finished and not await self._has_lost_its_draft(previous):
                return None
        with explained():
            run, ending, publication = await self._take_over(Fence(batch, recorder, self._lock), previous)
            # If there is a place for every site, the sites' own locks are limit enough.
            if batch.config.limits.sessions < len(batch.config.sites):
                await self._held.enter_async_context(batch.slots.one(self._tell))
            return await (read_back(run, steps, ending, publication) if ending else steps(run))

    async def _has_lost_its_draft(self, record: RunRecord) -> bool:
        """If so, it is read back from the session."""
        may_wait = record.awaits_review and record.session_id and not self._batch.lack
        return bool(may_wait) and (await self._batch.drafts.read(record.run))[1] is None

    async def _take_lock(self) -> Lock | None:
        batch = self._batch
        name = site_lock(self._site)
        lock = await self._locks.take(name, batch.key)
        if not lock and batch.has_new_key and (key := await self._locks.holder(name)):
            await skip_if_twin(batch, filter(None, [await batch.ports.records.find(self._site, key)]))
        return lock

    async def _previous_record(self) -> RunRecord | None:
        """An unfinished run's draft can be approved or rejected. Such a decision is waited for."""
        run = self._site, self._batch.key
        previous = None

        async def is_settled() -> bool:
            nonlocal previous
            is_undisturbed = await self._locks.holder(decision_lock(*run)) is None
            previous = await self._batch.ports.records.find(*run)
            return is_undisturbed or bool(previous and previous.is_finished)

        await poll(is_settled)
        return previous

    async def _take_over(
        self, fence: Fence, previous: RunRecord | None
    ) -> tuple[Run, Ending | None, Publication | None]:
        """The ending is set if an earlier attempt finished the work but not the record."""
        batch = self._batch
        site = self._site
        recorder = self._recorder
        contested = fence.lock.contested
        conversation = self._conversation = Conversation(batch.connection, site, fence, self._tell)
        self._held.callback(recorder.close)
        self._held.push_async_callback(conversation.close)
        repository = Repository(batch.config, site)
        request = batch.request
        ending = None
        publication = None
        if not batch.has_new_key:
            request = await adopt(batch, conversation, previous, contested=contested)
            self._has_adopted = True
            recorder.note_start(request, conversation.sessions)
            await repository.fetch_once()
            ending = conversation.ending
            if previous and previous.is_finished:
                ending = Ending.model_validate({"outcome": previous.outcome, "reason": previous.reason or ""})
            if publication := await repository.publication(batch.key):
                ending = published(publication)
        others = [r for r in await batch.recent_runs(site, afresh=contested) if r.key != batch.key]
        await skip_if_twin(batch, others)
        if not batch.lack:
            await stop_orphans(batch, recorder, fence, others)
        version = next((other.base.version for other in others if other.session_id), None)
        has_died = previous is not None and previous.outcome == "running"
        turns = Turns(conversation, after_a_death=has_died, is_over=bool(ending))
        if conversation.sessions:
            inputs = Inputs.of(conversation)
        else:
            inputs = Inputs(batch.config.base_version(site), request.topic)
        run = Run(
            site,
            request,
            inputs,
            version,
            not ending,
            batch,
            repository,
            turns,
            fence,
            recorder,
            conversation,
        )
        return run, ending, publication

    async def _stop_session(self, conversation: Conversation) -> None:
        """An attempt may end before it has adopted the session that an earlier one left working."""
        roster = self._batch.roster
        # If Prefect cannot say whose the session is, stopping it is the cheaper mistake.
        with contextlib.suppress(Unreachable, TimeoutError):
            await asyncio.wait_for(conversation.fence.confirm(), 5)
        self._tell(events.Stopping())
        try:
            with explained():
                sessions = conversation.current.values() or await roster.named(
                    self._recorder.record.session_ids
                )
                for session in sessions or await roster.working(self._site, time.monotonic()):
                    await session.stop()
        except EditdeskError as failure:
            self._recorder.warn(f"The session may still be working, up to its budget. {failure}")

    def _reason(self, error: BaseException) -> str:
        if isinstance(error, asyncio.CancelledError):
            is_ended = self._batch.launch.stop == "ended"
            return "Its flow run was ended from outside." if is_ended else "It was cancelled."
        if isinstance(error, EditdeskError | Skipped):
            return str(error)
        if isinstance(error, Unreachable):
            return f"The Prefect server does not answer: {one_line(repr(error))}. Check that it is up."
        if isinstance(error, OSError) and error.filename:
            return f"{error.filename}: {error.strerror}. Put that right, then resume the run."
        self._tell(events.Broke(error))
        return f"Unexpected error: {one_line(repr(error), 400)}."

    async def _finish(self, result: Ending | BaseException) -> None:
        """After an error the session is stopped but not archived, so that a retry can go on in it."""
        recorder = self._recorder
        conversation = self._conversation
        if not isinstance(result, Ending):
            if isinstance(result, Superseded) or self._batch.launch.hands_over:
                raise Superseded from result
            if conversation and (conversation.sessions or not self._has_adopted):
                await self._stop_session(conversation)
        await recorder.stop_saving()
        if conversation:
            with contextlib.suppress(Unreachable):
                await conversation.fence.confirm()
            if isinstance(result, Ending):
                await conversation.finish(result)
            recorder.note_sessions(conversation.sessions)
        if isinstance(result, Ending):
            recorder.end(result)
        else:
            violations = result.violations if isinstance(result, Refused) else ()
            recorder.fail(_OUTCOMES.get(type(result), "failed"), self._reason(result), violations)
        await self._save_and_notify()

    async def _save_and_notify(self) -> None:
        recorder = self._recorder
        is_saved = False
        try:
            # Without the lock, only a record under a new key is sure to be nobody else's.
            if self._conversation or self._batch.has_new_key:
                await recorder.save()
                await self._check_in_draft()
                await recorder.save_summary()
                is_saved = True
        except Unreachable as error:
            recorder.warn(f"The record was not saved ({one_line(repr(error))}). Its key writes it again.")
        if problem := await notify_of(self._batch.config, recorder.record):
            recorder.warn(problem)
        if is_saved:
            with contextlib.suppress(Unreachable):
                if problem:
                    await recorder.save()
            await self._release()

    async def _check_in_draft(self) -> None:
        drafts = self._batch.drafts
        record = self._recorder.record
        try:
            if record.outputs and not self._batch.has_new_key:
                await drafts.sync(record.run)
            elif record.outputs and (draft := drafts.folders.of_run(record.run)):
                # The server need not be asked about a draft that only this attempt knows of.
                draft = await drafts.check_in(None, latest(None, draft), is_first=True)
                if draft.is_open:
                    await drafts.show(draft, record)
        except (Unreachable, UsageError, OSError) as error:
            cause = str(error) if isinstance(error, UsageError) else one_line(repr(error))
            self._recorder.warn(f"The draft is saved in its folder, but has no review yet. {cause}")
            await self._recorder.save()

    async def _release(self) -> None:
        if self._lock:
            await self._locks.release(self._lock)

    def _tell(self, event: events.Event) -> None:
        # The agent acts often, and the record need not follow each time.
        is_news = not isinstance(event, events.AgentActed)
        self._recorder.tell(event, self._conversation.sessions if self._conversation and is_news else ())
        if (
            isinstance(event, events.SessionChanged | events.Repaired)
            and self._recorder.record.outcome == "running"
        ):
            self._recorder.save_soon(self._batch.interim_saves, len(self._batch.sites))
