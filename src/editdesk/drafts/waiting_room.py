"""Keeps three things in step for each draft that waits: its files, its copy on the board, and its record."""

import asyncio
from collections.abc import Callable, Collection, Sequence

from attrs import frozen

from editdesk.drafts.copies import Copy, text_id
from editdesk.drafts.decided import closed_by, is_decided
from editdesk.drafts.folder import Draft, Drafts
from editdesk.drafts.labels import OPEN
from editdesk.drafts.review_page import review_page
from editdesk.engine.lock_names import decision_lock, site_lock
from editdesk.engine.ports import Board, Locks, Records, Unreachable
from editdesk.engine.recorder import Recorder
from editdesk.errors import UsageError
from editdesk.history.record import RunRecord
from editdesk.history.summary import account
from editdesk.policy.config import Config
from editdesk.redaction import one_line


@frozen
class WaitingRoom:
    config: Config
    records: Records
    locks: Locks
    board: Board

    async def update(self, site: str, key: str) -> Copy | None:
        """Returns the copy if the draft waits. The caller holds the lock of its run or of its decision."""
        drafts = Drafts(self.config, site)
        record, copy = await self.records.find(site, key), await self.board.copy_of(site, key)
        draft = drafts.of_run(key)
        if draft := draft and self.caught_up(draft, record, copy):
            if not draft.is_open:
                copy = None
            elif copy is None or text_id(draft) != draft.manifest.shared:
                copy = Copy.of(draft)
        if copy is None or (record and is_decided(record) and not draft):
            fate = f"{site}/{key} is {draft.manifest.status if draft else 'gone'}, and needs no decision."
            await self.board.withdraw(site, key, account(record) if record and is_decided(record) else fate)
            return None
        if record and record.review:
            recorder = Recorder(self.records, record)
            recorder.note_review(None)  # A person has undone the decision in draft.json.
            await recorder.save_again(draft)
            record = recorder.record
        await self._post(copy, record, draft)
        return copy

    async def admit(self, record: RunRecord) -> None:
        """Does what `update` would for a run's first attempt, of which the server need not be asked."""
        if (draft := Drafts(self.config, record.site).of_run(record.key)) and draft.is_open:
            await self._post(Copy.of(draft), record, draft, is_first=True)

    async def page_of(self, copy: Copy, record: RunRecord | None) -> str:
        site, key = copy.manifest.run
        record = record or RunRecord(site=site, key=key)
        return await asyncio.to_thread(review_page, copy, record, self.config.site(site))

    async def current(self, draft: Draft) -> Draft:
        site, key = draft.manifest.run
        return self.caught_up(draft, await self.records.find(site, key), await self.board.copy_of(site, key))

    def caught_up(self, draft: Draft, record: RunRecord | None, copy: Copy | None) -> Draft:
        """Takes over what has happened to the draft on other machines."""
        if record and is_decided(record):
            return closed_by(record, draft)
        if copy and not draft.is_open and copy.made_at > draft.changed_at:
            draft = draft.updated(status="held", shared=text_id(draft))
        if copy and draft.is_open and copy.text_id != draft.manifest.shared == text_id(draft):
            if draft.was_edited_after(copy.made_at):
                return draft.updated(shared=None)  # The copy is the older text, as after a restore.
            return copy.written_to(Drafts(self.config, draft.manifest.site), draft) or draft
        return draft

    async def sweep(self, warn: Callable[[str], None]) -> None:
        """Fixes what no run or decision has told the board: edits, older drafts, and cancelled reviews."""
        copies = {c.manifest.run: c for c in await self.board.copies()}
        has_reviews, questions = await self.board.has_reviews(), await self.board.questions()
        drafts = {d.manifest.run: d for d in await asyncio.to_thread(self._drafts, copies)}
        open_here = (run for run, draft in drafts.items() if draft.is_open)
        for site, key in dict.fromkeys([*open_here, *copies, *questions]):
            copy, draft = copies.get((site, key)), drafts.get((site, key))
            try:
                is_asked = copy and (not has_reviews or questions.get((site, key)) == {copy.text_id})
                is_same = copy and (not draft or (draft.is_open and text_id(draft) == copy.text_id))
                if site in self.config.sites and not (is_asked and is_same):
                    await self._update_if_idle(site, key)
            except Unreachable:
                raise
            except Exception as error:  # No draft may stop the worker, or the review of the others.
                cause = str(error) if isinstance(error, UsageError) else one_line(repr(error), 400)
                warn(f"The draft {site}/{key} cannot be shown for review. {cause}")

    async def still_open(self, drafts: Sequence[Draft]) -> list[Draft]:
        """Closes those that were decided on another machine."""
        found = []
        for draft in drafts:
            record = await self.records.find(draft.manifest.site, draft.manifest.key)
            found.append(closed_by(record, draft))
        return [draft for draft in found if draft.is_open]

    async def _post(
        self, copy: Copy, record: RunRecord | None, draft: Draft | None, *, is_first: bool = False
    ) -> None:
        await self.board.keep(copy, is_first=is_first)
        if await self.board.has_reviews():
            await self.board.ask(copy, await self.page_of(copy, record))
        if draft and draft.manifest.shared != copy.text_id == text_id(draft):
            draft.updated(shared=copy.text_id)

    async def _update_if_idle(self, site: str, key: str) -> None:
        """A run or a decision that is under way updates the board by itself."""
        if await self.locks.holder(site_lock(site)) == key:
            return
        if lock := await self.locks.take(decision_lock(site, key)):
            try:
                record = await self.records.find(site, key)
                if not (record and record.outcome == "running"):
                    await self.update(site, key)
            finally:
                await self.locks.release(lock)

    def _drafts(self, posted: Collection[tuple[str, str]]) -> list[Draft]:
        """Those that are open here, or that the board still has."""

        def of_site(site: str) -> list[Draft]:
            return Drafts(self.config, site).where(
                lambda _, one: one.status in OPEN or (site, one.key) in posted
            )

        return [draft for site in self.config.sites for draft in of_site(site)]
