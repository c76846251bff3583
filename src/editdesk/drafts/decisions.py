"""A person's decision on a draft. Decisions take turns, and a later one is told of the earlier."""

import contextlib
import functools
import re
from collections.abc import AsyncIterator, Awaitable, Callable

from attrs import frozen

from editdesk.agents.marks import Ending
from editdesk.delivery.push import deliver
from editdesk.delivery.repository import Repository
from editdesk.drafts.copies import Copy, text_id
from editdesk.drafts.downloads import fetch_draft
from editdesk.drafts.folder import Draft, find_draft
from editdesk.drafts.waiting_room import WaitingRoom
from editdesk.engine.live import wait_until_live
from editdesk.engine.lock_names import decision_lock, site_lock
from editdesk.engine.locks import holding
from editdesk.engine.ports import Board, Lock, Locks, Records, Unreachable
from editdesk.engine.recorder import Listener, Recorder
from editdesk.engine.work.values import published
from editdesk.errors import GitError, UsageError
from editdesk.events import Ended, Noticed
from editdesk.files import digest
from editdesk.git.changes import CONFLICT
from editdesk.history.record import Review, RunRecord
from editdesk.policy.config import Config
from editdesk.policy.request import Request
from editdesk.waiting import poll

_WIND_UP_SECONDS = 25
"""How long a run may keep its lock after it has saved its record, while it sends a notification."""


