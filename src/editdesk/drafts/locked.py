"""A draft while its decision's lock is held."""

from attrs import evolve, frozen

from editdesk.drafts.draft import Draft
from editdesk.drafts.secrets import made_whole
from editdesk.drafts.states import REFUSALS
from editdesk.drafts.store import Drafts
from editdesk.errors import GitError, UsageError
from editdesk.history.record import Review, RunRecord
from editdesk.locks import Lock


@frozen
class LockedDraft:
    drafts: Drafts
    draft: Draft
    record: RunRecord | None
    lock: Lock

    async def whole(self) -> Draft:
        """With its secrets, and in a folder on this machine."""
        drafts = self.drafts
        draft = self.draft
        if draft.problem:
            raise UsageError(draft.problem)
        draft = await made_whole(drafts, draft)
        if self.draft.is_whole and draft.texts != self.draft.texts:
            draft = await drafts.change(self.draft, "edit", texts=draft.texts)
        draft = drafts.folders.fetch(draft)
        if draft.has_stand_ins or not draft.is_whole:
            cause = (
                "something like a secret in place of each `[withheld-…]`" if draft.texts else "so much text"
            )
            fix = "Put it into the files here, or decide on the machine where it was typed."
            raise UsageError(f"{draft.name} had {cause}, which the server does not keep. {fix}")
        return draft

    async def reopened(self) -> "LockedDraft":
        """With what has been edited in its folder since the decision."""
        await self.confirm()
        await self.drafts.change(self.draft.but(checkout=None), "reopen")
        stored, draft = await self.drafts.read(self.draft.run, self.draft)
        return evolve(self, draft=await self.drafts.check_in(stored, draft or self.draft))

    async def confirm(self) -> None:
        if not await self.drafts.locks.is_held(self.lock):
            raise UsageError(f"Another decision on {self.draft.name} came first. See `editdesk review show`.")

    async def give_way_to(self, new: Draft) -> tuple[Draft, Draft]:
        """Returns both drafts in their new folders, the old one with any edits that it has had meanwhile."""
        await self.confirm()
        old = await self.drafts.sync(self.draft.run, self.draft) or self.draft
        if old.replaced_by != new.key:
            review = Review(decision="revised", note=new.note)
            old = await self.drafts.change(old, "replace", replaced_by=new.key, review=review)
        old, new = self.drafts.folders.swap(old, new)
        await self.drafts.restate(old, self.record)
        return old, new

    async def require_unpublished(self) -> None:
        """An approval that was killed may have pushed and recorded nothing, so only the remote can tell."""
        draft = self.draft
        if draft.site not in self.drafts.config.sites:
            return
        repository = self.drafts.repository_of(draft)
        if not (clone := repository.clone):
            return
        if clone.is_pushing(draft.key):
            raise UsageError(f"An earlier push of {draft.name} is still under way. Try again in a moment.")
        try:
            await clone.fetch()
        except GitError as error:
            cause = f"{draft.name} stays as it is, since only the repository can tell if it was pushed."
            raise GitError(f"{cause} {error}") from error
        if await repository.publication(draft.key):
            raise UsageError(REFUSALS["published"].format(name=draft.name))
