"""A person's decision on a draft. Decisions take turns, and a later one is told of the earlier."""

import contextlib
import functools
import re
from collections.abc import AsyncIterator

import httpx
from attrs import evolve, frozen

from editdesk.delivery.push import deliver
from editdesk.drafts.commits import after_delivery, commit_of
from editdesk.drafts.draft import Draft
from editdesk.drafts.latest import find_draft, has_missed_an_edit
from editdesk.drafts.locked import LockedDraft
from editdesk.drafts.secrets import made_whole
from editdesk.drafts.store import Drafts, record_of
from editdesk.errors import UsageError
from editdesk.events import Event, Noticed, Warned
from editdesk.files import digest
from editdesk.git.changes import CONFLICT
from editdesk.history.record import Review, RunName, RunRecord
from editdesk.history.records import Listener
from editdesk.locks import decision_lock, holding, site_lock
from editdesk.policy.request import Request
from editdesk.waiting import poll

_WIND_UP_SECONDS = 25
"""How long a run may keep its lock after it has saved its record, while it sends a notification."""


@frozen
class Decisions:
    drafts: Drafts
    listen: Listener = lambda *_: None

    async def find(self, name: str) -> Draft:
        return await find_draft(self.drafts.store, self.drafts.config, name)

    async def approve(self, named: Draft, note: str | None = None, question: str | None = None) -> RunRecord:
        """The gate judges the text as it is now. What it finds keeps the article held.

        The answer to a review's `question` holds only for the text and the destination that it showed.
        """
        async with self._locked(named, was_read_here=not question) as locked:
            draft = locked.draft
            if draft.status not in ("published", "approved"):
                draft.require("approve")
            self._tell_of_earlier(draft)
            if draft.status == "published" or (question and not draft.is_open):
                return record_of(draft, locked.record)
            if draft.status == "approved":
                locked = await locked.reopened()  # Its files are judged again as they are now.
            draft = await locked.whole()
            if question and question != self.drafts.question(draft):
                raise _outdated(draft)

            async def fence() -> None:
                if draft.checkout and self.drafts.folders.read(draft.folder).id_of_texts != draft.text_id:
                    raise _outdated(draft)
                await locked.confirm()

            review = Review(decision="approved", note=note)
            repository = self.drafts.repository_of(draft)
            publication, commit = await deliver(
                repository, draft.key, lambda: commit_of(repository, draft), fence
            )
            for warning in commit.warnings:
                self._tell(draft, Warned(warning))
            decided = after_delivery(draft, publication, commit, review)
            decided = await self.drafts.check_in(draft.without_secrets(), decided)
            return await self.drafts.restate(decided, locked.record, commit.warnings)

    async def reject(self, named: Draft, note: str | None, question: str | None = None) -> RunRecord:
        """The files stay where they are."""
        async with self._locked(named) as locked:
            draft = locked.draft
            # Neither a page nor a command that had to wait can have known of the decision that it would undo.
            draft.require(
                "edit" if question or (locked.lock.contested and draft.status == "approved") else "reject"
            )
            await locked.require_unpublished()
            self._tell_of_earlier(draft)
            note = note or (draft.review.note if draft.review and draft.status == "rejected" else None)
            review = Review(decision="rejected", note=note)
            await locked.confirm()
            rejected = await self.drafts.change(draft, "reject", review=review)
            return await self.drafts.restate(rejected, locked.record)

    async def reopen(self, named: Draft) -> RunRecord:
        async with self._locked(named) as locked:
            locked.draft.require("reopen")
            return await self.drafts.restate((await locked.reopened()).draft, locked.record)

    async def request_to_send_back(self, draft: Draft, note: str) -> Request:
        """The key follows from the draft and the note, so that the same command never pays twice."""
        request = Request.of(job="revise", draft=draft.key, note=note, draft_only=True)
        if draft.replaces and draft.note == request.note:
            record = await self.drafts.records.find(*draft.run)
            if not (record and record.is_finished and draft.is_whole and draft.edited_files):
                return request.but(key=draft.key, draft=draft.replaces)
        if draft.status == "replaced" and draft.review and draft.review.note == request.note:
            return request.but(key=draft.replaced_by)
        draft.require("replace")
        if draft.is_copy:
            raise UsageError(
                f"{draft.name} is a copy. Put its files into the draft's own folder, and name that."
            )
        draft = await made_whole(self.drafts, draft)
        first_key = re.sub(r"-r[0-9a-f]{8}$", "", draft.key)[:190]
        on_disk = draft.checkout.texts if draft.checkout else {}
        contents = {
            name: path.read_bytes()
            if on_disk.get(path.name) == draft.texts[path.name]
            else draft.contents[name].encode()
            for name, path in draft.paths.items()
            if name in draft.contents
        }
        key = f"{first_key}-r{digest(repr([draft.key, request.note, contents]))[:8]}"
        return request.but(key=key)

    @contextlib.asynccontextmanager
    async def sending_back(self, name: str, key: str) -> AsyncIterator[LockedDraft]:
        """Other decisions on the draft wait until its revision, the run with this key, has ended."""
        async with self._locked(await self.find(name)) as locked:
            if locked.draft.replaced_by != key:
                locked.draft.require("replace")
                await locked.require_unpublished()
            draft = await locked.whole()
            for change in draft.changes.values():
                if CONFLICT.search(change.after):
                    raise UsageError(
                        f"{draft.name} has conflict marks in its {change.path}. Settle them first."
                    )
            yield evolve(locked, draft=draft)

    async def settled(self, run: RunName) -> Draft | None:
        """Waits for any decision that is under way."""
        async with holding(self.drafts.locks, decision_lock(*run)):
            return await self.drafts.sync(run)

    @contextlib.asynccontextmanager
    async def _locked(self, named: Draft, *, was_read_here: bool = False) -> AsyncIterator[LockedDraft]:
        """Waits for any other decision, checks in the folder's edits, and derives all else at the end.

        If the draft `was_read_here`, the decision is for these files and not for another machine's edit.
        """
        drafts = self.drafts
        site, key = named.run

        async def has_run_ended() -> bool:
            return await drafts.locks.holder(site_lock(site)) != key

        name = decision_lock(site, key)
        tell = functools.partial(self._tell, named)
        async with holding(drafts.locks, name, "another decision on this draft", tell) as lock:
            record = await drafts.records.find(site, key)
            if not await poll(has_run_ended, _WIND_UP_SECONDS if record and record.is_finished else 0):
                raise UsageError(f"The run of {named.name} is still under way. Let it end, or cancel it.")
            stored, found = await drafts.read(named.run, named)
            draft = await drafts.check_in(stored, found or named)
            try:
                if was_read_here and stored and found and has_missed_an_edit(found, stored):
                    fix = f"Read it in {draft.folder}, with any .bak file there, and approve it again."
                    raise UsageError(f"{draft.name} has been edited on another machine. {fix}")
                yield LockedDraft(drafts, draft, await drafts.records.find(site, key), lock)
            finally:
                with contextlib.suppress(httpx.HTTPError, UsageError):  # A worker's sweep tries again.
                    await drafts.sync(named.run)

    def _tell_of_earlier(self, draft: Draft) -> None:
        if not draft.is_open:
            self._tell(draft, Noticed(f"{draft.name} was {draft.status} already, by an earlier decision."))

    def _tell(self, draft: Draft, event: Event) -> None:
        self.listen(record_of(draft), event)


def _outdated(draft: Draft) -> UsageError:
    return UsageError(f"{draft.name} has been edited, or its destination changed, so nothing was published.")