@frozen
class Decisions:
    config: Config
    records: Records
    locks: Locks
    board: Board
    listen: Listener = lambda *_: None

    @property
    def room(self) -> WaitingRoom:
        return WaitingRoom(self.config, self.records, self.locks, self.board)

    async def draft_named(self, name: str) -> Draft:
        """One that another machine saved is written here first. It may have replaced the one that is here."""
        try:
            here = find_draft(self.config, name)
        except UsageError:
            if draft := await fetch_draft(self.room, name):
                return draft
            raise
        if await self.room.still_open([here]):
            return here
        here = find_draft(self.config, name)
        return await fetch_draft(self.room, name, only_waiting=True) or here

    async def request_to_send_back(self, draft: Draft, note: str) -> Request:
        """The key follows from the draft and the note, so that the same command never pays twice."""
        draft = await self.room.current(draft)
        manifest = draft.manifest
        request = Request.of(job="revise", draft=manifest.key, note=note, draft_only=True)
        if manifest.replaces and manifest.note == request.note:
            record = await self.records.find(manifest.site, manifest.key)
            if not (record and record.is_finished and draft.edited_files()):
                return request.model_copy(update={"key": manifest.key, "draft": manifest.replaces})
        first_key = re.sub(r"-r[0-9a-f]{8}$", "", manifest.key)[:190]
        key = f"{first_key}-r{digest(repr([manifest.key, request.note, draft.contents()]))[:8]}"
        if manifest.replaced_by != key:
            _require_open(draft, await self.records.find(manifest.site, manifest.key))
        return request.model_copy(update={"key": key})

    @contextlib.asynccontextmanager
    async def sending_back(self, site: str, request: Request) -> AsyncIterator["ReturnedDraft"]:
        """Other decisions on the draft wait until its revision has ended."""
        async with self._turn(await self.draft_named(f"{site}/{request.draft}")) as turn:
            draft, repository, recorder, lock = turn
            if draft.manifest.replaced_by != request.key:
                _require_open(draft, recorder.record)
                await _require_unpublished(draft, repository, recorder.record)
            for change in (change for change in draft.changes().values() if CONFLICT.search(change.after)):
                raise UsageError(f"{draft.name} has conflict marks in its {change.path}. Settle them first.")
            contents, confirm = draft.contents(), functools.partial(self._confirm, draft, lock)
            yield ReturnedDraft(draft, contents, bool(draft.edited_files()), repository, recorder, confirm)

    async def approve(self, draft: Draft, note: str | None = None, shown: str | None = None) -> RunRecord:
        """The gate judges the files as they are now. What it finds keeps the article held.

        `shown` is the `text_id` of a review page. The approval then holds for that text alone.
        """
        async with self._turn(draft, was_read_here=not shown) as (draft, repository, recorder, lock):
            _require_standing(draft, recorder.record)
            _tell_of_earlier(draft, recorder)
            if not shown or draft.is_open:
                await self._deliver(draft, repository, recorder, lock, note, shown)
        await wait_until_live(self.config, recorder)
        recorder.tell(Ended())
        return recorder.record

    async def reject(self, draft: Draft, note: str | None, shown: str | None = None) -> RunRecord:
        """The files stay where they are."""
        async with self._turn(draft) as (draft, repository, recorder, lock):
            record = recorder.record
            await _require_unpublished(draft, repository, record)
            if shown:
                _require_open(draft, record)  # A page could not tell of the decision that it would overrule.
            if (draft.manifest.replaced_by or record.standing == "revised") and not draft.is_open:
                _require_standing(draft, record)
            if lock.contested and draft.manifest.status == "approved":
                raise UsageError(f"{draft.name} was approved a moment ago. Reject it again to overrule that.")
            _tell_of_earlier(draft, recorder)
            await self._confirm(draft, lock)
            note = note or (record.review.note if record.review and record.standing == "rejected" else None)
            await _close(recorder, draft, Review(decision="rejected", note=note))
            draft.updated(status="rejected")
        return recorder.record

    async def copy_if_waiting(self, site: str, key: str) -> Copy | None:
        """Waits for any decision that is under way."""
        async with holding(self.locks, decision_lock(site, key), "", lambda _: None):
            return await self.room.update(site, key)

    @contextlib.asynccontextmanager
    async def _turn(
        self, draft: Draft, *, was_read_here: bool = False
    ) -> AsyncIterator[tuple[Draft, Repository, Recorder, Lock]]:
        """Waits for any other decision, reads the draft and its record afresh, and updates the board after.

        If the draft `was_read_here`, the decision is for these files and not for another machine's edit.
        """
        site, key = draft.manifest.run
        # A draft outlives the loss of Prefect's database, so a record is made up from it if need be.
        made_up = RunRecord(
            key=key, site=site, job=draft.manifest.job, outcome="held", topic=draft.manifest.topic
        )
        recorder = Recorder(self.records, made_up, self.listen)
        recorder.note_draft(draft)

        async def has_run_ended() -> bool:
            return await self.locks.holder(site_lock(site)) != key

        name = decision_lock(site, key)
        async with holding(self.locks, name, "another decision on this draft", recorder.tell) as lock:
            record = await self.records.find(site, key)
            if not await poll(has_run_ended, _WIND_UP_SECONDS if record and record.is_finished else 0):
                raise UsageError(f"The run of {draft.name} is still under way. Let it end, or cancel it.")
            if record := await self.records.find(site, key):
                recorder = Recorder(self.records, record, self.listen)
            repository = Repository(self.config, site)
            here = repository.drafts.of_run(key) or draft
            draft = await self.room.current(here)
            if was_read_here and draft.is_open and draft.manifest.shared not in (None, here.manifest.shared):
                fix = "The files here now have that text. Read it, and approve it again."
                raise UsageError(f"{draft.name} has been edited on another machine. {fix}")
            try:
                yield draft, repository, recorder, lock
            finally:
                with contextlib.suppress(Unreachable, UsageError):  # A worker's sweep tries again.
                    await self.room.update(site, key)

    async def _deliver(
        self,
        draft: Draft,
        repository: Repository,
        recorder: Recorder,
        lock: Lock,
        note: str | None,
        shown: str | None,
    ) -> None:
        async def confirm() -> None:
            _require_text(draft, shown)
            await self._confirm(draft, lock)

        copy = await self.board.copy_of(draft.manifest.site, draft.manifest.key) if shown else None
        if copy and copy.text_id == shown and text_id(draft) == draft.manifest.shared != shown:
            fix = "Approve it on the machine where it was edited."
            raise UsageError(
                f"{draft.name} has something like a secret, which the server does not keep. {fix}"
            )
        _require_text(draft, shown)
        delivery = await deliver(repository, draft, confirm)
        publication, objections = delivery.publication, tuple(delivery.objections)
        recorder.warn(*delivery.warnings)
        recorder.note_draft(draft)
        if objections:
            recorder.end(Ending(outcome="held", reason=objections[0], findings=objections))
            recorder.note_review(None)
        else:
            recorder.end(published(publication) if publication else Ending(outcome="drafted"))
            if draft.manifest.status != "published":
                recorder.note_review(Review(decision="approved", note=note))
        await recorder.save_again(draft)
        accepted = "published" if publication else "approved"
        draft.updated(status="held" if objections else accepted, findings=objections)

    async def _confirm(self, draft: Draft, lock: Lock) -> None:
        if not await self.locks.is_held(lock):
            raise UsageError(f"Another decision on {draft.name} came first. See `editdesk review show`.")


@frozen
class ReturnedDraft:
    """A draft that a reviewer has sent back, while no other decision can be made on it."""

    draft: Draft
    contents: dict[str, bytes]
    """Its files when the revision began."""
    is_edited: bool
    _collection: Repository
    _recorder: Recorder
    _confirm: Callable[[], Awaitable[None]]

    async def give_way_to(self, new: Draft) -> tuple[Draft, Draft]:
        """Returns both drafts in their new folders."""
        await self._confirm()
        old, new = self._collection.drafts.replace(self.draft, new)
        self._recorder.note_draft(old)
        await _close(self._recorder, old, Review(decision="revised", note=new.manifest.note))
        return old, new


async def _close(recorder: Recorder, draft: Draft, review: Review) -> None:
    recorder.note_review(review)
    if not recorder.record.is_finished:
        # A failed run would otherwise deliver the article when it is resumed.
        recorder.end(Ending(outcome="held", reason=recorder.record.reason or ""))
    await recorder.save_again(draft)


def _tell_of_earlier(draft: Draft, recorder: Recorder) -> None:
    if not draft.is_open:
        recorder.tell(Noticed(f"{draft.name} was {draft.manifest.status} already, by an earlier decision."))


def _require_text(draft: Draft, shown: str | None) -> None:
    if shown and text_id(draft) != shown:
        raise UsageError(f"{draft.name} has been edited since this page was made, and was not published.")


def _require_open(draft: Draft, record: RunRecord | None) -> None:
    _require_standing(draft, record)
    if "published" in (draft.manifest.status, record and record.outcome):
        command = f"editdesk revise {draft.manifest.site} SLUG"
        raise UsageError(f"{draft.name} is published already. To change an article, use `{command}`.")
    if not draft.is_open:
        raise UsageError(f'{draft.name} was approved. To undo that, set its status in draft.json to "held".')


def _require_standing(draft: Draft, record: RunRecord | None) -> None:
    if draft.manifest.status == "rejected":
        is_revised = draft.manifest.replaced_by or (record and record.standing == "revised")
        fate = "replaced by its revision, which `editdesk status` shows" if is_revised else "rejected"
        raise UsageError(f'{draft.name} was {fate}. To undo that, set its status in draft.json to "held".')


async def _require_unpublished(draft: Draft, repository: Repository, record: RunRecord) -> None:
    """An approval that was killed may have pushed and recorded nothing, so only the remote can tell."""
    if "published" not in (draft.manifest.status, record.outcome):
        if not (clone := repository.clone):
            return
        if clone.is_pushing(record.key):
            raise UsageError(f"An earlier push of {draft.name} is still under way. Try again in a moment.")
        try:
            await clone.fetch()
        except GitError as error:
            cause = f"{draft.name} stays as it is, since only the repository can tell if it was pushed."
            raise GitError(f"{cause} {error}") from error
        if not await repository.publication(record.key):
            return
    raise UsageError(f"{draft.name} is published already. Take it back with `git revert`.")
